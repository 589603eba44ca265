// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/api/call.h"

#include <stdio.h>

void rsock_trace_call(enum trace_level level, const char *call, int fd, ssize_t ret)
{
	const bool routine = ret == -EAGAIN || ret == -EINTR || ret == -EINPROGRESS;
	char subject[sizeof(" on fd -2147483648")] = "";

	if (fd >= 0)
		snprintf(subject, sizeof(subject), " on fd %d", fd);
	if (ret >= 0)
		trace(level, NULL, "%s%s: %zd", call, subject, ret);
	else
		trace(routine ? level : TRACE_ERROR, NULL, "%s%s: %s%s", call, subject,
		      trace_result((int)ret), ret == -ENODEV ? "; run rdma_doctor" : "");
}
