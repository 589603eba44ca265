// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/trace.h"
#include "rsocket/core/cm_thread.h"

static_assert(offsetof(struct stream, sock) == 0, "stream_of() is a cast");

/*
 * On iWARP the connecting end must send first: earlier data can be taken for part of the reply.
 * Ours does so at once, but upstream's only when its application next calls, so the wait has an
 * end.
 */
#define LONGEST_HOLD NS_PER_S

/* An outbox that is unused from one look to the next is trimmed. */
#define LOOK_INTERVAL (NS_PER_S / 2)

enum {
	/* A stream that keeps coming back should not register memory for each message. */
	MOST_DOUBLINGS = 7,
	/* Beside a send of this size, its completion costs little. */
	LONG_SEND = 16 * 1024,
	SIGNALS_PER_LOOK = 8,
};

int stream_open_link(struct stream *stream)
{
	const int ret = link_open(&stream->link, stream->id, &stream->sock.sizes);
	const uint32_t iomaps = stream->link.sizes.iomaps;

	if (ret)
		return ret;
	stream->sock.sizes = stream->link.sizes;
	stream->channel_blocks = true;
	stream->flow.own = link_hello(&stream->link);
	stream->flow.own.always_closes = stream->sock.for_preload;
	stream->flow.regions = iomaps ? calloc(iomaps, sizeof(struct wire_iomap)) : NULL;
	return iomaps && !stream->flow.regions ? -ENOMEM : 0;
}

void stream_start_flow(struct stream *stream, const struct hello *peer)
{
	const struct hello own = stream->flow.own;

	flow_start(&stream->flow, &own, peer, link_memory(&stream->link), stream->flow.regions);
	if (stream->link.iwarp)
		flow_spare_credits(&stream->flow);
}

void stream_establish(struct stream *stream)
{
	int ret;

	stream->held = stream->link.iwarp && stream->state == STREAM_REQUESTED;
	stream->state = STREAM_CONNECTED;
	rsock_note(&stream->sock, 0);
	ret = rsock_set_signal(&stream->sock, stream->link.channel->fd);
	if (ret)
		stream_reset(stream, -ret);
	stream_progress(stream);
	if (stream->held || stream->sock.habits.keepalive || stream->sock.habits.connect_limit)
		stream_set_timer(stream);
}

void stream_release(struct stream *stream)
{
	/* Once rclose() has returned, the peer must not reach the application's memory. */
	iomaps_clear(&stream->iomaps);
	if (!stream->id || stream->dialling || stream->leading)
		return;
	rsock_clear_signal(&stream->sock);
	link_close(&stream->link, stream->id);
	free(stream->flow.regions);
	stream->flow = (struct flow){ 0 };
	rdma_destroy_id(stream->id);
	if (stream->ipv4_id)
		rdma_destroy_id(stream->ipv4_id);
	stream->id = stream->ipv4_id = NULL;
	stream->sock.ids_retired++;
}

void stream_hang_up(struct stream *stream)
{
	if (stream->hung_up)
		return;
	stream->hung_up = true;
	rdma_disconnect(stream->id);
	rsock_note(&stream->sock, 0);
}

void stream_reset(struct stream *stream, int error)
{
	if (stream->reset)
		return;
	/* As TCP has it once the peer has sent its FIN. */
	if (error == ECONNRESET && stream->flow.finished)
		error = EPIPE;
	if (!stream_is_over(stream))
		stream->sock.error = error;
	stream->reset = true;
	stream_hang_up(stream);
	rsock_note(&stream->sock, UINT32_MAX);
}

static void reset_for(struct stream *stream, int error, const char *cause, const char *detail)
{
	trace_error(stream->id, "the connection to %s is reset: %s%s",
		    sockaddr_format(&stream->sock.peer.sa).text, cause, detail);
	stream_reset(stream, error);
}

static void judge(struct stream *stream)
{
	const enum ibv_wc_status failure = stream->link.failure;

	if (stream->reset)
		return;
	if (stream->flow.fault)
		reset_for(stream, ECONNRESET, "the peer broke the protocol: ", stream->flow.fault);
	else if (stream->flow.aborted)
		reset_for(stream, ECONNRESET, "the peer aborted it, or left data unread", "");
	else if (!failure || stream->hung_up || stream->flow.closed)
		return;
	else if (failure == IBV_WC_RETRY_EXC_ERR)
		reset_for(stream, ETIMEDOUT, "the peer does not answer; check the link", "");
	/* iWARP flushes its queues just before it reports a disconnect. */
	else if (failure != IBV_WC_WR_FLUSH_ERR || !stream->link.iwarp)
		reset_for(stream, ECONNRESET,
			  "a work request failed: ", ibv_wc_status_str(failure));
}

static bool can_notify(const struct stream *stream)
{
	return !stream->held && !stream->hung_up && !(stream->farewells_said & SAY_DISCONNECT) &&
	       link_has_notice_room(&stream->link);
}

static void say_farewell(struct stream *stream, enum farewell farewell, enum wire_control value)
{
	const struct flow_notice notice = { .word = wire_word(WIRE_CONTROL, value) };

	if (!(stream->farewells_owed & ~stream->farewells_said & farewell) || !can_notify(stream))
		return;
	link_notify(&stream->link, &notice, true);
	stream->farewells_said |= farewell;
}

void stream_send_notices(struct stream *stream)
{
	while (flow_update_is_due(&stream->flow) && can_notify(stream)) {
		const struct flow_notice update = flow_make_update(&stream->flow);

		link_replenish(&stream->link);
		link_notify(&stream->link, &update, false);
	}
	if (stream->farewells_owed && !stream->flow.closed) {
		say_farewell(stream, SAY_SHUTDOWN, WIRE_SHUTDOWN);
		say_farewell(stream, SAY_RESET, WIRE_RESET);
		say_farewell(stream, SAY_DISCONNECT, WIRE_DISCONNECT);
	}
	judge(stream);
}

/* The end of file counts too, as an edge for a reader that has left bytes unread. */
static uint64_t count_arrivals(const struct flow *flow)
{
	return flow->received + flow->finished;
}

bool stream_progress(struct stream *stream)
{
	const uint64_t arrived = count_arrivals(&stream->flow);
	bool found;

	if (stream->state != STREAM_CONNECTED || !stream->id)
		return false;
	found = link_poll(&stream->link, &stream->flow);
	if (found) {
		stream->held &= !stream->link.heard;
		stream->unconfirmed &= !link_is_idle(&stream->link);
		rsock_note(&stream->sock, count_arrivals(&stream->flow) == arrived ? 0 : READABLE);
		judge(stream);
	}
	stream_send_notices(stream);
	return found;
}

bool stream_arm(struct stream *stream)
{
	if (stream->armed || stream->sock.signal_fd < 0)
		return false;
	stream->armed = true;
	if (ibv_req_notify_cq(stream->link.cq, 0) && !stream->link.failure) {
		stream->link.failure = IBV_WC_FATAL_ERR;
		judge(stream);
		return true;
	}
	/* What came before raises no event. */
	return stream_progress(stream);
}

void stream_on_disconnect(struct stream *stream, int status)
{
	/* Before progress can send to a peer that is gone, and fail. */
	stream_hang_up(stream);
	stream_progress(stream);
	if (stream->flow.closed || stream->reset)
		return;
	/*
	 * The peer's process has ended without rclose(). TCP makes that an end of file unless data
	 * was left unread, which here shows only if it has filled the peer's buffer.
	 */
	if (status || !flow_send_room(&stream->flow))
		reset_for(stream, ECONNRESET, "the peer is gone, and left data unread", "");
	else if (stream->flow.peer.always_closes && !stream->flow.finished)
		reset_for(stream, ECONNRESET, "the peer was killed, and data may be missing", "");
	else
		stream->flow.finished = stream->flow.closed = true;
	rsock_note(&stream->sock, READABLE);
}

static void schedule(struct stream *stream)
{
	const int64_t probe_at = stream->probe_at ? stream->probe_at : NEVER;
	const int64_t look_at = stream->thrift.look_at ? stream->thrift.look_at : NEVER;

	steward_set_timer(&stream->sock, MIN(probe_at, look_at));
}

void stream_set_timer(struct stream *stream)
{
	const struct habits *habits = &stream->sock.habits;

	if (stream->held)
		stream->probe_at = clock_ns_after(LONGEST_HOLD);
	else if (habits->keepalive && !stream->hung_up)
		stream->probe_at = clock_ns_after(habits->keepalive_idle * NS_PER_S);
	else
		stream->probe_at = 0;
	schedule(stream);
}

/*
 * Only a completion shows that the outbox is free. A probe could fetch one later, but would end an
 * idle connection whose link is down. A rapid run of short sends is spared the cost, and so may
 * leave the outbox whole until the next send.
 */
bool stream_wants_completion(struct stream *stream, size_t size)
{
	if (size >= LONG_SEND)
		return true;
	if (stream->thrift.signals == SIGNALS_PER_LOOK)
		return false;
	stream->thrift.signals++;
	return true;
}

void stream_watch_outbox(struct stream *stream)
{
	struct thrift *thrift = &stream->thrift;

	if (thrift->look_at)
		return;
	thrift->bytes = stream->link.posted.bytes;
	thrift->look_at = clock_ns_after(LOOK_INTERVAL << thrift->trims);
	schedule(stream);
}

static void look_at_outbox(struct stream *stream)
{
	struct thrift *thrift = &stream->thrift;
	struct link *link = &stream->link;

	thrift->look_at = 0;
	thrift->signals = 0;
	if (thrift->bytes != link->posted.bytes) {
		stream_watch_outbox(stream);
		return;
	}
	if (link->completed.bytes != link->posted.bytes)
		stream_progress(stream);
	link_trim(link);
	if (link->trimmed && thrift->trims < MOST_DOUBLINGS)
		thrift->trims++;
}

static void probe(struct stream *stream)
{
	const bool was_held = stream->held;

	stream->held = false;
	stream_progress(stream);
	rsock_note(&stream->sock, 0);
	if (!stream->hung_up && (stream->sock.habits.keepalive || (was_held && stream->leading)))
		link_probe(&stream->link);
	stream_set_timer(stream);
}

void stream_on_timer(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);
	const int64_t now = clock_now_ns();

	if (stream->thrift.look_at && stream->thrift.look_at <= now)
		look_at_outbox(stream);
	if (stream->probe_at && stream->probe_at <= now)
		probe(stream);
	else
		schedule(stream);
}

uint32_t stream_low_water(const struct stream *stream)
{
	/* More than half the ring need never arrive. */
	return MIN((uint32_t)stream->sock.habits.receive_low_water,
		   stream->sock.sizes.receive_buffer / 2);
}

static uint32_t connection_readiness(const struct stream *stream)
{
	const struct flow *flow = &stream->flow;
	const bool cannot_send = stream->write_shut || stream->reset;
	uint32_t ready = 0;

	if (stream_at_eof(stream))
		ready |= READABLE | EPOLLRDHUP | (cannot_send ? EPOLLHUP : 0);
	if (flow_unread(flow) >= stream_low_water(stream))
		ready |= READABLE;
	if (cannot_send || flow->closed ||
	    (!stream->held && flow_send_room(flow) && link_write_room(&stream->link)))
		ready |= WRITABLE;
	return ready;
}

uint32_t stream_readiness(const struct rsock *sock)
{
	const struct stream *stream = const_stream_of(sock);
	const uint32_t error = sock->error ? EPOLLERR : 0;

	switch (stream->state) {
	case STREAM_CONNECTED:
		return error | connection_readiness(stream);
	case STREAM_LISTENING:
		return error || stream->backlog.complete.count ? READABLE : 0;
	case STREAM_FAILED:
		return error | READABLE | WRITABLE | EPOLLRDHUP | EPOLLHUP;
	case STREAM_IDLE:
	case STREAM_DEAF:
		return error | WRITABLE | EPOLLHUP;
	default:
		return 0;
	}
}
