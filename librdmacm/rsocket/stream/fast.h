/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The usual send and receive of a busy stream. They never sleep, so the socket's lock keeps the
 * socket alive without a reference. They return false or 0, with nothing transferred, if send.c or
 * receive.c must serve the call. stream_plan_fast_paths() has checked all that seldom changes.
 */
#ifndef RSOCKET_STREAM_FAST_H
#define RSOCKET_STREAM_FAST_H

#include <string.h>

#include "common/trace.h"
#include "rsocket/stream/stream.h"

enum {
	FAST_RECEIVE_FLAGS = MSG_DONTWAIT | MSG_WAITALL | MSG_NOSIGNAL
};

/* The less usual cases. The caller of the last three has disabled cancellation. */
bool stream_send_without_waiting(struct stream *stream, const void *bytes, size_t size);
size_t stream_copy_unread(struct stream *stream, void *buffer, size_t size, int flags);
void stream_take_completions(struct stream *stream, struct ibv_wc *completions, int count);
int stream_poll_briefly(struct stream *stream, struct ibv_wc *completions, int flags);
void stream_fail_post(struct stream *stream);

static ALWAYS_INLINE void stream_post_inline(struct stream *stream, const void *bytes,
					     uint32_t size)
{
	struct stream_qp *qp = &stream->qp;
	struct flow *flow = &stream->flow;
	struct ibv_send_wr *refused;
	int state;

	stream->fast.sends--;
	stream->fast.sge = (struct ibv_sge){ (uintptr_t)bytes, size, 0 };
	stream->fast.write.imm_data = htobe32(wire_word(WIRE_DATA, size));
	stream->fast.write.wr.rdma.remote_addr = flow->target.addr;
	flow_advance(flow, size);
	qp->writes++;
	qp->posted.requests++;
	stream->awaited = qp->posted;
	stream->unconfirmed = stream->is_attended = true;
	state = cancel_disable();
	if (unlikely(ibv_post_send(qp->ibv_qp, &stream->fast.write, &refused)))
		stream_fail_post(stream);
	cancel_restore(state);
}

static ALWAYS_INLINE bool stream_try_send(int fd, const void *bytes, size_t size, int flags)
{
	struct stream *stream;
	bool is_sent = true;

	if (unlikely(!bytes || flags & MSG_OOB || trace_enabled(TRACE_DEBUG)))
		return false;
	stream = stream_of(rsock_try_enter(fd));
	if (unlikely(!stream))
		return false;
	if (likely(stream->sock.fast_paths & FAST_SEND && stream->fast.sends &&
		   size - 1 < stream->qp.sizes.inline_data && size < stream->flow.target.length))
		stream_post_inline(stream, bytes, (uint32_t)size);
	else
		is_sent =
			stream->sock.fast_paths && stream_send_without_waiting(stream, bytes, size);
	lock_release_briefly(&stream->sock.lock);
	return is_sent;
}

/* Returns the length of a data message that the call can take whole, with no other effect; or 0. */
static ALWAYS_INLINE uint32_t stream_usual_length(const struct stream *stream,
						  const struct ibv_wc *wc, size_t size, int flags)
{
	const struct flow *flow = &stream->flow;
	uint32_t length;

	if (wc->status || wc->opcode != IBV_WC_RECV_RDMA_WITH_IMM || !stream->fast.receives)
		return 0;
	/* The word of any other message is larger than a buffer. */
	length = be32toh(wc->imm_data);
	if (length >= flow->buffers[0].end - flow->consumed)
		return 0;
	return length == size || (length < size && !(flags & MSG_WAITALL)) ? length : 0;
}

/* Bytes that are read as soon as they are polled change nothing that another thread can see. */
static ALWAYS_INLINE size_t stream_poll_and_copy(struct stream *stream, void *buffer, size_t size,
						 int flags)
{
	struct ibv_wc completions[POLL_BATCH];
	struct flow *flow = &stream->flow;
	const int state = cancel_disable();
	int count = ibv_poll_cq(stream->qp.cq, POLL_BATCH, completions);
	const uint8_t *bytes;
	uint32_t length;

	if (!count)
		count = stream_poll_briefly(stream, completions, flags);
	length = count == 1 ? stream_usual_length(stream, completions, size, flags) : 0;
	if (unlikely(!length)) {
		if (count)
			stream_take_completions(stream, completions, count);
		cancel_restore(state);
		return stream_copy_unread(stream, buffer, size, flags);
	}
	bytes = flow->buffers[0].bytes + (flow->consumed - flow->buffers[0].start);
	stream->fast.receives--;
	flow->taken++;
	flow->received = flow->consumed += length;
	stream->is_attended = true;
	if (++stream->qp.receives_owed >= RECEIVES_PER_POST) {
		stream_qp_replenish(&stream->qp);
		if (unlikely(stream->qp.failure))
			stream_fail_post(stream);
	}
	cancel_restore(state);
	memcpy(buffer, bytes, length);
	return length;
}

static ALWAYS_INLINE size_t stream_try_receive(int fd, void *buffer, size_t size, int flags)
{
	struct stream *stream;
	size_t done = 0;

	if (unlikely(!buffer || (ssize_t)size <= 0 || flags & ~FAST_RECEIVE_FLAGS ||
		     trace_enabled(TRACE_DEBUG)))
		return 0;
	stream = stream_of(rsock_try_enter(fd));
	if (unlikely(!stream))
		return 0;
	if (likely(stream->sock.fast_paths & FAST_RECEIVE))
		done = flow_unread(&stream->flow) < size
			       ? stream_poll_and_copy(stream, buffer, size, flags)
			       : stream_copy_unread(stream, buffer, size, flags);
	lock_release_briefly(&stream->sock.lock);
	return done;
}

#endif
