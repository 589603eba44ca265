// SPDX-License-Identifier: BSD-2-Clause
/* Makes fstat() show a channel as a character device, which libraries check after opening it. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/api.h"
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

/* NOLINTBEGIN(bugprone-macro-parentheses): the two lists come in their own. */
#define WRAP(name, parameters, arguments)                                 \
	DECLARE_NEXT(name)                                                \
	API int name parameters                                           \
	{                                                                 \
		const int ret = NEXT(name) arguments;                     \
                                                                          \
		if (!ret)                                                 \
			disguise(fd, &status->st_mode, &status->st_rdev); \
		return ret;                                               \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* NOLINTBEGIN(bugprone-reserved-identifier): what programs built before glibc 2.33 call. */
int __fxstat(int version, int fd, struct stat *status);
int __fxstat64(int version, int fd, struct stat64 *status);

WRAP(fstat, (int fd, struct stat *status), (fd, status))
WRAP(fstat64, (int fd, struct stat64 *status), (fd, status))
WRAP(__fxstat, (int version, int fd, struct stat *status), (version, fd, status))
WRAP(__fxstat64, (int version, int fd, struct stat64 *status), (version, fd, status))
/* NOLINTEND(bugprone-reserved-identifier) */
