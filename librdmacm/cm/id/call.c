// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/call.h"

void call_trace(const char *call, struct id *pinned, int ret)
{
	struct ends_text addresses = { "" };

	if (pinned && !id_is_inherited(pinned) && (ret || trace_enabled(TRACE_INFO))) {
		lock_acquire(&pinned->lock);
		addresses = sockaddr_format_ends(&pinned->pub.route.addr);
		lock_release(&pinned->lock);
	}
	api_trace(call, pinned, addresses.text, ret);
	if (pinned)
		id_unpin(pinned);
}
