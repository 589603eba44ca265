// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include "common/clock.h"
#include "common/trace.h"

/* How long a close waits for its data to complete, and an abort for its reset message. */
#define CLOSE_TIMEOUT (10 * NS_PER_S)
#define ABORT_TIMEOUT NS_PER_S
/* Queued data needs the peer's process to run, so rclose() soon leaves it to the CM thread. */
#define QUEUE_TIMEOUT  (NS_PER_S / 4)
#define ORPHAN_TIMEOUT (15 * 60 * NS_PER_S)
/* How long exit() waits if only a summary is at stake. */
#define SUMMARY_TIMEOUT (NS_PER_S / 4)

static void wake_reader(struct stream *stream)
{
	if (stream->has_reader && !stream->awaits_first_message)
		stream_qp_probe(&stream->qp);
}

static int shut_connection(struct stream *stream, int how)
{
	const bool was_over = stream_is_over(stream);

	stream->read_shut |= how != SHUT_WR;
	stream->write_shut |= how != SHUT_RD;
	if (stream->write_shut)
		stream->close_due |= stream->read_shut ? CLOSE_DISCONNECT : CLOSE_FIN;
	stream_send_control(stream);
	wake_reader(stream);
	/* The probe needs the link, so the tick checks that it has worked. */
	stream->reader_must_wake = stream->has_reader;
	if (stream->reader_must_wake)
		stream_schedule_tick(stream);
	rsock_mark_changed(&stream->sock, UINT32_MAX);
	if (how != SHUT_RD)
		stream_confirm_shutdown(stream, stream->sock.nonblocking ? 0 : NEVER);
	return was_over ? -ENOTCONN : 0;
}

int stream_shutdown(struct rsock *sock, int how)
{
	struct stream *stream = stream_of(sock);

	switch (stream->state) {
	case STREAM_CONNECTED:
		return shut_connection(stream, how);
	case STREAM_CONNECTING:
		stream_cancel_connect(stream);
		return 0;
	case STREAM_LISTENING:
		if (how != SHUT_WR)
			stream_stop_listening(stream, clock_ns_after(ABORT_TIMEOUT));
		return 0;
	default:
		return -ENOTCONN;
	}
}

static bool is_flushed(struct stream *stream)
{
	return !stream->id || stream->disconnected || stream->flow.closed || stream->qp.failure ||
	       (stream->close_sent == stream->close_due && !stream->unsent.size &&
		stream_qp_confirm(&stream->qp, stream->awaited));
}

/* Signals do not cut the wait short, since data would be lost. */
static void await_flush(struct stream *stream, int64_t deadline)
{
	while (!is_flushed(stream) && clock_ns_until(deadline))
		stream_sleep(&stream->sock, deadline);
}

static void finish_connection(struct stream *stream)
{
	if (!is_flushed(stream) && stream->unconfirmed)
		trace_error(stream->id,
			    "%s has not confirmed the last data in time; check the link",
			    sockaddr_format(&stream->sock.peer.sa).text);
	stream_disconnect(stream);
}

static void abort_on_close(struct stream *stream)
{
	if (stream->close_sent & CLOSE_DISCONNECT)
		return;
	/* A FIN that is still waiting behind queued data would claim that nothing is missing. */
	stream->close_due =
		stream->close_sent | CLOSE_RESET | (stream->close_due & CLOSE_DISCONNECT);
	byte_queue_clear(&stream->unsent);
}

void stream_finish_orphan(struct stream *stream)
{
	if (stream_unread(stream)) {
		abort_on_close(stream);
		stream_send_control(stream);
	}
	if (!is_flushed(stream) && clock_ns_until(stream->close_by))
		return;
	finish_connection(stream);
	stream_release(stream);
	rsock_remove_orphan(&stream->sock);
}

static void leave_to_cm_thread(struct stream *stream)
{
	stream->close_by = clock_ns_after(ORPHAN_TIMEOUT);
	iomaps_clear(&stream->iomaps);
	rsock_add_orphan(&stream->sock);
	stream->tick_at = 0;
	stream_schedule_tick(stream);
}

static void close_connection(struct stream *stream)
{
	const struct linger *linger = &stream->sock.options.linger;
	const bool abortive = linger->l_onoff && !linger->l_linger;
	int64_t timeout = abortive ? ABORT_TIMEOUT : CLOSE_TIMEOUT;

	if (linger->l_onoff && linger->l_linger)
		timeout = clock_ns_of((uint32_t)linger->l_linger, 0);
	stream_progress(stream);
	/* The stream has sent no data, so only the disconnect message is at stake. */
	if (stream->awaits_first_message && !stream->unsent.size)
		timeout = ABORT_TIMEOUT;
	if (abortive || stream_unread(stream))
		abort_on_close(stream);
	stream->close_due |= CLOSE_DISCONNECT;
	stream_send_control(stream);
	if (stream->unsent.size) {
		wake_reader(stream);
		await_flush(stream, clock_ns_after(linger->l_onoff ? timeout : QUEUE_TIMEOUT));
		if (!is_flushed(stream)) {
			leave_to_cm_thread(stream);
			return;
		}
	}
	await_flush(stream, stream->close_by ? stream->close_by : clock_ns_after(timeout));
	finish_connection(stream);
}

static bool has_waiters(const struct stream *stream)
{
	return stream->has_reader || !list_is_empty(&stream->sock.sleepers);
}

/* The reset ends other threads' calls, which must see it before the connection is forgotten. */
static int abort_connection(struct stream *stream)
{
	struct rsock *sock = &stream->sock;
	const int64_t deadline = clock_ns_after(2 * ABORT_TIMEOUT);

	stream->close_by = clock_ns_after(ABORT_TIMEOUT);
	abort_on_close(stream);
	stream->close_due |= CLOSE_DISCONNECT;
	stream_send_control(stream);
	await_flush(stream, stream->close_by);
	if (!sock->closed)
		stream_reset(stream, ECONNRESET);
	while (!sock->closed && has_waiters(stream) && clock_ns_until(deadline))
		rsock_sleep(sock, clock_ns_after(NS_PER_MS));
	if (sock->closed)
		return -EBADF;
	stream->close_by = 0;
	return stream->has_reader ? -EBUSY : 0;
}

int stream_dissolve(struct stream *stream)
{
	struct rsock *sock = &stream->sock;
	int cancel_state;
	int ret;

	if (stream->close_by)
		return -EALREADY;
	cancel_state = lock_begin_uncancellable(&sock->lock);
	ret = abort_connection(stream);
	lock_end_uncancellable(&sock->lock, cancel_state);
	if (ret)
		return ret;
	stream_release(stream);
	memset(&stream->qp, 0, sizeof(*stream) - offsetof(struct stream, qp));
	stream->state = STREAM_IDLE;
	stream->connect_unreported = false;
	sock->sizes_fixed = false;
	stream_undo_autobind(stream);
	rsock_mark_changed(sock, UINT32_MAX);
	return 0;
}

void stream_close(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	if (stream->state == STREAM_CONNECTED)
		close_connection(stream);
	else if (stream->state == STREAM_LISTENING)
		stream_stop_listening(stream, clock_ns_after(ABORT_TIMEOUT));
	if (stream->listener)
		entry_put(&stream->listener->sock.entry);
	stream->listener = NULL;
	if (!sock->is_orphan)
		stream_release(stream);
}

/* The channel's reader may be this very thread, so the CQ is polled. */
static void poll_later(struct stream *stream)
{
	rsock_sleep(&stream->sock, clock_ns_after(NS_PER_MS));
	stream_progress(stream);
}

/* Waits only for earlier requests. A later one, such as a credit update, may never complete. */
void stream_flush(struct rsock *sock, int64_t since)
{
	struct stream *stream = stream_of(sock);
	struct qp_mark last;

	stream_progress(stream);
	while (stream->unsent.size && !is_flushed(stream) &&
	       clock_ns_until(since + CLOSE_TIMEOUT)) {
		const uint64_t sent = stream->flow.bytes_sent;

		poll_later(stream);
		if (stream->flow.bytes_sent != sent)
			since = clock_now_ns();
	}
	if (stream->state != STREAM_CONNECTED || !stream->id)
		return;
	stream_update_summary(stream);
	stream_announce_exit(stream);
	last = stream->awaited;
	while (stream->id && !stream_is_confirmed(stream, last) &&
	       clock_ns_until(since + (stream->unconfirmed ? CLOSE_TIMEOUT : SUMMARY_TIMEOUT)))
		poll_later(stream);
}
