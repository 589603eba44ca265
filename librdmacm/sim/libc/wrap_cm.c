// SPDX-License-Identifier: BSD-2-Clause
/* The call through which a program commands the connection manager. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/api.h"
#include "sim/common/protocol.h"
#include "sim/libc/wrappers.h"

DECLARE_NEXT(write)

/*
 * librdmacm probes a context with an empty write() to cmd_fd. Here that is the socket behind
 * async_fd, where the message would stay.
 */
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
	return ret ? api_errno(ret) : (ssize_t)size;
}

API ssize_t write(int fd, const void *data, size_t size)
{
	return is_empty_command(fd, size) ? api_errno(-EINVAL) : write_or_command(fd, data, size);
}
