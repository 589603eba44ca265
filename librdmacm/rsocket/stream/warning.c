// SPDX-License-Identifier: BSD-2-Clause
/*
 * A link can stall, and later carry the kernel's disconnect but not the data. A send can neither
 * take back what it has posted, nor wait for it without limit. So across a link it first warns the
 * peer with a summary, and takes no bytes until that is confirmed. That wait can end in EAGAIN or
 * EINTR, like any wait for room.
 */
#include "rsocket/stream/stream.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/sockaddr.h"

/* A blocking send polls for this long at most, before it waits in a way that a signal can end. */
#define LONGEST_POLLING (50 * NS_PER_US)
/* This doubles with each expiry, so that a program that tries again slowly succeeds in the end. */
#define UNUSED_WARNING_LIFETIME NS_PER_S

enum {
	MOST_DOUBLINGS = 20
};

/* An iWARP id has no GID for its peer. */
static bool is_within_one_port(const struct stream *stream)
{
	const struct rdma_addr *addr = &stream->id->route.addr;
	const union sockaddr_any local = sockaddr_load(&addr->src_addr);
	const union sockaddr_any peer = sockaddr_load(&addr->dst_addr);

	if (stream->qp.iwarp)
		return sockaddr_same_host(&local, &peer);
	return !memcmp(&addr->addr.ibaddr.sgid, &addr->addr.ibaddr.dgid, sizeof(union ibv_gid));
}

void stream_start_warnings(struct stream *stream)
{
	struct warning *warning = &stream->warning;

	warning->is_required = stream->flow.peer.is_extended && !is_within_one_port(stream);
	warning->is_missing = warning->is_required;
}

void stream_keep_warning(struct stream *stream)
{
	struct warning *warning = &stream->warning;

	warning->expires_at = clock_ns_after(UNUSED_WARNING_LIFETIME << warning->expiries);
	stream_schedule_idle_check(stream);
}

bool stream_warn_peer(struct stream *stream, bool can_block)
{
	struct warning *warning = &stream->warning;
	const int64_t limit = can_block ? MIN(config_get()->polling_ns, LONGEST_POLLING)
					: LONGEST_NONBLOCKING_CONFIRMATION;

	if (stream_awaits_warning(stream) && (can_block || warning->is_late)) {
		stream_keep_warning(stream);
		return false;
	}
	summary_set_in_send(&stream->summary, true);
	warning->is_late = false;
	if (!warning->is_missing || stream_await_confirmation(stream, limit))
		return true;
	warning->is_late = !can_block;
	warning->needs_loss_probe = can_block;
	stream_schedule_tick(stream);
	return true;
}

void stream_note_summary(struct stream *stream)
{
	struct warning *warning = &stream->warning;

	if (!warning->is_posted)
		warning->posted = stream->qp.posted;
	warning->is_posted = summary_warns(&stream->summary);
	warning->is_missing |= warning->is_required && !warning->is_posted;
}

void stream_check_warning(struct stream *stream)
{
	struct warning *warning = &stream->warning;

	if (!warning->is_posted || stream->disconnected ||
	    !stream_qp_confirm(&stream->qp, warning->posted))
		return;
	warning->is_missing = false;
	rsock_mark_changed(&stream->sock, 0);
}

void stream_tick_warning(struct stream *stream)
{
	if (stream->warning.needs_loss_probe && stream_awaits_warning(stream))
		stream_probe_for_loss(stream);
	stream->warning.needs_loss_probe = false;
}

bool stream_expire_warning(struct stream *stream)
{
	struct warning *warning = &stream->warning;

	if (!warning->expires_at)
		return false;
	if (stream_awaits_warning(stream) || stream->unsent.size)
		stream_keep_warning(stream);
	if (clock_ns_until(warning->expires_at))
		return true;
	warning->expires_at = 0;
	warning->expiries += warning->expiries < MOST_DOUBLINGS;
	summary_set_in_send(&stream->summary, false);
	return false;
}
