// SPDX-License-Identifier: BSD-2-Clause
#include "call.h"

#include <stdio.h>

struct id_text id_describe(const struct id *id)
{
	const struct rdma_addr *addr = &id->pub.route.addr;
	struct id_text result;

	snprintf(result.text, sizeof(result.text), " (local %s, peer %s)",
		 sockaddr_format(&addr->src_addr).text, sockaddr_format(&addr->dst_addr).text);
	return result;
}

void call_trace(const char *call, struct id *pinned, int ret)
{
	struct id_text addresses = { "" };

	if (pinned && !id_is_inherited(pinned) && (ret || trace_enabled(TRACE_INFO))) {
		lock_acquire(&pinned->lock);
		addresses = id_describe(pinned);
		lock_release(&pinned->lock);
	}
	api_trace(call, pinned, addresses.text, ret);
	if (pinned)
		id_unpin(pinned);
}
