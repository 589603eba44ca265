/* SPDX-License-Identifier: BSD-2-Clause */
/* The public edge of the rsocket calls. */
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

#endif
