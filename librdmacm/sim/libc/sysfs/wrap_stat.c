// SPDX-License-Identifier: BSD-2-Clause
/*
 * The calls that give a file's status. libc fills in that of the root directory or of the real
 * descriptor, and the wrapper corrects it. So the many layouts need no code of their own.
 */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/api.h"
#include "common/compat.h"
#include "sim/common/cm_protocol.h"
#include "sim/common/protocol.h"
#include "sim/libc/sysfs/files.h"
#include "sim/libc/wrappers.h"

enum {
	/* The last of the numbers for file systems without a disk, which are given out in order. */
	TREE_MINOR = 0xfffff,
	ATTRIBUTE_SIZE = 4096,
};

/* Finds the node of a descriptor whose real mode is `mode`. */
static bool find_node(int fd, mode_t mode, struct sysfs_node *node)
{
	struct sysfs_lookup lookup;
	uint32_t channel;

	if (sysfs_is_marked(mode))
		return sysfs_identify(fd, node);
	/* Libraries check that the channel which they have opened is the character device. */
	if (mode != (S_IFSOCK | SIM_NODE_MODE) || !cm_device_identify(fd, &channel) ||
	    sysfs_look_up(&lookup, AT_FDCWD, SIM_CM_NODE, 0))
		return false;
	*node = lookup.node;
	return true;
}

/* A NULL path can get this far only with AT_EMPTY_PATH. */
static bool is_of_node(struct sysfs_lookup *lookup, int fd, mode_t mode)
{
	return lookup->is_simulated ||
	       ((!lookup->path || !lookup->path[0]) && find_node(fd, mode, &lookup->node));
}

/* `status` points to a struct stat of any layout. */
#define DESCRIBE(status, node)                                                           \
	do {                                                                             \
		(status)->st_dev = makedev(0, TREE_MINOR);                               \
		(status)->st_ino = sysfs_inode(node);                                    \
		(status)->st_mode = sysfs_mode(node);                                    \
		(status)->st_nlink = 1;                                                  \
		(status)->st_uid = 0;                                                    \
		(status)->st_gid = 0;                                                    \
		(status)->st_rdev = sysfs_device_number(node);                           \
		(status)->st_size = sysfs_type(node) == SYSFS_FILE ? ATTRIBUTE_SIZE : 0; \
		(status)->st_blocks = 0;                                                 \
	} while (0)

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameter lists bring their own parentheses. */
#define WRAP_BY_PATH(name, parameters, directory, flags, call)       \
	API int name parameters                                      \
	{                                                            \
		struct sysfs_lookup lookup;                          \
                                                                     \
		if (sysfs_look_up(&lookup, directory, path, flags))  \
			return -1;                                   \
		path = lookup.path;                                  \
		if (call)                                            \
			return -1;                                   \
		if (is_of_node(&lookup, directory, status->st_mode)) \
			DESCRIBE(status, lookup.node);               \
		return 0;                                            \
	}

#define WRAP_BY_DESCRIPTOR(name, parameters, call)         \
	API int name parameters                            \
	{                                                  \
		struct sysfs_node node;                    \
                                                           \
		if (call)                                  \
			return -1;                         \
		if (find_node(fd, status->st_mode, &node)) \
			DESCRIBE(status, node);            \
		return 0;                                  \
	}

/* `call(name, other, arguments...)` calls libc, which may have only the other generation. */
#define WRAP_FAMILY(type, call, first, plain, other_plain, link, other_link, at, other_at, of_fd, \
		    other_of_fd)                                                                  \
	DECLARE_NEXT(plain)                                                                       \
	DECLARE_NEXT(link)                                                                        \
	DECLARE_NEXT(at)                                                                          \
	DECLARE_NEXT(of_fd)                                                                       \
	WRAP_BY_PATH(plain, (first() const char *path, type *status), AT_FDCWD, 0,                \
		     call(plain, other_plain, path, status))                                      \
	WRAP_BY_PATH(link, (first() const char *path, type *status), AT_FDCWD,                    \
		     AT_SYMLINK_NOFOLLOW, call(link, other_link, path, status))                   \
	WRAP_BY_PATH(at, (first() int fd, const char *path, type *status, int flags), fd, flags,  \
		     call(at, other_at, fd, path, status, flags))                                 \
	WRAP_BY_DESCRIPTOR(of_fd, (first() int fd, type *status),                                 \
			   call(of_fd, other_of_fd, fd, status))

#define DECLARE_FAMILY(type, first, plain, link, at, of_fd)                \
	int plain(first() const char *path, type *status);                 \
	int link(first() const char *path, type *status);                  \
	int at(first() int fd, const char *path, type *status, int flags); \
	int of_fd(first() int fd, type *status);
/* NOLINTEND(bugprone-macro-parentheses) */

#define NO_VERSION()
#define VERSION_FIRST()		    int version,
#define CALL_SAME(name, other, ...) (NEXT(name) ? NEXT(name)(__VA_ARGS__) : api_errno(-ENOSYS))

#ifndef __GLIBC__
WRAP_FAMILY(struct stat, CALL_SAME, NO_VERSION, stat, , lstat, , fstatat, , fstat, )

#define LARGE_STATUS	  struct stat
#define REAL_FSTATAT(...) NEXT(fstatat)(__VA_ARGS__)
#else
/* NOLINTBEGIN(bugprone-reserved-identifier): what programs built before glibc 2.33 call. */
DECLARE_FAMILY(struct stat, VERSION_FIRST, __xstat, __lxstat, __fxstatat, __fxstat)
DECLARE_FAMILY(struct stat64, VERSION_FIRST, __xstat64, __lxstat64, __fxstatat64, __fxstat64)

/* Before 2.33 libc.so has only the older functions, and on later architectures only the newer. */
#if __GLIBC_PREREQ(2, 33)
#define CALL_NEWER(name, older, ...) NEXT(name)(__VA_ARGS__)
#define CALL_OLDER(name, newer, ...) \
	(NEXT(name) ? NEXT(name)(version, __VA_ARGS__) : NEXT(newer)(__VA_ARGS__))
#else
#define CALL_NEWER(name, older, ...) NEXT(older)(_STAT_VER, __VA_ARGS__)
#define CALL_OLDER(name, newer, ...) NEXT(name)(version, __VA_ARGS__)
/* The newer functions come first below, and call these. */
static void *_Atomic next___xstat, *_Atomic next___lxstat, *_Atomic next___fxstatat,
	*_Atomic next___fxstat, *_Atomic next___xstat64, *_Atomic next___lxstat64,
	*_Atomic next___fxstatat64, *_Atomic next___fxstat64;
#endif

WRAP_FAMILY(struct stat, CALL_NEWER, NO_VERSION, stat, __xstat, lstat, __lxstat, fstatat,
	    __fxstatat, fstat, __fxstat)
WRAP_FAMILY(struct stat64, CALL_NEWER, NO_VERSION, stat64, __xstat64, lstat64, __lxstat64,
	    fstatat64, __fxstatat64, fstat64, __fxstat64)
WRAP_FAMILY(struct stat, CALL_OLDER, VERSION_FIRST, __xstat, stat, __lxstat, lstat, __fxstatat,
	    fstatat, __fxstat, fstat)
WRAP_FAMILY(struct stat64, CALL_OLDER, VERSION_FIRST, __xstat64, stat64, __lxstat64, lstat64,
	    __fxstatat64, fstatat64, __fxstat64, fstat64)

#define LARGE_STATUS	  struct stat64
#define REAL_FSTATAT(...) CALL_NEWER(fstatat64, __fxstatat64, __VA_ARGS__)

#if HAS_TIME64_CALLS
/* How struct stat starts in a 32-bit program that is built with 64-bit time. */
struct stat_time64 {
	dev_t st_dev;
	ino64_t st_ino;
	mode_t st_mode;
	nlink_t st_nlink;
	uid_t st_uid;
	gid_t st_gid;
	dev_t st_rdev;
	off64_t st_size;
	blksize_t st_blksize;
	blkcnt64_t st_blocks;
};

DECLARE_FAMILY(struct stat_time64, NO_VERSION, __stat64_time64, __lstat64_time64,
	       __fstatat64_time64, __fstat64_time64)
WRAP_FAMILY(struct stat_time64, CALL_SAME, NO_VERSION, __stat64_time64, , __lstat64_time64, ,
	    __fstatat64_time64, , __fstat64_time64, )
#endif
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

#ifdef STATX_TYPE
DECLARE_NEXT(statx)

API int statx(int fd, const char *path, int flags, unsigned int mask, struct statx *status)
{
	struct sysfs_lookup lookup;
	struct stat shown;

	if (sysfs_look_up(&lookup, fd, path, flags) ||
	    NEXT(statx)(fd, lookup.path, flags, mask, status))
		return -1;
	if (!is_of_node(&lookup, fd, status->stx_mode))
		return 0;
	DESCRIBE(&shown, lookup.node);
	status->stx_dev_major = major(shown.st_dev);
	status->stx_dev_minor = minor(shown.st_dev);
	status->stx_ino = shown.st_ino;
	status->stx_mode = (uint16_t)shown.st_mode;
	status->stx_nlink = (uint32_t)shown.st_nlink;
	status->stx_uid = shown.st_uid;
	status->stx_gid = shown.st_gid;
	status->stx_rdev_major = major(shown.st_rdev);
	status->stx_rdev_minor = minor(shown.st_rdev);
	status->stx_size = (uint64_t)shown.st_size;
	status->stx_blocks = (uint64_t)shown.st_blocks;
	status->stx_attributes = 0;
	return 0;
}
#endif

bool real_status_of(int directory, const char *path, struct real_status *status)
{
	const int error = errno;
	LARGE_STATUS real;

	if (REAL_FSTATAT(directory, path, &real, AT_EMPTY_PATH)) {
		errno = error;
		return false;
	}
	*status = (struct real_status){ real.st_dev, real.st_ino, real.st_mode, real.st_mtim.tv_sec,
					real.st_mtim.tv_nsec };
	return true;
}
