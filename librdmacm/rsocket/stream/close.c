// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include "common/clock.h"
#include "common/trace.h"

/* How long a close waits for its data to complete, and an abort for its reset message. */
#define CLOSE_TIMEOUT (10 * NS_PER_S)
#define ABORT_TIMEOUT NS_PER_S

static int shut_connection(struct stream *stream, int how)
{
	const bool was_over = stream_is_over(stream);

	stream->read_shut |= how != SHUT_WR;
	stream->write_shut |= how != SHUT_RD;
	if (stream->write_shut)
		stream->close_due |= stream->read_shut ? CLOSE_DISCONNECT : CLOSE_FIN;
	stream_send_control(stream);
	if (stream->has_reader && !stream->awaits_first_message)
		stream_qp_probe(&stream->qp);
	rsock_mark_changed(&stream->sock, UINT32_MAX);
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

static bool is_flushed(const struct stream *stream)
{
	return !stream->id || stream->disconnected || stream->flow.closed || stream->qp.failure ||
	       (stream_qp_is_idle(&stream->qp) && stream->close_sent == stream->close_due);
}

/* Signals do not cut the wait short, since data would be lost. */
static void await_flush(struct stream *stream, int64_t deadline)
{
	while (!is_flushed(stream) && clock_ns_until(deadline))
		stream_sleep(&stream->sock, deadline);
	if (!is_flushed(stream) && stream->unconfirmed)
		trace_error(stream->id,
			    "%s has not confirmed the last data in time; check the link",
			    sockaddr_format(&stream->sock.peer.sa).text);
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
	if (stream->awaits_first_message)
		timeout = ABORT_TIMEOUT;
	if (!(stream->close_sent & CLOSE_DISCONNECT) && (abortive || flow_unread(&stream->flow)))
		stream->close_due |= CLOSE_RESET;
	stream->close_due |= CLOSE_DISCONNECT;
	stream_send_control(stream);
	await_flush(stream, stream->close_by ? stream->close_by : clock_ns_after(timeout));
	stream_disconnect(stream);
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
	stream_release(stream);
}

/* Waits only for earlier requests. A later one, such as a credit update, may never complete. */
void stream_flush(struct rsock *sock, int64_t since)
{
	struct stream *stream = stream_of(sock);
	const struct qp_mark last = stream->qp.posted;

	while (stream->unconfirmed && !is_flushed(stream) &&
	       !stream_qp_confirm(&stream->qp, last) && clock_ns_until(since + CLOSE_TIMEOUT)) {
		/* The channel's reader may be this very thread, so the CQ is polled. */
		rsock_sleep(sock, clock_ns_after(NS_PER_MS));
		stream_progress(stream);
	}
}
