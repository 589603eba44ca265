// SPDX-License-Identifier: BSD-2-Clause
/* scandir() and glob(), whose calls inside libc do not reach the other wrappers. */
#include <dirent.h>
#include <glob.h>

#include "common/api.h"
#include "common/compat.h"
#include "common/fd.h"
#include "common/macros.h"
#include "sim/libc/sysfs/files.h"
#include "sim/libc/wrappers.h"

struct entry_list {
	void **entries;
	size_t count;
};

static bool append(struct entry_list *list, const void *entry, size_t size)
{
	void **grown = reallocarray(list->entries, list->count + 1, sizeof(*grown));

	if (!grown)
		return false;
	list->entries = grown;
	grown[list->count] = memory_duplicate(entry, size);
	return grown[list->count++];
}

static int discard(struct entry_list *list, DIR *stream)
{
	while (list->count)
		free(list->entries[--list->count]);
	free(list->entries);
	closedir(stream);
	return api_errno(-ENOMEM);
}

static DIR *open_at(int directory, const char *path)
{
	const int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream && fd >= 0)
		fd_close(fd);
	return stream;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define SCAN_PARAMETERS(type)                                          \
	const char *path, type ***found, int (*accepts)(const type *), \
		int (*compare)(const type **, const type **)

#define WRAP_SCANDIR(name, type, read)                                                           \
	static int own_##name(int directory, SCAN_PARAMETERS(type))                              \
	{                                                                                        \
		DIR *stream = open_at(directory, path);                                          \
		struct entry_list list = { 0 };                                                  \
                                                                                                 \
		if (!stream)                                                                     \
			return -1;                                                               \
		for (const type *each; (each = read(stream));)                                   \
			if ((!accepts || accepts(each)) && !append(&list, each, each->d_reclen)) \
				return discard(&list, stream);                                   \
		closedir(stream);                                                                \
		if (compare && list.count)                                                       \
			qsort(list.entries, list.count, sizeof(void *),                          \
			      (int (*)(const void *, const void *))compare);                     \
		*found = (type **)list.entries;                                                  \
		return (int)list.count;                                                          \
	}                                                                                        \
	DECLARE_NEXT(name)                                                                       \
	API int name(SCAN_PARAMETERS(type))                                                      \
	{                                                                                        \
		return sysfs_may_contain(AT_FDCWD, path)                                         \
			       ? own_##name(AT_FDCWD, path, found, accepts, compare)             \
			       : NEXT(name)(path, found, accepts, compare);                      \
	}

#define WRAP_SCANDIRAT(name, plain, type)                                               \
	DECLARE_NEXT(name)                                                              \
	API int name(int directory, SCAN_PARAMETERS(type))                              \
	{                                                                               \
		return (sysfs_may_contain(directory, path) ? own_##plain : NEXT(name))( \
			directory, path, found, accepts, compare);                      \
	}

/* glibc's glob() can be told which functions to call. */
#define WRAP_GLOB(name, type, entry_type, read, status, link_status)                     \
	static entry_type *read_for_##name(void *stream)                                 \
	{                                                                                \
		return read(stream);                                                     \
	}                                                                                \
	DECLARE_NEXT(name)                                                               \
	API int name(const char *pattern, int flags, int (*on_error)(const char *, int), \
		     type *found)                                                        \
	{                                                                                \
		int ret;                                                                 \
                                                                                         \
		if (flags & GLOB_ALTDIRFUNC || !sysfs_may_contain(AT_FDCWD, pattern))    \
			return NEXT(name)(pattern, flags, on_error, found);              \
		found->gl_opendir = open_for_glob;                                       \
		found->gl_readdir = read_for_##name;                                     \
		found->gl_closedir = close_for_glob;                                     \
		found->gl_stat = status;                                                 \
		found->gl_lstat = link_status;                                           \
		ret = NEXT(name)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);     \
		found->gl_flags &= ~GLOB_ALTDIRFUNC;                                     \
		return ret;                                                              \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP_SCANDIR(scandir, struct dirent, readdir)

#ifdef __GLIBC__
WRAP_SCANDIR(scandir64, struct dirent64, readdir64)
WRAP_SCANDIRAT(scandirat, scandir, struct dirent)
WRAP_SCANDIRAT(scandirat64, scandir64, struct dirent64)

static void *open_for_glob(const char *path)
{
	return opendir(path);
}

static void close_for_glob(void *stream)
{
	closedir(stream);
}

WRAP_GLOB(glob, glob_t, struct dirent, readdir, stat, lstat)
WRAP_GLOB(glob64, glob64_t, struct dirent64, readdir64, stat64, lstat64)

#if HAS_TIME64_CALLS
/* glob() only passes the larger struct stat on to these two. */
int __stat64_time64(const char *path, struct stat64 *status);
int __lstat64_time64(const char *path, struct stat64 *status);
int __glob64_time64(const char *pattern, int flags, int (*on_error)(const char *, int),
		    glob64_t *found);

WRAP_GLOB(__glob64_time64, glob64_t, struct dirent64, readdir64, __stat64_time64, __lstat64_time64)
#endif
#endif
