// SPDX-License-Identifier: BSD-2-Clause
#include <sys/param.h>

#include "common/clock.h"
#include "rsocket/stream/qp.h"

enum {
	BATCH = 16,
	POLL_TRIES = 100,
	/* Longer writes would delay the peer's reading for no gain. */
	MAX_WRITE = 64 * 1024,
	/* The send ring counts as full with less room than this. */
	MIN_ROOM = 2048,
};

static void fail(struct stream_qp *qp, enum ibv_wc_status status)
{
	if (!qp->failure)
		qp->failure = status;
}

void stream_qp_replenish(struct stream_qp *qp)
{
	struct ibv_recv_wr requests[BATCH];
	struct ibv_sge words[BATCH];
	struct ibv_recv_wr *refused;

	while (qp->receives_owed && !qp->failure) {
		const uint32_t count = MIN(qp->receives_owed, BATCH);

		for (uint32_t i = 0; i < count; i++) {
			requests[i] = (struct ibv_recv_wr){
				.wr_id = qp->next_receive,
				.next = i + 1 < count ? &requests[i + 1] : NULL,
				.sg_list = &words[i],
				.num_sge = qp->iwarp,
			};
			if (qp->iwarp)
				words[i] = region_sge(&qp->receive_words,
						      qp->next_receive * sizeof(uint32_t),
						      sizeof(uint32_t));
			if (++qp->next_receive == stream_qp_receive_entries(qp))
				qp->next_receive = 0;
		}
		qp->receives_owed -= count;
		if (ibv_post_recv(qp->ibv_qp, requests, &refused))
			fail(qp, IBV_WC_WR_FLUSH_ERR);
	}
}

static void take_message(struct stream_qp *qp, struct flow *flow, const struct ibv_wc *wc)
{
	const uint32_t *words = (const void *)qp->receive_words.bytes;

	qp->has_received = true;
	qp->receives_owed++;
	if (qp->iwarp && wc->byte_len == sizeof(uint32_t))
		flow_receive(flow, words[wc->wr_id]);
	else if (!qp->iwarp && wc->wc_flags & IBV_WC_WITH_IMM)
		flow_receive(flow, be32toh(wc->imm_data));
	else
		flow->fault = "it sent something that is not a message";
}

static void take_completion(struct stream_qp *qp, struct flow *flow, const struct ibv_wc *wc)
{
	if (wc->status)
		fail(qp, wc->status);
	else if (wc->opcode & IBV_WC_RECV)
		take_message(qp, flow, wc);
	else
		qp->completed = (struct qp_mark){ (uint32_t)wc->wr_id, wc->wr_id >> 32 };
}

/* Providers that poll through the kernel allocate. A brief ENOMEM should not end a stream. */
static int poll_with_retry(struct ibv_cq *cq, struct ibv_wc completions[BATCH])
{
	const struct timespec pause = clock_timespec(NS_PER_MS);
	int count = ibv_poll_cq(cq, BATCH, completions);

	for (int tries = 0; count < 0 && errno == ENOMEM && tries < POLL_TRIES; tries++) {
		nanosleep(&pause, NULL);
		count = ibv_poll_cq(cq, BATCH, completions);
	}
	return count;
}

bool stream_qp_poll(struct stream_qp *qp, struct flow *flow)
{
	struct ibv_wc completions[BATCH];
	bool found = false;
	int count;

	/* The loop ends however fast the peer is, since no receive is posted meanwhile. */
	do {
		count = poll_with_retry(qp->cq, completions);
		found |= count > 0 || (count < 0 && !qp->failure);
		if (count < 0)
			fail(qp, IBV_WC_FATAL_ERR);
		for (int i = 0; i < count; i++)
			take_completion(qp, flow, &completions[i]);
	} while (count == BATCH);
	if (qp->receives_owed >= SPARE_RECEIVES / 2)
		stream_qp_replenish(qp);
	return found;
}

static bool has_room(const struct stream_qp *qp, uint32_t entries)
{
	const uint32_t per_message = qp->iwarp ? 2 : 1;

	return !qp->failure &&
	       qp->posted.requests - qp->completed.requests + per_message <= entries;
}

bool stream_qp_has_control_room(const struct stream_qp *qp)
{
	return has_room(qp, stream_qp_send_entries(qp));
}

static uint32_t send_ring_size(const struct stream_qp *qp)
{
	return qp->send_ring.bytes && !qp->shrunk ? (uint32_t)qp->send_ring.size
						  : qp->sizes.send_buffer;
}

uint32_t stream_qp_write_room(const struct stream_qp *qp)
{
	const uint32_t size = send_ring_size(qp);
	const uint32_t used = qp->posted.bytes - qp->completed.bytes;

	if (!has_room(qp, qp->sizes.send_queue) || used > size - MIN_ROOM)
		return 0;
	return MIN(MIN(size - used, size - qp->next_byte), MAX_WRITE);
}

/* A failure leaves the old ring in place. */
static int replace_send_ring(struct stream_qp *qp, uint32_t size)
{
	struct region fresh;
	int ret;

	if (qp->send_ring.size == size)
		return 0;
	ret = region_open(&fresh, qp->pd, size, 0);
	if (ret)
		return ret;
	region_close(&qp->send_ring);
	qp->send_ring = fresh;
	return 0;
}

int stream_qp_prepare_write(struct stream_qp *qp, uint32_t size)
{
	int ret;

	if (size <= qp->sizes.inline_data || (qp->send_ring.bytes && !qp->shrunk))
		return 0;
	qp->shrunk = false;
	ret = replace_send_ring(qp, qp->sizes.send_buffer);
	return qp->send_ring.bytes ? 0 : ret;
}

void stream_qp_shrink(struct stream_qp *qp)
{
	if (qp->completed.bytes != qp->posted.bytes || replace_send_ring(qp, MIN_BUFFER))
		return;
	qp->shrunk = true;
	qp->next_byte = 0;
}

/*
 * A send completion would wake a thread that is waiting for the peer's answer. So sends are
 * signalled only as often as it takes to free the queue and the send ring before they fill.
 */
static bool needs_signal(const struct stream_qp *qp)
{
	return qp->posted.requests - qp->signalled.requests >= qp->sizes.send_queue / 2 ||
	       qp->posted.bytes - qp->signalled.bytes >= send_ring_size(qp) / 2;
}

/* Points the request at a few bytes that need not outlast the call. */
static void attach_short_payload(struct stream_qp *qp, struct ibv_send_wr *request,
				 struct ibv_sge *sge, const void *bytes, uint32_t size)
{
	const size_t offset = (size_t)qp->next_bounce * MAX_CONTROL_SIZE;

	request->sg_list = sge;
	request->num_sge = size > 0;
	if (size <= qp->sizes.inline_data) {
		*sge = (struct ibv_sge){ (uintptr_t)bytes, size, 0 };
		request->send_flags = size ? IBV_SEND_INLINE : 0;
		return;
	}
	memcpy(qp->bounce.bytes + offset, bytes, size);
	*sge = region_sge(&qp->bounce, offset, size);
	qp->next_bounce = (qp->next_bounce + 1) % stream_qp_send_entries(qp);
}

/* iWARP has no immediate data, so there the message word follows in a send, in host byte order. */
static void post(struct stream_qp *qp, struct ibv_send_wr *write, const uint32_t *word,
		 bool signalled)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };
	struct ibv_send_wr *first = write;
	struct ibv_send_wr *last = write;
	struct ibv_send_wr *refused;
	struct ibv_sge sge;

	if (word && qp->iwarp) {
		attach_short_payload(qp, &send, &sge, word, sizeof(*word));
		write->next = last = &send;
		if (!write->num_sge)
			first = &send;
	} else if (word) {
		write->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		write->imm_data = htobe32(*word);
	}

	qp->posted.requests += first == last ? 1 : 2;
	if (signalled || needs_signal(qp)) {
		qp->signalled = qp->posted;
		last->send_flags |= IBV_SEND_SIGNALED;
		last->wr_id = (uint64_t)qp->posted.bytes << 32 | qp->posted.requests;
	}
	if (ibv_post_send(qp->ibv_qp, first, &refused))
		fail(qp, IBV_WC_WR_FLUSH_ERR);
	write->next = NULL;
}

static struct ibv_send_wr write_to(uint64_t addr, uint32_t key)
{
	return (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE, .wr.rdma = { addr, key } };
}

/* Skips a short tail of the ring: writes that fit there would go inline, and never get past it. */
static void advance_send_ring(struct stream_qp *qp, uint32_t size)
{
	const uint32_t to_end = send_ring_size(qp) - qp->next_byte;
	const bool wraps = to_end - size < MIN_ROOM;

	qp->posted.bytes += wraps ? to_end : size;
	qp->next_byte = wraps ? 0 : qp->next_byte + size;
}

void stream_qp_write(struct stream_qp *qp, struct cursor *cursor, struct remote_sge to,
		     bool announced, bool signalled)
{
	const uint32_t word = wire_word(WIRE_DATA, to.length);
	struct ibv_send_wr write = write_to(to.addr, to.key);
	uint8_t gathered[MAX_INLINE];
	struct ibv_sge sge;

	if (to.length <= qp->sizes.inline_data) {
		cursor_gather(cursor, gathered, to.length);
		attach_short_payload(qp, &write, &sge, gathered, to.length);
	} else {
		cursor_gather(cursor, qp->send_ring.bytes + qp->next_byte, to.length);
		sge = region_sge(&qp->send_ring, qp->next_byte, to.length);
		write.sg_list = &sge;
		write.num_sge = 1;
		advance_send_ring(qp, to.length);
	}
	post(qp, &write, announced ? &word : NULL, signalled);
}

void stream_qp_send_control(struct stream_qp *qp, const struct control_message *message,
			    bool signalled)
{
	struct ibv_send_wr write = write_to(message->addr, message->key);
	struct ibv_sge sge;

	attach_short_payload(qp, &write, &sge, &message->payload, message->size);
	post(qp, &write, &message->word, signalled);
}

void stream_qp_probe(struct stream_qp *qp)
{
	struct ibv_send_wr write = write_to(0, 0);

	/* A full queue needs no probe, since it has a signalled request in it. */
	if (stream_qp_has_control_room(qp))
		post(qp, &write, NULL, true);
}

static bool has_reached(struct qp_mark count, struct qp_mark mark)
{
	return (int32_t)(count.requests - mark.requests) >= 0;
}

bool stream_qp_confirm(struct stream_qp *qp, struct qp_mark mark)
{
	if (!has_reached(qp->signalled, mark))
		stream_qp_probe(qp);
	return has_reached(qp->completed, mark);
}
