// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/fast.h"

#include <sys/param.h>

/* Polling keeps the socket's lock, and under the preload library it defers handlers. */
#define LONGEST_POLLING (50 * NS_PER_US)

enum {
	/* A longer send spends its time on copying. */
	LONGEST_FAST_SEND = 4096,
	/* While sends are being merged, they poll for credits once in this many bytes. */
	BYTES_PER_POLL = 8192,
};

/* One credit and some queue entries stay unused, so that the stream stays writable. */
static uint32_t spare_messages(const struct stream *stream)
{
	const struct flow *flow = &stream->flow;
	const int credits = (uint16_t)(flow->limit - flow->sent) - flow->spared - 1;

	return (uint32_t)MAX(MIN(credits, stream_qp_spare_messages(&stream->qp)), 0);
}

static void plan_sends(struct stream *stream)
{
	struct fast_plan *plan = &stream->fast;

	plan->sends = stream->qp.iwarp ? 0
				       : MIN(spare_messages(stream),
					     stream_qp_requests_before_signal(&stream->qp));
	plan->write.sg_list = &plan->sge;
	plan->write.num_sge = 1;
	plan->write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	plan->write.send_flags = IBV_SEND_INLINE;
	plan->write.wr.rdma.rkey = stream->flow.target.key;
}

/* The count ends before an update is due. */
static void plan_receives(struct stream *stream)
{
	const struct flow *flow = &stream->flow;
	const int credits = (uint16_t)(flow->granted - flow->taken) - flow->own.credits / 2 - 1;

	stream->fast.receives =
		!flow_unread(flow) && stream_is_in_burst_of_receives(stream) &&
				!stream->stalls.began_at &&
				flow->buffers[0].end - flow->consumed <= WIRE_MAX_VALUE
			? (uint32_t)MAX(credits, 0)
			: 0;
}

unsigned int stream_plan_fast_paths(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);
	const struct flow *flow = &stream->flow;
	unsigned int paths = 0;

	if (stream->state != STREAM_CONNECTED || sock->error || stream->disconnected ||
	    stream->qp.failure || stream->awaits_first_message || stream->summary.is_due ||
	    stream->close_due != stream->close_sent || flow->fault || !stream->id)
		return 0;
	if (!flow->finished && !stream->read_shut && !stream->overflow.size &&
	    sock->options.receive_low_water == 1 && !flow_can_offer(flow)) {
		plan_receives(stream);
		paths = FAST_RECEIVE;
	}
	if (stream->write_shut || flow->closed || stream->iomaps.unannounced ||
	    stream->partial_send || !stream_is_in_burst_of_sends(stream))
		return paths;
	if (stream->unsent.size)
		return stream->is_merging ? paths | FAST_MERGE : paths;
	plan_sends(stream);
	return paths | FAST_SEND;
}

void stream_fail_post(struct stream *stream)
{
	stream_qp_fail(&stream->qp, IBV_WC_WR_FLUSH_ERR);
	stream_progress(stream);
	rsock_notify(&stream->sock);
}

static void poll_and_notify(struct stream *stream)
{
	const int state = cancel_disable();

	stream_progress(stream);
	rsock_notify(&stream->sock);
	cancel_restore(state);
}

static bool merge(struct stream *stream, const void *bytes, uint32_t size)
{
	const uint32_t before = stream->unsent.size;

	if (!stream_can_merge(stream, size) ||
	    !byte_queue_append_in_place(&stream->unsent, bytes, size))
		return false;
	if (before / BYTES_PER_POLL != stream->unsent.size / BYTES_PER_POLL)
		poll_and_notify(stream);
	return true;
}

static bool can_post(const struct stream *stream, uint32_t size)
{
	return stream->sock.fast_paths & FAST_SEND && size < stream->flow.target.length &&
	       spare_messages(stream) && stream_qp_has_spare_bytes(&stream->qp, size);
}

static void post(struct stream *stream, const void *bytes, uint32_t size)
{
	const struct iovec iov = { (void *)(uintptr_t)bytes, size };
	const int state = cancel_disable();

	stream_qp_write(&stream->qp, &(struct cursor){ &iov, 0, size },
			flow_make_data(&stream->flow, size), 0);
	stream->awaited = stream->qp.posted;
	stream->unconfirmed = stream->is_attended = true;
	plan_sends(stream);
	if (stream->qp.failure)
		stream_fail_post(stream);
	cancel_restore(state);
}

bool stream_send_without_waiting(struct stream *stream, const void *bytes, size_t size)
{
	if (!size || size > LONGEST_FAST_SEND)
		return false;
	if (stream->sock.fast_paths & FAST_MERGE)
		return merge(stream, bytes, (uint32_t)size);
	if (stream->sock.fast_paths & FAST_SEND && !spare_messages(stream))
		poll_and_notify(stream);
	if (!can_post(stream, (uint32_t)size))
		return false;
	post(stream, bytes, (uint32_t)size);
	return true;
}

int stream_poll_briefly(struct stream *stream, struct ibv_wc *completions, int flags)
{
	struct rsock *sock = &stream->sock;
	int64_t usual, now, until, end;

	if (sock->nonblocking || flags & MSG_DONTWAIT || flow_unread(&stream->flow))
		return 0;
	usual = config_get()->polling_ns;
	now = clock_now_ns();
	until = spin_begin(&sock->spin, usual, now);
	end = MIN(until, now + LONGEST_POLLING);
	for (const int64_t first = MIN(spin_first_poll(&sock->spin), end); now < first;
	     now = clock_now_ns())
		spin_pause();
	while (now < end && !sock->is_wanted && !mutex_is_awaited(&sock->lock.mutex)) {
		const int count = ibv_poll_cq(stream->qp.cq, POLL_BATCH, completions);

		if (count) {
			spin_note_success(&sock->spin, usual, now);
			return count;
		}
		now = clock_now_ns();
		spin_spend(&sock->spin, usual, until, now);
	}
	sock->spin.resumes_until = until;
	return 0;
}

void stream_take_completions(struct stream *stream, struct ibv_wc *completions, int count)
{
	const uint64_t arrived = stream_count_arrivals(stream);

	stream_qp_take_completions(&stream->qp, &stream->flow, completions, count);
	stream_handle_completions(stream, arrived);
	stream_send_control(stream);
	rsock_notify(&stream->sock);
}

size_t stream_copy_unread(struct stream *stream, void *buffer, size_t size, int flags)
{
	struct flow *flow = &stream->flow;
	const size_t length = MIN(size, flow_unread(flow));
	const uint8_t *bytes;
	int state;

	if (!length || !(stream->sock.fast_paths & FAST_RECEIVE) ||
	    length >= flow->buffers[0].end - flow->consumed ||
	    (length < size && flags & MSG_WAITALL))
		return 0;
	flow_peek(flow, 0, &bytes);
	memcpy(buffer, bytes, length);
	flow_consume(flow, (uint32_t)length);
	stream->is_attended = true;
	if (flow_unread(flow))
		return length;
	if (stream_is_in_burst_of_receives(stream) && list_is_empty(&stream->sock.watches)) {
		plan_receives(stream);
		return length;
	}
	state = cancel_disable();
	stream_note_receive(stream);
	stream_send_control(stream);
	rsock_notify(&stream->sock);
	cancel_restore(state);
	return length;
}
