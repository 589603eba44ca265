// SPDX-License-Identifier: BSD-2-Clause
/*
 * Room for incoming bytes. The ring starts small, grows while it limits the peer, and shrinks when
 * the stream is idle. What the application leaves in a full ring moves to the overflow queue.
 */
#include "rsocket/stream/stream.h"

#include <sys/param.h>

enum {
	/* A large ring doubles after this many stalls within twice as many fills. */
	STALLS_BEFORE_DOUBLING = 8,
	/*
	 * A wait counts as a stall if it lasts 1 ns for every so many bytes of the ring. That is a
	 * quarter of the time that 100 Gbit/s takes to fill it.
	 */
	RING_BYTES_PER_STALL_NS = 48,
};

/* A ring that the application has sized, or that upstream's library writes to, never shrinks. */
static bool keeps_large_ring(const struct stream *stream)
{
	return stream->qp.sizes.has_own_receive_buffer || !stream->flow.peer.is_extended;
}

static uint32_t largest_ring(const struct stream *stream)
{
	return MAX(stream->qp.sizes.receive_buffer, (uint32_t)stream->qp.large_receive_ring.size);
}

/* The most bytes that the ring and the overflow queue hold together. */
static uint32_t capacity_of(const struct stream *stream)
{
	const struct sizes *sizes = &stream->qp.sizes;

	return sizes->has_own_receive_buffer ? sizes->receive_buffer
					     : 2 * largest_ring(stream) + DEFAULT_BUFFERING;
}

/*
 * One ring is deducted because only a whole ring is offered, and another because the peer may find
 * an offer in its slot before the message that lowers the window.
 */
uint32_t stream_window(const struct stream *stream)
{
	const uint64_t used = stream->flow.offered - stream_read_position(stream) +
			      2 * (uint64_t)largest_ring(stream);

	return used < capacity_of(stream) ? (uint32_t)(capacity_of(stream) - used) : 0;
}

static bool offers_large_ring(const struct stream *stream)
{
	return stream->flow.ring.bytes == stream->qp.large_receive_ring.bytes;
}

void stream_note_ring_read(struct stream *stream)
{
	const struct flow *flow = &stream->flow;

	if ((flow->consumed == flow->buffers[0].end || flow->consumed == flow->buffers[1].end) &&
	    !stream_unread(stream) && offers_large_ring(stream) && !keeps_large_ring(stream))
		stream->stalls.began_at = clock_now_ns();
}

void stream_end_stall(struct stream *stream)
{
	struct ring_stalls *stalls = &stream->stalls;
	struct flow *flow = &stream->flow;
	const uint64_t span =
		2 * STALLS_BEFORE_DOUBLING * (uint64_t)stream->qp.large_receive_ring.size;

	if (flow->received - stalls->counted_from > span)
		*stalls = (struct ring_stalls){ stalls->began_at, flow->received, 0 };
	stalls->count += clock_now_ns() - stalls->began_at >=
			 (int64_t)(stream->qp.large_receive_ring.size / RING_BYTES_PER_STALL_NS);
	stalls->began_at = 0;
	if (stalls->count < STALLS_BEFORE_DOUBLING)
		return;
	*stalls = (struct ring_stalls){ .counted_from = flow->received };
	if (offers_large_ring(stream) && stream_qp_double_receive_ring(&stream->qp))
		flow->ring = stream_qp_receive_ring(&stream->qp, true);
}

static void grow(struct stream *stream)
{
	stream->flow.limits_peer = false;
	if (offers_large_ring(stream))
		return;
	if (stream_qp_grow_receive_ring(&stream->qp))
		stream->flow.ring = stream_qp_receive_ring(&stream->qp, true);
	if (!keeps_large_ring(stream) || !offers_large_ring(stream))
		stream_schedule_idle_check(stream);
}

void stream_start_receive_ring(struct stream *stream)
{
	stream->flow.limits_peer = keeps_large_ring(stream);
}

static bool overflow_has_room(const struct stream *stream)
{
	return (uint64_t)stream_unread(stream) + 2 * (uint64_t)stream->flow.ring.half.length <=
	       capacity_of(stream);
}

bool stream_is_full(const struct stream *stream)
{
	return flow_is_full(&stream->flow) && !overflow_has_room(stream);
}

void stream_empty_ring(struct stream *stream)
{
	struct flow *flow = &stream->flow;
	uint32_t moved = 1;

	while (moved && flow_unread(flow)) {
		const uint8_t *bytes;
		const uint32_t size = flow_peek(flow, 0, &bytes);
		const struct iovec iov = { (void *)(uintptr_t)bytes, size };

		moved = byte_queue_append(&stream->overflow, &(struct cursor){ &iov, 0, size },
					  size);
		flow_consume(flow, moved);
	}
}

void stream_make_room(struct stream *stream)
{
	struct flow *flow = &stream->flow;

	if (flow->finished || stream->disconnected)
		return;
	if (flow->limits_peer)
		grow(stream);
	if (!flow_is_full(flow) || !overflow_has_room(stream))
		return;
	/* An application that is reading frees the ring itself, which saves a copy. */
	if (stream_read_position(stream) == stream->stalled_at)
		stream_empty_ring(stream);
	if (flow_is_full(flow))
		stream_schedule_tick(stream);
}

bool stream_shrink_receive_ring(struct stream *stream)
{
	struct stream_qp *qp = &stream->qp;
	struct flow *flow = &stream->flow;
	const bool is_idle = flow->received - stream->received_at_check < SMALL_RECEIVE_RING;

	stream->received_at_check = flow->received;
	if (!qp->large_receive_ring.bytes)
		return false;
	if (!offers_large_ring(stream))
		return true;
	if (keeps_large_ring(stream) && !flow->finished)
		return false;
	if (is_idle && !flow_unread(flow))
		flow_withdraw_ring(flow, stream_qp_receive_ring(qp, false));
	return true;
}

static void free_if_unused(const struct stream *stream, struct region *ring)
{
	if (ring->bytes && ring->bytes != stream->flow.ring.bytes &&
	    !flow_uses(&stream->flow, ring->bytes, ring->size))
		region_close(ring);
}

void stream_free_unused_rings(struct stream *stream)
{
	free_if_unused(stream, &stream->qp.large_receive_ring);
	free_if_unused(stream, &stream->qp.former_receive_ring);
}
