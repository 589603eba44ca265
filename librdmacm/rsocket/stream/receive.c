// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <sys/param.h>

static void copy_from_ring(const struct flow *flow, struct cursor *cursor, uint32_t size)
{
	for (uint32_t done = 0; done < size;) {
		const uint8_t *bytes;
		const uint32_t together = flow_peek(flow, done, &bytes);
		const uint32_t piece = MIN(together, size - done);

		cursor_scatter(cursor, bytes, piece);
		done += piece;
	}
}

static size_t copy_out(struct stream *stream, struct transfer *transfer)
{
	const uint32_t size = (uint32_t)MIN(stream_unread(stream), transfer->cursor.left);
	const uint32_t queued = MIN(size, stream->overflow.size);

	if (transfer->flags & MSG_TRUNC) {
		transfer->cursor.left -= size;
	} else {
		if (queued)
			byte_queue_copy(&stream->overflow, &transfer->cursor, queued);
		copy_from_ring(&stream->flow, &transfer->cursor, size - queued);
	}
	if (!size || transfer->flags & MSG_PEEK)
		return size;
	if (queued)
		byte_queue_drop(&stream->overflow, queued);
	flow_consume(&stream->flow, size - queued);
	stream->is_attended = true;
	stream_note_ring_read(stream);
	stream_note_receive(stream);
	stream_send_control(stream);
	return size;
}

/* Returns 0 if more data may come. A call that has data leaves an error for the next call. */
static int check_receivable(struct stream *stream, bool has_data)
{
	if (stream->flow.finished || (has_data && stream->sock.error))
		return CALL_FINISHED;
	if (stream->sock.error && stream->state != STREAM_LISTENING)
		return rsock_take_error(&stream->sock);
	if (stream->state == STREAM_FAILED || stream_at_eof(stream))
		return CALL_FINISHED;
	return stream->state == STREAM_CONNECTED || stream->state == STREAM_CONNECTING ? 0
										       : -ENOTCONN;
}

ssize_t stream_receive(struct rsock *sock, struct transfer *transfer)
{
	struct stream *stream = stream_of(sock);
	struct deadline deadline =
		rsock_deadline(sock, transfer->flags, sock->options.receive_timeout);
	const size_t wanted = transfer->cursor.left;
	const size_t enough =
		transfer->flags & MSG_WAITALL ? wanted : MIN(stream_low_water(stream), wanted);
	const bool peeking = transfer->flags & MSG_PEEK || !wanted;
	size_t done = 0;
	int ret = 0;

	if (transfer->flags & MSG_OOB)
		return -EINVAL;
	if (stream_unread(stream) < MAX(wanted, 1))
		stream_progress(stream);
	while (!ret) {
		const size_t before = done;

		done = peeking ? stream_unread(stream) : done + copy_out(stream, transfer);
		if (done != before)
			deadline.spin_until = 0;
		if (done && (done >= enough || (peeking && stream_is_full(stream))))
			break;
		deadline.has_result = done;
		ret = check_receivable(stream, done);
		if (!ret)
			ret = rsock_await(sock, &deadline);
	}
	sock->spin.resumes_until = 0;
	if (peeking)
		done = sock->closed ? 0 : copy_out(stream, transfer);
	if (ret == CALL_FINISHED && stream->flow.finished) {
		stream_note_receive(stream);
		stream_send_control(stream);
	}
	return done || ret >= 0 ? (ssize_t)done : ret;
}
