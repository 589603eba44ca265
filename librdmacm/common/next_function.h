/* SPDX-License-Identifier: BSD-2-Clause */
/* For the libraries that wrap libc's functions. librdmacm itself does not link libdl. */
#ifndef COMMON_NEXT_FUNCTION_H
#define COMMON_NEXT_FUNCTION_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include "common/macros.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>

/* Whether RTLD_NEXT finds the oldest version of a function. */
#define next_is_oldest_version() (strverscmp(gnu_get_libc_version(), "2.36") < 0)
#else
#define next_is_oldest_version() false
#endif

/* The wrapped functions whose oldest version in glibc differs from the one that programs call. */
static inline bool has_obsolete_version(const char *name)
{
	static const char *const names[] = {
		"fclose",	"fcntl",	"fdopen",   "fopen",
		"lio_listio",	"lio_listio64", "popen",    "posix_spawn",
		"posix_spawnp", "vdprintf",	"glob",	    "glob64",
		"readdir64",	"readdir64_r",	"realpath", "scandir64",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

/* The function that the caller's wrapper hides, or NULL if libc lacks it. May change errno. */
static inline void *next_function(const char *name)
{
	void *found = dlsym(RTLD_NEXT, name);
	void *library;
	Dl_info info;

	/* The failure is not one for the program to read. */
	if (!found)
		dlerror();
	if (!found || !next_is_oldest_version() || !has_obsolete_version(name) ||
	    !dladdr(found, &info))
		return found;
	/* A look-up by handle gives the default version. */
	library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	return library ? dlsym(library, name) : found;
}

#endif
