// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <sys/param.h>

#include "common/cleanup.h"
#include "common/trace.h"

#define LONGEST_WAIT_FOR_ROOM (NS_PER_S / 4)

enum {
	LONGEST_MERGED_SEND = 1024,
	MOST_MERGED = 32 * 1024,
	/*
	 * After so many merges in a burst, a timer replaces the CQ events. Waking the CM thread for
	 * each merge would take all the time that merging saves.
	 */
	MERGES_WITH_EVENTS = 16,
};

/* The state of one send, or of one riowrite() if `is_iomap` is set. */
struct sending {
	struct stream *stream;
	struct cursor *cursor;
	struct deadline deadline;
	struct deadline grace; /* see await_room() */
	bool is_iomap;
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
	return sending->done ? CALL_FINISHED : rsock_take_error(&stream->sock);
}

/* Returns 0 if the stream can take more data, now or later. */
static int check_sendable(struct sending *sending)
{
	struct stream *stream = sending->stream;

	if (stream->sock.error && stream->state != STREAM_LISTENING)
		return sending->done ? CALL_FINISHED : rsock_take_error(&stream->sock);
	if (stream->state == STREAM_CONNECTING)
		return 0;
	if (stream->state != STREAM_CONNECTED || stream->write_shut || stream->reset)
		return -EPIPE;
	if (!sending->cursor->left)
		return CALL_FINISHED;
	return stream->flow.closed ? write_to_closed_peer(sending) : 0;
}

/*
 * Posts one write of the cursor's next bytes, to a mapped region or, if `region` is NULL, to the
 * peer's ring. Returns its size, which is 0 if there is no room. `is_awaited` says that the caller
 * will wait for the last byte's confirmation.
 */
static uint32_t post_piece(struct stream *stream, struct cursor *cursor,
			   const struct remote_sge *region, bool is_awaited)
{
	struct stream_qp *qp = &stream->qp;
	struct flow *flow = &stream->flow;
	uint32_t size = (uint32_t)MIN(cursor->left, region ? region->length : flow_send_room(flow));
	unsigned int flags = 0;
	struct remote_sge to;

	if (stream->awaits_first_message)
		return 0;
	if (stream_qp_grow_send_ring(qp, size))
		stream_schedule_idle_check(stream);
	/* A buffer is half of the peer's ring, and that has grown because it limited this end. */
	if (!region && size > LONGEST_MERGED_SEND &&
	    flow_send_room(flow) > qp->large_send_ring.size / 2)
		stream_qp_double_send_ring(qp);
	size = MIN(size, stream_qp_write_room(qp));
	if (!size)
		return 0;
	if (region) {
		to = (struct remote_sge){ region->addr, region->key, size };
		flags |= POST_SILENT;
		stream->unconfirmed_iomap = true;
		stream->iomaps.bytes_written += size;
	} else {
		to = flow_make_data(flow, size);
		flags |= flow_send_room(flow) ? 0 : POST_SOLICITED;
	}
	if (is_awaited && size == cursor->left && !stream->summary.is_in_send &&
	    !qp->confirms_by_read)
		flags |= POST_SIGNALLED;
	stream_qp_write(qp, cursor, to, flags);
	stream->awaited = qp->posted;
	stream->unconfirmed = true;
	return size;
}

void stream_post_unsent(struct stream *stream)
{
	uint32_t size = 1;

	while (size && stream->unsent.size) {
		const struct iovec iov = byte_queue_front(&stream->unsent);

		size = post_piece(stream, &(struct cursor){ &iov, 0, iov.iov_len }, NULL, false);
		byte_queue_drop(&stream->unsent, size);
	}
	if (stream->unsent.size)
		return;
	stream->is_merging = false;
	stream_note_drained(stream);
}

static void count_done(struct sending *sending, uint32_t size)
{
	sending->done += size;
	sending->deadline.has_result = sending->grace.has_result = true;
	sending->deadline.spin_until = sending->grace.spin_until = 0;
	sending->grace.waited = false;
}

static bool can_write(const struct sending *sending)
{
	const struct stream *stream = sending->stream;

	return stream->state == STREAM_CONNECTED && !stream->unsent.size &&
	       (sending->is_iomap || flow_send_room(&stream->flow)) &&
	       stream_qp_write_room(&stream->qp);
}

/* Returns -EAGAIN if there is no room, and -ENXIO if nothing is mapped at the offset. */
static int write_piece(struct sending *sending)
{
	struct stream *stream = sending->stream;
	struct remote_sge region;
	uint32_t size;

	if (stream->state != STREAM_CONNECTED || stream->awaits_first_message ||
	    stream->unsent.size)
		return -EAGAIN;
	if (stream->iomaps.unannounced)
		return iomaps_announce(&stream->iomaps, &stream->qp, &stream->flow) ? 0 : -EAGAIN;
	if (sending->is_iomap) {
		region = flow_find_region(&stream->flow, sending->offset + sending->done);
		if (!region.length)
			return -ENXIO;
	}
	if (!stream_may_take_data(stream))
		return -EAGAIN;
	if (!sending->done && can_write(sending))
		stream_announce_send(stream, sending->cursor->left);
	size = post_piece(stream, sending->cursor, sending->is_iomap ? &region : NULL,
			  stream_confirms_sends(stream));
	if (!size)
		return -EAGAIN;
	count_done(sending, size);
	if (stream->qp.failure || stream->flow.fault)
		stream_progress(stream);
	return 0;
}

static uint32_t queue_limit(const struct stream *stream)
{
	const struct sizes *sizes = &stream->qp.sizes;

	return sizes->has_own_send_buffer ? sizes->send_buffer : DEFAULT_BUFFERING;
}

/* What the peer's library has promised to take, beyond what is queued. */
static uint32_t room_up_to(const struct stream *stream, uint32_t most)
{
	const uint64_t window = flow_send_window(&stream->flow);

	if (stream->state != STREAM_CONNECTED || stream->iomaps.unannounced || stream->qp.failure ||
	    window <= stream->unsent.size)
		return 0;
	return (uint32_t)MIN(most, window - stream->unsent.size);
}

/* A long burst stops queueing, since that costs it a copy for nothing. */
static uint32_t queue_room(const struct sending *sending)
{
	const struct stream *stream = sending->stream;

	return sending->is_iomap
		       ? 0
		       : room_up_to(stream, queue_limit(stream) - stream->queued_in_burst);
}

/*
 * TCP keeps a send in one piece unless its buffer is full. So the rest of another thread's send,
 * which waits for room, goes into the queue before any byte of this one.
 */
static void queue_partial_send(struct stream *stream)
{
	struct sending *partial = stream->partial_send;
	const uint32_t limit = queue_limit(stream);
	const uint32_t room = room_up_to(stream, limit - MIN(stream->unsent.size, limit));
	const uint32_t size = byte_queue_append(&stream->unsent, partial->cursor,
						(uint32_t)MIN(partial->cursor->left, room));

	if (!size)
		return;
	partial->done += size;
	stream->is_merging = false;
	stream->unconfirmed = true;
	rsock_mark_changed(&stream->sock, 0);
	stream_watch_in_background(stream);
}

/* Returns the number of bytes that it has queued. */
static uint32_t enqueue(struct sending *sending, uint32_t most)
{
	struct stream *stream = sending->stream;
	const uint32_t size = byte_queue_append(&stream->unsent, sending->cursor,
						(uint32_t)MIN(sending->cursor->left, most));

	if (!size)
		return 0;
	stream->unconfirmed = true;
	count_done(sending, size);
	if (stream->unsent.size == size && !stream->merge_check_at)
		stream_watch_in_background(stream);
	return size;
}

/* Returns false if nothing can be queued. */
static bool queue_rest(struct sending *sending)
{
	const uint32_t size =
		stream_may_take_data(sending->stream) ? enqueue(sending, queue_room(sending)) : 0;

	sending->stream->queued_in_burst += size;
	sending->stream->is_merging &= !size;
	return size;
}

bool stream_can_merge(const struct stream *stream, size_t size)
{
	const size_t total = stream->unsent.size + size;

	return size <= LONGEST_MERGED_SEND && total <= MOST_MERGED &&
	       total <= stream->qp.sizes.send_buffer && total <= flow_send_window(&stream->flow);
}

/* Merges short sends while the peer or the device lags, since one write costs less than many. */
static bool merge(struct sending *sending)
{
	struct stream *stream = sending->stream;
	const bool is_first = !stream->unsent.size;
	const bool is_backed_up =
		!flow_has_credit(&stream->flow) || !stream_qp_write_room(&stream->qp);

	if (is_first ? !is_backed_up : !stream->is_merging)
		return false;
	if (sending->done || !queue_room(sending) || !stream_is_in_burst_of_sends(stream) ||
	    !stream_can_merge(stream, sending->cursor->left))
		return false;
	stream->is_merging = true;
	if (is_first && ++stream->merges > MERGES_WITH_EVENTS)
		stream_schedule_merge_check(stream);
	if (enqueue(sending, LONGEST_MERGED_SEND))
		return true;
	stream->is_merging = !is_first;
	return false;
}

static void withdraw_partial_send(struct sending *sending)
{
	if (sending->stream->partial_send == sending)
		sending->stream->partial_send = NULL;
}

static void withdraw_on_cancel(void *argument)
{
	struct sending *sending = argument;

	rsock_lock(&sending->stream->sock);
	withdraw_partial_send(sending);
	rsock_unlock_and_put(&sending->stream->sock);
}

/* As rsock_await(), but other threads can find the rest of a send that has begun. */
static OWNS_CLEANUP int await(struct sending *sending, struct deadline *deadline)
{
	struct stream *stream = sending->stream;
	struct cleanup cleanup;
	int ret;

	if (!sending->done || sending->is_iomap)
		return rsock_await(&stream->sock, deadline);
	stream->partial_send = sending;
	entry_get(&stream->sock.entry);
	cleanup_push(&cleanup, withdraw_on_cancel, sending);
	ret = rsock_await(&stream->sock, deadline);
	cleanup_dismiss(&cleanup);
	entry_put(&stream->sock.entry);
	withdraw_partial_send(sending);
	return ret;
}

static int await_warning(struct sending *sending)
{
	struct stream *stream = sending->stream;
	bool has_waited;

	if (sending->done && !sending->is_iomap)
		stream->partial_send = sending;
	has_waited = stream_warn_peer(stream, sending->deadline.timeout);
	withdraw_partial_send(sending);
	if (!has_waited)
		return await(sending, &sending->deadline);
	return stream->sock.closed ? -EBADF : 0;
}

/*
 * Queued bytes die with the process, so a blocking call first gives the peer's library time to make
 * room. TCP would not have blocked yet, so a signal there still lets the call queue its bytes.
 */
static int await_room(struct sending *sending)
{
	struct stream *stream = sending->stream;
	struct deadline *grace = &sending->grace;
	int ret;

	if (!stream_may_take_data(stream) && (can_write(sending) || queue_room(sending)))
		return await_warning(sending);
	if (merge(sending))
		return 0;
	if ((!stream->unsent.size || stream->is_merging) && grace->timeout && queue_room(sending)) {
		ret = await(sending, grace);
		grace->timeout = ret ? 0 : grace->timeout;
		if (ret == -EINTR)
			queue_rest(sending);
		return ret == -EAGAIN ? 0 : ret;
	}
	return queue_rest(sending) ? 0 : await(sending, &sending->deadline);
}

static ssize_t send_all(struct sending *sending, int flags)
{
	struct stream *stream = sending->stream;
	int ret = 0;

	if (flags & MSG_OOB)
		return refuse(stream->id, EOPNOTSUPP, "rsockets have no urgent data");
	sending->deadline = rsock_deadline(&stream->sock, flags, stream->sock.options.send_timeout);
	stream_begin_send(stream, sending->deadline.timeout);
	sending->grace = sending->deadline;
	sending->grace.timeout = MIN(sending->deadline.timeout, LONGEST_WAIT_FOR_ROOM);
	while (!ret) {
		if (sending->cursor->left && stream_qp_should_poll(&stream->qp))
			stream_progress(stream);
		ret = check_sendable(sending);
		if (!ret && stream->partial_send && stream_may_take_data(stream))
			queue_partial_send(stream);
		if (!ret)
			ret = write_piece(sending);
		if ((ret == -EAGAIN || ret == -ENXIO) && stream_progress(stream))
			ret = 0;
		else if (ret == -EAGAIN)
			ret = await_room(sending);
	}
	stream->is_attended = true;
	if (sending->done || stream->summary.is_in_send)
		stream_confirm_send(stream, sending->done, sending->deadline.timeout);
	/* The peer may read an end of file in place of this data, so it must not count as sent. */
	if (sending->done && stream->has_silent_loss && !sending->is_iomap)
		return stream->sock.error ? rsock_take_error(&stream->sock) : -EPIPE;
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
