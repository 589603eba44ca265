// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <sys/param.h>

#include "common/trace.h"

/* A result that is not an errno: the call is over, and returns what it has. */
enum {
	FINISHED = 1
};

static size_t copy_out(struct stream *stream, struct transfer *transfer)
{
	struct flow *flow = &stream->flow;
	const uint32_t size = (uint32_t)MIN(flow_unread(flow), transfer->cursor.left);

	if (transfer->flags & MSG_TRUNC)
		transfer->cursor.left -= size;
	else
		for (uint32_t done = 0; done < size;) {
			const uint8_t *bytes;
			const uint32_t together = flow_peek(flow, done, &bytes);
			const uint32_t piece = MIN(together, size - done);

			cursor_scatter(&transfer->cursor, bytes, piece);
			done += piece;
		}
	if (size && !(transfer->flags & MSG_PEEK)) {
		flow_consume(flow, size);
		stream_send_control(stream);
	}
	return size;
}

/* Returns 0 if more data may come. A call that has data leaves an error for the next call. */
static int check_receivable(struct stream *stream, bool has_data)
{
	if (stream->flow.finished || (has_data && stream->sock.error))
		return FINISHED;
	if (stream->sock.error && stream->state != STREAM_LISTENING)
		return rsock_take_error(&stream->sock);
	if (stream->state == STREAM_FAILED || stream_at_eof(stream))
		return FINISHED;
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
	if (flow_unread(&stream->flow) < MAX(wanted, 1))
		stream_progress(stream);
	while (!ret) {
		done = peeking ? flow_unread(&stream->flow) : done + copy_out(stream, transfer);
		if (done && (done >= enough || (peeking && flow_is_full(&stream->flow))))
			break;
		deadline.has_result = done;
		ret = check_receivable(stream, done);
		if (!ret)
			ret = rsock_await(sock, &deadline);
	}
	if (peeking)
		done = sock->closed ? 0 : copy_out(stream, transfer);
	return done || ret >= 0 ? (ssize_t)done : ret;
}

/* The state of one send, or of one riowrite() if `is_iomap` is set. */
struct sending {
	struct stream *stream;
	struct cursor *cursor;
	struct deadline deadline;
	bool is_iomap;
	bool copied; /* some of the data has gone through the send ring */
	uint64_t offset;
	size_t done;
};

/*
 * TCP accepts one write to a peer that has closed, and learns of the close from the answer. A
 * sender that was blocked gets a reset instead, since the peer left data unread.
 */
static int write_to_closed_peer(struct sending *sending)
{
	struct stream *stream = sending->stream;

	stream_reset(stream, EPIPE);
	if (sending->deadline.waited)
		stream->sock.error = ECONNRESET;
	else if (!sending->done)
		sending->done = MIN(sending->cursor->left, stream->sock.sizes.send_buffer);
	return sending->done ? FINISHED : rsock_take_error(&stream->sock);
}

/* Returns 0 if the stream can take more data, now or later. */
static int check_sendable(struct sending *sending)
{
	struct stream *stream = sending->stream;

	if (stream->sock.error && stream->state != STREAM_LISTENING)
		return sending->done ? FINISHED : rsock_take_error(&stream->sock);
	if (stream->state == STREAM_CONNECTING)
		return 0;
	if (stream->state != STREAM_CONNECTED || stream->write_shut || stream->reset)
		return -EPIPE;
	if (!sending->cursor->left)
		return FINISHED;
	return stream->flow.closed ? write_to_closed_peer(sending) : 0;
}

/* Returns -EAGAIN if there is no room, and -ENXIO if nothing is mapped at the offset. */
static int write_piece(struct sending *sending)
{
	struct stream *stream = sending->stream;
	struct remote_sge to = { .length = flow_send_room(&stream->flow) };
	bool signalled;
	uint32_t size;
	bool copied;
	int ret;

	if (stream->state != STREAM_CONNECTED || stream->awaits_first_message)
		return -EAGAIN;
	if (stream->iomaps.unannounced)
		return iomaps_announce(&stream->iomaps, &stream->qp, &stream->flow) ? 0 : -EAGAIN;
	if (sending->is_iomap)
		to = flow_find_region(&stream->flow, sending->offset + sending->done);
	if (sending->is_iomap && !to.length)
		return -ENXIO;

	size = (uint32_t)MIN(sending->cursor->left,
			     MIN(to.length, stream_qp_write_room(&stream->qp)));
	ret = size ? stream_qp_prepare_write(&stream->qp, size) : -EAGAIN;
	if (ret)
		return ret;
	size = MIN(size, stream_qp_write_room(&stream->qp));
	copied = size > stream->qp.sizes.inline_data;
	/* The end of a send may go inline, after pieces that did not. */
	signalled = size == sending->cursor->left && (copied || sending->copied) &&
		    stream_wants_completion(stream, sending->done + size);
	if (sending->is_iomap)
		to.length = size;
	else
		to = flow_make_data(&stream->flow, size);
	stream_qp_write(&stream->qp, sending->cursor, to, !sending->is_iomap, signalled);
	if (copied)
		stream_schedule_shrink(stream);
	sending->copied |= copied;
	sending->done += size;
	sending->deadline.has_result = true;
	stream->unconfirmed = true;
	if (stream->qp.failure || stream->flow.fault)
		stream_progress(stream);
	return 0;
}

static ssize_t send_all(struct sending *sending, int flags)
{
	struct stream *stream = sending->stream;
	int ret = 0;

	if (flags & MSG_OOB)
		return refuse(stream->id, EOPNOTSUPP, "rsockets have no urgent data");
	sending->deadline = rsock_deadline(&stream->sock, flags, stream->sock.options.send_timeout);
	while (!ret) {
		ret = check_sendable(sending);
		if (!ret)
			ret = write_piece(sending);
		if ((ret == -EAGAIN || ret == -ENXIO) && stream_progress(stream))
			ret = 0;
		else if (ret == -EAGAIN)
			ret = rsock_await(&stream->sock, &sending->deadline);
	}
	if (ret == -ENXIO)
		trace_error(stream->id, "the peer has mapped nothing at offset %llu",
			    (unsigned long long)sending->offset + sending->done);
	return sending->done || ret >= 0 || ret == -ENXIO ? (ssize_t)sending->done : ret;
}

ssize_t stream_send(struct rsock *sock, struct transfer *transfer)
{
	struct sending sending = { .stream = stream_of(sock), .cursor = &transfer->cursor };

	return send_all(&sending, transfer->flags);
}

ssize_t stream_write_at(struct stream *stream, struct transfer *transfer, uint64_t offset)
{
	struct sending sending = {
		.stream = stream, .cursor = &transfer->cursor, .is_iomap = true, .offset = offset
	};

	return send_all(&sending, transfer->flags);
}
