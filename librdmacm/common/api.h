/* SPDX-License-Identifier: BSD-2-Clause */
/* The edge of the library. Inside it, functions return 0 or a negative errno. */
#ifndef COMMON_API_H
#define COMMON_API_H

#include <errno.h>

#include "common/trace.h"

/* Marks an exported function, which librdmacm.map must list too. */
#define API __attribute__((visibility("default")))

/* Traces a call's result, with the usual cause and remedy of a failure. */
__attribute__((cold)) void api_trace(const char *call, const void *id, const char *detail, int ret);

static inline int api_errno(int ret)
{
	if (!ret)
		return 0;
	errno = -ret;
	return -1;
}

static inline int api_finish(const char *call, const void *id, int ret)
{
	if (trace_enabled(TRACE_ERROR))
		api_trace(call, id, "", ret);
	return api_errno(ret);
}

/* Traces the calling function's result, and turns it into 0, or -1 with errno set. */
#define api_result(id, ret) api_finish(__func__, id, ret)

#endif
