/* SPDX-License-Identifier: BSD-2-Clause */
/* What the exported rsocket calls share: tracing, errno, and socket options. */
#ifndef RSOCKET_API_CALL_H
#define RSOCKET_API_CALL_H

#include "common/api.h"
#include "rsocket/core/socket.h"

__attribute__((cold)) void rsock_trace_call(enum trace_level level, const char *call, int fd,
					    ssize_t ret);

static inline ssize_t rsock_finish(enum trace_level level, const char *call, int fd, ssize_t ret)
{
	if (trace_enabled(TRACE_ERROR))
		rsock_trace_call(level, call, fd, ret);
	return ret < 0 ? api_errno((int)ret) : ret;
}

/* Trace the calling function's result, and turn a negative errno into -1 with errno set. */
#define rsock_result(fd, ret)	   ((int)rsock_finish(TRACE_INFO, __func__, fd, ret))
#define rsock_data_result(fd, ret) rsock_finish(TRACE_DEBUG, __func__, fd, ret)

/*
 * Socket options. Behind each descriptor is a kernel socket of the same type, which checks and
 * keeps the ordinary options, so they fail and read back as they would there. These functions need
 * the socket's lock.
 */

int option_set(struct rsock *sock, int level, int name, const void *value, socklen_t size);
int option_get(struct rsock *sock, int level, int name, void *value, socklen_t *size);

/* Gives the kernel socket `fd` the listener's options. */
void options_pass_on(const struct rsock *listener, int fd);

#endif
