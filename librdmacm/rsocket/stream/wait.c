// SPDX-License-Identifier: BSD-2-Clause
#include "common/preload_hooks.h"
#include "rsocket/stream/stream.h"

#include <poll.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/verbs.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/core/signals.h"

static void set_blocking(struct stream *stream, bool blocks)
{
	if (stream->channel_blocks != blocks)
		fd_set_nonblocking(stream->qp.channel->fd, !blocks);
	stream->channel_blocks = blocks;
}

static void handle_read(struct stream *stream, int ret)
{
	if (!ret)
		stream->arming = CQ_UNARMED;
	else if (ret != -EAGAIN && ret != -EINTR && !stream->qp.failure)
		stream->qp.failure = IBV_WC_FATAL_ERR;
	if (stream->arming == CQ_ARMED || list_is_empty(&stream->sock.watches))
		stream_progress(stream);
	else
		stream_arm(stream, CQ_ARMED);
}

/*
 * Each of the application's CQ events wakes the CM thread in vain. A second one within a tick makes
 * it worth a system call to stop that.
 */
static void after_read(struct stream *stream, int ret)
{
	if (stream->is_watched && stream->tick_at) {
		cm_thread_unwatch_wake_fd(&stream->sock);
		stream->is_watched = false;
	}
	stream->event_was_left = false;
	handle_read(stream, ret);
	stream_schedule_tick(stream);
}

static bool can_read_channel(struct stream *stream)
{
	if (stream->has_reader || stream->sock.wake_fd < 0)
		return false;
	set_blocking(stream, false);
	return true;
}

void stream_on_wake(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	if (can_read_channel(stream))
		after_read(stream, comp_channel_take_event(stream->qp.channel));
}

/*
 * Upstream's library solicits no event, and neither do the completions that make room to send.
 * Soft-iWARP drops the solicitation on receipt.
 */
static enum cq_arming background_arming(const struct stream *stream)
{
	const bool has_work = stream->unsent.size || stream->summary.is_due ||
			      stream->close_due != stream->close_sent ||
			      flow_update_is_due(&stream->flow);

	return has_work || !stream->flow.peer.is_extended || stream->qp.iwarp ? CQ_ARMED
									      : CQ_ARMED_SOLICITED;
}

void stream_watch_in_background(struct stream *stream)
{
	if (stream->has_reader || stream->sock.wake_fd < 0 || stream->disconnected ||
	    stream->qp.failure)
		return;
	/* Arming polls the CQ, which may bring new work. */
	while (stream_arm(stream, background_arming(stream)))
		;
	stream->is_attended = false;
	stream->is_watched = !cm_thread_watch_wake_fd(&stream->sock);
	if (!stream->is_watched)
		stream_schedule_tick(stream);
}

void stream_on_background_wake(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	stream->is_watched = false;
	/* A watcher is probably about to take the event, and gets a tick in which to do so. */
	if (!list_is_empty(&sock->watches) && !stream->event_was_left && !stream->unsent.size) {
		stream->event_was_left = true;
		stream_schedule_tick(stream);
		return;
	}
	if (!can_read_channel(stream))
		return;
	handle_read(stream, comp_channel_take_event(stream->qp.channel));
	if (stream->is_attended && (!stream->unsent.size || stream->merge_check_at)) {
		stream->event_was_left = false;
		stream_schedule_tick(stream);
	} else {
		stream_watch_in_background(stream);
	}
}

static void stop_reading(struct stream *stream)
{
	rsock_lock(&stream->sock);
	stream->has_reader = stream->reader_must_wake = false;
	rsock_mark_changed(&stream->sock, 0);
}

static void stop_reading_on_cancel(void *argument)
{
	struct stream *stream = argument;

	stop_reading(stream);
	stream->arming = CQ_UNARMED;
	stream_on_wake(&stream->sock);
	stream_arm(stream, CQ_ARMED);
	rsock_leave(&stream->sock);
}

/* Returns 0 only if a CQ event was taken from the channel. */
static int block(struct ibv_comp_channel *channel, int64_t deadline)
{
	struct pollfd request = { .fd = channel->fd, .events = POLLIN };

	if (preload_take_interruption(deadline >= NEVER - 1))
		return -EINTR;
	if (deadline == NEVER) {
		wait_release_signals();
		return comp_channel_take_event(channel);
	}
	return wait_ppoll(&request, 1, clock_ns_until(deadline), NULL) == -EINTR ? -EINTR : -EAGAIN;
}

static OWNS_CLEANUP int sleep_on_channel(struct stream *stream, int64_t deadline)
{
	struct ibv_comp_channel *channel = stream->qp.channel;
	struct cleanup cleanup;
	int ret;

	set_blocking(stream, deadline == NEVER);
	stream->has_reader = true;
	cleanup_push(&cleanup, stop_reading_on_cancel, stream);
	rsock_unlock(&stream->sock);
	ret = block(channel, deadline);
	stop_reading(stream);
	cleanup_dismiss(&cleanup);

	/* A watcher leaves the CQ event to the reader, and gets no second edge for it. */
	if (ret == -EAGAIN || ret == -EINTR)
		stream_on_wake(&stream->sock);
	else
		after_read(stream, ret);
	return ret == -EINTR ? ret : 0;
}

int stream_sleep(struct rsock *sock, int64_t deadline)
{
	struct stream *stream = stream_of(sock);

	/* A QP that has failed has no completion left with which to wake a reader. */
	if (sock->wake_fd < 0 || stream->has_reader || stream->qp.failure)
		return rsock_sleep(sock, deadline);
	return stream_arm(stream, CQ_ARMED) ? 0 : sleep_on_channel(stream, deadline);
}
