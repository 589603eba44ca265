/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/libc/verbs_library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "common/api.h"
#include "common/text.h"

#define VERBS_LINK_NAME "libibverbs.so"
#define VERBS_SONAME	"libibverbs.so.1"

static atomic_bool was_opened;

static int needs_verbs(struct dl_phdr_info *object, size_t size, void *unused)
{
	const ElfW(Dyn) *entries = NULL;
	uintptr_t strings = 0;

	(void)size;
	(void)unused;
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			entries = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	for (const ElfW(Dyn) *each = entries; each && each->d_tag != DT_NULL; each++)
		if (each->d_tag == DT_STRTAB)
			strings = each->d_un.d_ptr;
	/* Some loaders relocate this entry, and some do not. */
	if (strings < object->dlpi_addr)
		strings += object->dlpi_addr;
	for (const ElfW(Dyn) *each = entries; each && each->d_tag != DT_NULL; each++)
		if (each->d_tag == DT_NEEDED &&
		    text_starts_with((const char *)(strings + each->d_un.d_val), "libibverbs"))
			return 1;
	return 0;
}

bool program_uses_verbs(void)
{
	return was_opened || dl_iterate_phdr(needs_verbs, NULL);
}

/*
 * dlopen() takes RUNPATH and $ORIGIN from the object that its return address lies in. So the
 * wrapper must end in a jump. This file is always optimised, and on these machines that is enough.
 */
#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__) || defined(__s390x__)

static void *(*_Atomic next_dlopen)(const char *path, int flags);

/* next_function() cannot be used, since it may call dlopen(). */
__attribute__((constructor)) static void look_up_dlopen(void)
{
	next_dlopen = (__typeof__(&dlopen))dlsym(RTLD_NEXT, "dlopen");
}

static bool names_verbs(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *file = slash ? slash + 1 : path;

	return !strcmp(file, VERBS_LINK_NAME) || !strcmp(file, VERBS_SONAME) ||
	       text_starts_with(file, VERBS_SONAME ".");
}

/* Not inlined, since a local variable whose address is taken would prevent the jump. */
__attribute__((noinline)) static const char *own_path(void)
{
	Dl_info own;

	return dladdr(VERBS_SONAME, &own) ? own.dli_fname : VERBS_SONAME;
}

/* The loader matches only the SONAME by itself, but NCCL and Java use other names of the file. */
API void *dlopen(const char *path, int flags)
{
	if (path && names_verbs(path)) {
		was_opened = true;
		path = own_path();
	}
	/* Another library's constructor may come before ours. */
	if (!next_dlopen)
		look_up_dlopen();
	return next_dlopen(path, flags);
}

#endif
