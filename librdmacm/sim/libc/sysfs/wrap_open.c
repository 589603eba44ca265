// SPDX-License-Identifier: BSD-2-Clause
/* The calls that open a file, and those that start to read it again. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/api.h"
#include "common/fd.h"
#include "sim/libc/sysfs/files.h"
#include "sim/libc/wrappers.h"

static int look_up_to_open(struct sysfs_lookup *lookup, int directory, const char *path, int flags)
{
	if (acm_hides(path))
		return -1;
	if (!sysfs_look_up(lookup, directory, path, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0))
		return 0;
	if (errno == ENOENT && flags & O_CREAT)
		errno = EACCES;
	return -1;
}

static int open_node(struct sysfs_node node, int flags)
{
	const int fd = sysfs_open(node, flags);

	return fd < 0 ? api_errno(fd) : fd;
}

/* The mode is an argument only if the flags create a file. */
#define TAKE_MODE(flags)                                             \
	mode_t mode = 0;                                             \
	if (((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE) { \
		va_list arguments;                                   \
		va_start(arguments, flags);                          \
		mode = va_arg(arguments, mode_t);                    \
		va_end(arguments);                                   \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameter lists bring their own parentheses. */
#define WRAP_OPEN(name, parameters, prologue, directory, arguments)   \
	DECLARE_NEXT(name)                                            \
	API int name parameters                                       \
	{                                                             \
		struct sysfs_lookup lookup;                           \
		prologue;                                             \
                                                                      \
		if (look_up_to_open(&lookup, directory, path, flags)) \
			return -1;                                    \
		if (lookup.is_simulated)                              \
			return open_node(lookup.node, flags);         \
		return NEXT(name) arguments;                          \
	}

#define WRAP_BOTH_OPENS(plain, at)                                                         \
	WRAP_OPEN(plain, (const char *path, int flags, ...), TAKE_MODE(flags), AT_FDCWD,   \
		  (lookup.path, flags, mode))                                              \
	WRAP_OPEN(at, (int directory, const char *path, int flags, ...), TAKE_MODE(flags), \
		  directory, (directory, lookup.path, flags, mode))

/* What fortified programs call. */
#define WRAP_CHECKED_OPENS(plain, at)                                                     \
	int plain(const char *path, int flags);                                           \
	int at(int directory, const char *path, int flags);                               \
	WRAP_OPEN(plain, (const char *path, int flags), , AT_FDCWD, (lookup.path, flags)) \
	WRAP_OPEN(at, (int directory, const char *path, int flags), , directory,          \
		  (directory, lookup.path, flags))

static int flags_of(const char *mode)
{
	const int access = mode[0] == 'r' ? O_RDONLY : O_WRONLY | O_CREAT;

	return (strchr(mode, '+') ? (access & ~O_ACCMODE) | O_RDWR : access) |
	       (strchr(mode, 'e') ? O_CLOEXEC : 0);
}

static FILE *open_stream(struct sysfs_node node, const char *mode)
{
	const int fd = open_node(node, flags_of(mode));
	FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);

	if (!stream && fd >= 0)
		fd_close(fd);
	return stream;
}

/* Puts the node in place of the file that `stream`, if any, has just been opened on. */
static FILE *replace_file(FILE *stream, struct sysfs_node node, const char *mode)
{
	const int flags = flags_of(mode);
	const int fd = stream ? open_node(node, flags | O_CLOEXEC) : -1;

	if (fd < 0)
		return NULL;
	if (dup3(fd, fileno(stream), flags & O_CLOEXEC) < 0)
		stream = NULL;
	fd_close(fd);
	return stream;
}

#define WRAP_STREAM_OPENS(first, again)                                                         \
	DECLARE_NEXT(first)                                                                     \
	API FILE *first(const char *path, const char *mode)                                     \
	{                                                                                       \
		struct sysfs_lookup lookup;                                                     \
                                                                                                \
		if (look_up_to_open(&lookup, AT_FDCWD, path, flags_of(mode)))                   \
			return NULL;                                                            \
		return lookup.is_simulated ? open_stream(lookup.node, mode)                     \
					   : NEXT(first)(lookup.path, mode);                    \
	}                                                                                       \
	DECLARE_NEXT(again)                                                                     \
	API FILE *again(const char *path, const char *mode, FILE *stream)                       \
	{                                                                                       \
		struct sysfs_lookup lookup;                                                     \
                                                                                                \
		if (look_up_to_open(&lookup, AT_FDCWD, path, flags_of(mode)))                   \
			return NULL;                                                            \
		if (!lookup.is_simulated)                                                       \
			return NEXT(again)(lookup.path, mode, stream);                          \
		return replace_file(NEXT(again)("/dev/null", mode, stream), lookup.node, mode); \
	}

/* A read from the start of a file in sysfs gets the current value. */
#define WRAP_REREAD(type, name, parameters, is_at_start, fd, arguments) \
	DECLARE_NEXT(name)                                              \
	API type name parameters                                        \
	{                                                               \
		if (is_at_start)                                        \
			sysfs_refresh(fd);                              \
		return NEXT(name) arguments;                            \
	}

#define WRAP_REREADS(seek, stream_seek, read_at, offset_type)                                \
	WRAP_REREAD(offset_type, seek, (int fd, offset_type offset, int whence),             \
		    !offset && whence == SEEK_SET, fd, (fd, offset, whence))                 \
	WRAP_REREAD(int, stream_seek, (FILE * stream, offset_type offset, int whence),       \
		    !offset && whence == SEEK_SET, descriptor_of(stream),                    \
		    (stream, offset, whence))                                                \
	WRAP_REREAD(ssize_t, read_at, (int fd, void *data, size_t size, offset_type offset), \
		    !offset, fd, (fd, data, size, offset))
/* NOLINTEND(bugprone-macro-parentheses) */

/* A stream in memory has no descriptor, which is no error here. */
static int descriptor_of(FILE *stream)
{
	const int error = errno;
	const int fd = fileno(stream);

	errno = error;
	return fd;
}

WRAP_BOTH_OPENS(open, openat)
WRAP_STREAM_OPENS(fopen, freopen)
WRAP_REREADS(lseek, fseeko, pread, off_t)
WRAP_REREAD(int, fseek, (FILE * stream, long offset, int whence), !offset && whence == SEEK_SET,
	    descriptor_of(stream), (stream, offset, whence))

DECLARE_NEXT(rewind)

API void rewind(FILE *stream)
{
	sysfs_refresh(descriptor_of(stream));
	NEXT(rewind)(stream);
}

#ifdef __GLIBC__
WRAP_BOTH_OPENS(open64, openat64)
WRAP_STREAM_OPENS(fopen64, freopen64)
WRAP_REREADS(lseek64, fseeko64, pread64, off64_t)
/* NOLINTBEGIN(bugprone-reserved-identifier) */
WRAP_CHECKED_OPENS(__open_2, __openat_2)
WRAP_CHECKED_OPENS(__open64_2, __openat64_2)

ssize_t __pread64(int fd, void *data, size_t size, off64_t offset);
ssize_t __pread_chk(int fd, void *data, size_t size, off_t offset, size_t room);
ssize_t __pread64_chk(int fd, void *data, size_t size, off64_t offset, size_t room);

WRAP_REREAD(ssize_t, __pread64, (int fd, void *data, size_t size, off64_t offset), !offset, fd,
	    (fd, data, size, offset))
WRAP_REREAD(ssize_t, __pread_chk, (int fd, void *data, size_t size, off_t offset, size_t room),
	    !offset, fd, (fd, data, size, offset, room))
WRAP_REREAD(ssize_t, __pread64_chk, (int fd, void *data, size_t size, off64_t offset, size_t room),
	    !offset, fd, (fd, data, size, offset, room))
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
