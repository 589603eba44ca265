// SPDX-License-Identifier: BSD-2-Clause
/* Finds the libraries that belong to this program, and tells the loader to preload them. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "run.h"

#define PRELOAD "librspreload.so"
#define RDMACM	"librdmacm.so.1"

/* The directories of the two libraries. */
struct layout {
	char preload[PATH_MAX];
	char rdmacm[PATH_MAX];
};

static char *join(const char *first, const char *separator, const char *second)
{
	char *text;

	if (asprintf(&text, "%s%s%s", first, *first && *second ? separator : "", second) < 0)
		errx(EXIT_CANCELED, "out of memory");
	return text;
}

/* If @file is in @directory, which may be relative to @base, stores the directory's real path. */
static bool locate(const char *base, const char *directory, const char *file, char found[PATH_MAX])
{
	char path[3 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", directory[0] == '/' ? "" : base, directory, file);
	if (access(path, R_OK)) {
		if (errno != ENOENT && errno != ENOTDIR)
			err(EXIT_CANCELED, "cannot read %s", path);
		return false;
	}
	*strrchr(path, '/') = '\0';
	return realpath(path, found);
}

static bool find_beside(const char *program, struct layout *layout)
{
	char base[PATH_MAX];

	if (!program || !realpath(program, base))
		return false;
	*strrchr(base, '/') = '\0';
	/* The build tree comes first, since INSTALLED_LIBDIR may be absolute. */
	return (locate(base, "../librdmacm/preload", PRELOAD, layout->preload) &&
		locate(base, "../librdmacm", RDMACM, layout->rdmacm)) ||
	       (locate(base, INSTALLED_LIBDIR "/rsocket", PRELOAD, layout->preload) &&
		locate(base, INSTALLED_LIBDIR, RDMACM, layout->rdmacm));
}

/* The loader splits its lists and expands these names, and has no quoting. */
static void check_listable(const char *directory)
{
	static const char *const special[] = { ":", "$ORIGIN", "$LIB", "$PLATFORM", "${", ";" };
	/* A semicolon matters only in LD_LIBRARY_PATH, which only a path with a space needs. */
	const size_t count = sizeof(special) / sizeof(*special) - !strchr(directory, ' ');

	for (size_t i = 0; i < count; i++) {
		if (strstr(directory, special[i]))
			errx(EXIT_CANCELED,
			     "the loader cannot preload from %s, because of the '%s' in that path; "
			     "rename or move the directory",
			     directory, special[i]);
	}
}

/* Puts @entry at the front of a list variable, unless it is there already. */
static void prepend(const char *name, const char *entry)
{
	const char *old = getenv(name);
	const size_t length = strlen(entry);
	char *value;

	if (old && !strncmp(old, entry, length) && (!old[length] || old[length] == ':'))
		return;
	value = join(entry, ":", old ? old : "");
	if (setenv(name, value, 1))
		err(EXIT_CANCELED, "cannot set %s", name);
	free(value);
}

/* Any other copy of either library, such as that of an enclosing run, would be loaded as well. */
static void remove_other_copies(void)
{
	const char *old = getenv("LD_PRELOAD");
	char *entries = join(old ? old : "", "", "");

	unsetenv("LD_PRELOAD");
	for (size_t i = strlen(entries) + 1; i--;) {
		const char *name = basename(&entries[i]);

		if (i && !strchr(": ", entries[i - 1]))
			continue;
		if (*name && strncmp(name, PRELOAD, strlen(PRELOAD)) != 0 &&
		    strncmp(name, "librdmacm.so", strlen("librdmacm.so")) != 0)
			prepend("LD_PRELOAD", &entries[i]);
		if (i)
			entries[i - 1] = '\0';
	}
	free(entries);
}

/* LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not. */
static void preload(const char *directory, const char *file)
{
	const bool has_space = strchr(directory, ' ');
	char *path = join(has_space ? "" : directory, "/", file);

	prepend("LD_PRELOAD", path);
	free(path);
}

void prepare_environment(void)
{
	struct layout layout;

	if (!find_beside("/proc/self/exe", &layout) &&
	    !find_beside((const char *)getauxval(AT_EXECFN), &layout))
		errx(EXIT_CANCELED,
		     "cannot find rsocket/" PRELOAD " and " RDMACM
		     " in %s%s; the program must stay "
		     "in the tree in which it was built or installed",
		     INSTALLED_LIBDIR,
		     INSTALLED_LIBDIR[0] == '/' ? "" : ", seen from this program");
	check_listable(layout.preload);
	check_listable(layout.rdmacm);
	if (strchr(layout.preload, ' ') || strchr(layout.rdmacm, ' ')) {
		char *both = join(layout.preload, ":", layout.rdmacm);

		prepend("LD_LIBRARY_PATH", both);
		free(both);
	}

	/*
	 * The preload library goes first, because it passes calls on to the other entries, such as
	 * an allocator or the simulator. Preloading librdmacm too makes it the one that everything
	 * gets under that SONAME, whatever the program's search path is.
	 */
	remove_other_copies();
	preload(layout.rdmacm, RDMACM);
	preload(layout.preload, PRELOAD);
	/* ASan refuses to run after a library that could hide malloc() from it. Ours does not. */
	prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}
