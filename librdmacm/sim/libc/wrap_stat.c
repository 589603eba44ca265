// SPDX-License-Identifier: BSD-2-Clause
/* Makes fstat() show a channel as a character device, which libraries check after opening it. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/api.h"
#include "common/compat.h"
#include "sim/common/protocol.h"
#include "sim/libc/wrappers.h"

enum {
	MISC_MAJOR = 10,
	NODE_MINOR = 58, /* arbitrary, since the kernel assigns it dynamically */
};

static void disguise(int fd, mode_t *mode, dev_t *device)
{
	uint32_t channel;

	if (*mode != (S_IFSOCK | SIM_NODE_MODE) || !cm_device_identify(fd, &channel))
		return;
	*mode = S_IFCHR | SIM_NODE_MODE;
	*device = makedev(MISC_MAJOR, NODE_MINOR);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters come in their own. */
#define WRAP(name, parameters, call)                                      \
	API int name parameters                                           \
	{                                                                 \
		const int ret = call;                                     \
                                                                          \
		if (!ret)                                                 \
			disguise(fd, &status->st_mode, &status->st_rdev); \
		return ret;                                               \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DECLARE_NEXT(fstat)

#ifndef __GLIBC__
WRAP(fstat, (int fd, struct stat *status), NEXT(fstat)(fd, status))
#else
/* NOLINTBEGIN(bugprone-reserved-identifier): what programs built before glibc 2.33 call. */
int __fxstat(int version, int fd, struct stat *status);
int __fxstat64(int version, int fd, struct stat64 *status);

DECLARE_NEXT(fstat64)
DECLARE_NEXT(__fxstat)
DECLARE_NEXT(__fxstat64)

/* Before 2.33 libc.so has only the older functions, and on later architectures only the newer. */
#if __GLIBC_PREREQ(2, 33)
#define CALL_NEWER(name, older) NEXT(name)(fd, status)
#define CALL_OLDER(name, newer) \
	(NEXT(name) ? NEXT(name)(version, fd, status) : NEXT(newer)(fd, status))
#else
#define CALL_NEWER(name, older) NEXT(older)(_STAT_VER, fd, status)
#define CALL_OLDER(name, newer) NEXT(name)(version, fd, status)
#endif

WRAP(fstat, (int fd, struct stat *status), CALL_NEWER(fstat, __fxstat))
WRAP(fstat64, (int fd, struct stat64 *status), CALL_NEWER(fstat64, __fxstat64))
WRAP(__fxstat, (int version, int fd, struct stat *status), CALL_OLDER(__fxstat, fstat))
WRAP(__fxstat64, (int version, int fd, struct stat64 *status), CALL_OLDER(__fxstat64, fstat64))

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
};

int __fstat64_time64(int fd, struct stat_time64 *status);

DECLARE_NEXT(__fstat64_time64)
WRAP(__fstat64_time64, (int fd, struct stat_time64 *status),
     NEXT(__fstat64_time64) ? NEXT(__fstat64_time64)(fd, status) : api_errno(-ENOSYS))
#endif
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
