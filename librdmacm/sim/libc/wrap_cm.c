// SPDX-License-Identifier: BSD-2-Clause
/* The calls through which a program finds, opens and commands the connection manager. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/api.h"
#include "sim/common/cm_protocol.h"
#include "sim/libc/session.h"
#include "sim/libc/wrappers.h"

DECLARE_NEXT(open)
DECLARE_NEXT(openat)
DECLARE_NEXT(socket)
DECLARE_NEXT(write)

static int fail(int ret)
{
	errno = -ret;
	return -1;
}

static bool is_ours(const char *path)
{
	/* The kernel tolerates a NULL path. Volatile keeps the check despite libc's nonnull. */
	const char *volatile given = path;

	return given && ((!strcmp(path, SIM_CM_NODE) && session_fabric()) || acm_hides(path));
}

static int open_ours(const char *path, int flags)
{
	const int fd = acm_hides(path) ? -ENOENT : cm_device_open(flags);

	return fd < 0 ? fail(fd) : fd;
}

/* Declares `mode`, an argument that is present only if the flags create a file. */
#define TAKE_MODE(flags)                                             \
	mode_t mode = 0;                                             \
	if (((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE) { \
		va_list arguments;                                   \
		va_start(arguments, flags);                          \
		mode = va_arg(arguments, mode_t);                    \
		va_end(arguments);                                   \
	}

API int open(const char *path, int flags, ...)
{
	TAKE_MODE(flags)
	return is_ours(path) ? open_ours(path, flags) : NEXT(open)(path, flags, mode);
}

API int openat(int directory, const char *path, int flags, ...)
{
	TAKE_MODE(flags)
	return is_ours(path) ? open_ours(path, flags) : NEXT(openat)(directory, path, flags, mode);
}

#ifdef __GLIBC__
/* NOLINTBEGIN(bugprone-reserved-identifier): what fortified programs call. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __openat64_2(int directory, const char *path, int flags);

DECLARE_NEXT(open64)
DECLARE_NEXT(openat64)
DECLARE_NEXT(__open_2)
DECLARE_NEXT(__open64_2)
DECLARE_NEXT(__openat_2)
DECLARE_NEXT(__openat64_2)

API int open64(const char *path, int flags, ...)
{
	TAKE_MODE(flags)
	return is_ours(path) ? open_ours(path, flags) : NEXT(open64)(path, flags, mode);
}

API int openat64(int directory, const char *path, int flags, ...)
{
	TAKE_MODE(flags)
	return is_ours(path) ? open_ours(path, flags)
			     : NEXT(openat64)(directory, path, flags, mode);
}

API int __open_2(const char *path, int flags)
{
	return is_ours(path) ? open_ours(path, flags) : NEXT(__open_2)(path, flags);
}

API int __open64_2(const char *path, int flags)
{
	return is_ours(path) ? open_ours(path, flags) : NEXT(__open64_2)(path, flags);
}

API int __openat_2(int directory, const char *path, int flags)
{
	return is_ours(path) ? open_ours(path, flags) : NEXT(__openat_2)(directory, path, flags);
}

API int __openat64_2(int directory, const char *path, int flags)
{
	return is_ours(path) ? open_ours(path, flags) : NEXT(__openat64_2)(directory, path, flags);
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

/* Hides the host's real RDMA devices, which netlink would list. */
API int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA && session_fabric())
		return fail(-EPROTONOSUPPORT);
	return NEXT(socket)(domain, type, protocol);
}

/* A context's cmd_fd is the socket that feeds its async_fd, where an empty message would stay. */
static bool is_empty_command(int fd, size_t size)
{
	struct stat status;

	return !size && !fstat(fd, &status) && status.st_mode == (S_IFSOCK | SIM_NODE_MODE);
}

/* A real write to a channel always fails, so other descriptors pay nothing for this wrapper. */
static ssize_t write_or_command(int fd, const void *data, size_t size)
{
	const int error = errno;
	const ssize_t written = NEXT(write)(fd, data, size);
	uint32_t channel;
	int ret;

	if (written >= 0 || (errno != EPIPE && errno != ECONNRESET) ||
	    !cm_device_identify(fd, &channel))
		return written;
	ret = cm_device_write(fd, channel, data, size);
	errno = error;
	return ret ? fail(ret) : (ssize_t)size;
}

API ssize_t write(int fd, const void *data, size_t size)
{
	return is_empty_command(fd, size) ? fail(-EINVAL) : write_or_command(fd, data, size);
}
