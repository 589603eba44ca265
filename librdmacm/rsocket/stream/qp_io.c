// SPDX-License-Identifier: BSD-2-Clause
#include <assert.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/verbs.h"
#include "rsocket/stream/qp.h"

enum {
	POLL_TRIES = 100,
	/* Longer writes would delay the peer's reading for no gain. */
	MAX_WRITE = 64 * 1024,
	/* So much of the send ring is always used, so that one write overlaps the next copy. */
	LEAST_REWIND = 2 * MAX_WRITE,
	/* The send ring counts as full with less room than this. */
	MIN_ROOM = 2048,

	/*
	 * Soft-iWARP lends TCP the pages of an unsignalled write from this size up, and a later
	 * completion does not mean that TCP has finished with them.
	 */
	SHORTEST_ZERO_COPY = 4096,
	/* Steady traffic in the small ring would need a completion for every few sends. */
	MOST_IN_SMALL_RING = 4 * SMALL_SEND_RING,
};

/*
 * A receive for immediate data needs no buffer, so one chain serves every QP. `sg_list` must be
 * NULL: irdma reads the first SGE of any list, whatever num_sge says.
 */
static struct ibv_recv_wr empty_receives[RECEIVES_PER_POST] = {
	{ .next = &empty_receives[1] }, { .next = &empty_receives[2] },
	{ .next = &empty_receives[3] }, { .next = &empty_receives[4] },
	{ .next = &empty_receives[5] }, { .next = &empty_receives[6] },
	{ .next = &empty_receives[7] }, { .next = NULL },
};

static_assert(RECEIVES_PER_POST == 8, "the length of the chain");

__attribute__((noinline)) static int post_receives_for_words(struct stream_qp *qp, uint32_t count)
{
	struct ibv_recv_wr requests[RECEIVES_PER_POST];
	struct ibv_sge words[RECEIVES_PER_POST];
	struct ibv_recv_wr *refused;

	for (uint32_t i = 0; i < count; i++) {
		words[i] = region_sge(&qp->receive_words, qp->next_receive * sizeof(uint32_t),
				      sizeof(uint32_t));
		requests[i] = (struct ibv_recv_wr){ .wr_id = qp->next_receive,
						    .next = i + 1 < count ? &requests[i + 1] : NULL,
						    .sg_list = &words[i],
						    .num_sge = 1 };
		if (++qp->next_receive == stream_qp_receive_entries(qp))
			qp->next_receive = 0;
	}
	return ibv_post_recv(qp->ibv_qp, requests, &refused);
}

void stream_qp_replenish(struct stream_qp *qp)
{
	while (qp->receives_owed && !qp->failure) {
		const uint32_t count = MIN(qp->receives_owed, RECEIVES_PER_POST);
		struct ibv_recv_wr *refused;

		qp->receives_owed -= count;
		if (qp->iwarp ? post_receives_for_words(qp, count)
			      : ibv_post_recv(qp->ibv_qp,
					      &empty_receives[RECEIVES_PER_POST - count], &refused))
			stream_qp_fail(qp, IBV_WC_WR_FLUSH_ERR);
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

/* Distances back from the last request stay right when the counts wrap. */
static bool has_reached(const struct stream_qp *qp, struct qp_mark count, struct qp_mark mark)
{
	return qp->posted.requests - count.requests <= qp->posted.requests - mark.requests;
}

/* Soft-iWARP completes a read when its response comes, which can be after later requests. */
static void take_send_completion(struct stream_qp *qp, const struct ibv_wc *wc)
{
	const struct qp_mark mark = { (uint32_t)wc->wr_id, wc->wr_id >> 32 };

	if (wc->opcode == IBV_WC_RDMA_READ)
		qp->read_completed = mark;
	if (has_reached(qp, mark, qp->completed))
		qp->completed = mark;
	if (qp->former_send_ring.bytes &&
	    has_reached(qp, qp->completed, qp->last_in_former_send_ring))
		region_close(&qp->former_send_ring);
}

static void take_completion(struct stream_qp *qp, struct flow *flow, const struct ibv_wc *wc)
{
	if (wc->status && wc->wr_id == WAKER_WR_ID)
		return;
	if (wc->status)
		stream_qp_fail(qp, wc->status);
	else if (wc->opcode & IBV_WC_RECV)
		take_message(qp, flow, wc);
	else
		take_send_completion(qp, wc);
}

/* Providers that poll through the kernel allocate. A brief ENOMEM should not end a stream. */
__attribute__((cold)) static int poll_again(struct stream_qp *qp,
					    struct ibv_wc completions[POLL_BATCH], int count)
{
	const struct timespec pause = clock_timespec(NS_PER_MS);

	count = verbs_poll_error(count);
	for (int tries = 0; count == -ENOMEM && tries < POLL_TRIES; tries++) {
		nanosleep(&pause, NULL);
		count = verbs_poll(qp->cq, POLL_BATCH, completions);
	}
	if (count < 0)
		stream_qp_fail(qp, IBV_WC_FATAL_ERR);
	return count;
}

bool stream_qp_take_completions(struct stream_qp *qp, struct flow *flow, struct ibv_wc *completions,
				int count)
{
	bool found = false;

	/* The loop ends however fast the peer is, since no receive is posted meanwhile. */
	for (;; count = ibv_poll_cq(qp->cq, POLL_BATCH, completions)) {
		found |= count > 0 || (count < 0 && !qp->failure);
		if (count < 0)
			count = poll_again(qp, completions, count);
		for (int i = 0; i < count; i++)
			take_completion(qp, flow, &completions[i]);
		if (count < POLL_BATCH)
			break;
	}
	if (qp->receives_owed >= RECEIVES_PER_POST)
		stream_qp_replenish(qp);
	return found;
}

bool stream_qp_poll(struct stream_qp *qp, struct flow *flow)
{
	struct ibv_wc completions[POLL_BATCH];
	const int count = ibv_poll_cq(qp->cq, POLL_BATCH, completions);

	return count && stream_qp_take_completions(qp, flow, completions, count);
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

static const struct region *send_ring(const struct stream_qp *qp)
{
	return qp->large_send_ring.bytes ? &qp->large_send_ring : &qp->small_send_ring;
}

static uint32_t send_ring_size(const struct stream_qp *qp)
{
	return (uint32_t)send_ring(qp)->size;
}

uint32_t stream_qp_write_room(const struct stream_qp *qp)
{
	const uint32_t size = send_ring_size(qp);
	const uint32_t used = qp->posted.bytes - qp->completed.bytes;

	if (!has_room(qp, qp->sizes.send_queue) || used > size - MIN_ROOM)
		return 0;
	return MIN(MIN(size - used, size - qp->next_byte), MAX_WRITE);
}

bool stream_qp_should_poll(const struct stream_qp *qp)
{
	return qp->next_byte >= LEAST_REWIND && qp->signalled.bytes != qp->completed.bytes;
}

int stream_qp_spare_messages(const struct stream_qp *qp)
{
	const int entries =
		(int)(qp->sizes.send_queue - (qp->posted.requests - qp->completed.requests));

	return (qp->iwarp ? entries / 2 : entries) - 1;
}

bool stream_qp_has_spare_bytes(const struct stream_qp *qp, uint32_t size)
{
	return size <= qp->sizes.inline_data ||
	       (qp->large_send_ring.bytes && stream_qp_write_room(qp) >= size + 2 * MIN_ROOM);
}

bool stream_qp_grow_send_ring(struct stream_qp *qp, uint32_t size)
{
	if (size <= qp->sizes.inline_data || qp->large_send_ring.bytes || qp->growth_was_denied ||
	    qp->sizes.send_buffer == SMALL_SEND_RING)
		return false;
	if (size <= SMALL_SEND_RING && qp->posted.bytes - qp->sent_at_check < MOST_IN_SMALL_RING)
		return false;
	if (region_open_optional(&qp->large_send_ring, qp->pd, qp->sizes.send_buffer,
				 SMALL_SEND_RING, 0))
		qp->next_byte = 0;
	else
		qp->growth_was_denied = true;
	return true;
}

bool stream_qp_shrink_send_ring(struct stream_qp *qp)
{
	const bool is_idle = qp->posted.bytes - qp->sent_at_check < SMALL_SEND_RING;

	qp->sent_at_check = qp->posted.bytes;
	if (!qp->large_send_ring.bytes || !is_idle)
		return qp->large_send_ring.bytes;
	if (qp->completed.bytes != qp->posted.bytes) {
		stream_qp_confirm(qp, qp->posted);
		return true;
	}
	region_close(&qp->large_send_ring);
	qp->next_byte = 0;
	return false;
}

/*
 * A send completion would wake a thread that is waiting for the peer's answer. So sends are
 * signalled only as often as it takes to free the queue and the send ring before they fill. A grown
 * ring is freed as often as an ordinary one, for can_rewind().
 */
static bool needs_signal(const struct stream_qp *qp)
{
	return qp->posted.requests - qp->signalled.requests >= qp->sizes.send_queue / 2 ||
	       qp->posted.bytes - qp->signalled.bytes >= MIN(send_ring_size(qp) / 2, MAX_WRITE);
}

uint32_t stream_qp_requests_before_signal(const struct stream_qp *qp)
{
	const uint32_t next = qp->posted.requests + 1 - qp->signalled.requests;

	return qp->sizes.send_queue / 2 - MIN(next, qp->sizes.send_queue / 2);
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

static void signal_request(struct stream_qp *qp, struct ibv_send_wr *request)
{
	qp->signalled = qp->posted;
	request->send_flags |= IBV_SEND_SIGNALED;
	request->wr_id = (uint64_t)qp->posted.bytes << 32 | qp->posted.requests;
}

/* iWARP has no immediate data, so there the message word follows in a send, in host byte order. */
static void post(struct stream_qp *qp, struct ibv_send_wr *write, const uint32_t *word,
		 unsigned int flags)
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

	qp->posted.requests++;
	if (qp->iwarp && write->num_sge && write->sg_list->length >= SHORTEST_ZERO_COPY)
		signal_request(qp, write);
	qp->posted.requests += first != last;
	if (word && flags & POST_SOLICITED)
		last->send_flags |= IBV_SEND_SOLICITED;
	if (flags & POST_SIGNALLED || needs_signal(qp))
		signal_request(qp, last);
	if (ibv_post_send(qp->ibv_qp, first, &refused))
		stream_qp_fail(qp, IBV_WC_WR_FLUSH_ERR);
	write->next = NULL;
}

static struct ibv_send_wr write_to(uint64_t addr, uint32_t key)
{
	return (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE, .wr.rdma = { addr, key } };
}

/* No key should be checked in a write of no bytes, but some adapters treat key 0 specially. */
static struct ibv_send_wr empty_write(const struct stream_qp *qp)
{
	return write_to(qp->peer_table.addr, qp->peer_table.key);
}

/*
 * Cycling through all of a grown ring would evict it from the processor's cache, and halve the
 * speed of copying. So writes return to its start once that has room for all that is in flight.
 */
static bool can_rewind(const struct stream_qp *qp, uint32_t size)
{
	const uint32_t in_flight = qp->posted.bytes - qp->completed.bytes + size;

	return qp->next_byte + size >= in_flight + MAX(in_flight, LEAST_REWIND);
}

/* Skips a short tail of the ring: writes that fit there would go inline, and never get past it. */
static void advance_send_ring(struct stream_qp *qp, uint32_t size)
{
	const uint32_t to_end = send_ring_size(qp) - qp->next_byte;
	const bool wraps = to_end - size < MIN_ROOM || can_rewind(qp, size);

	qp->posted.bytes += wraps ? to_end : size;
	qp->next_byte = wraps ? 0 : qp->next_byte + size;
}

void stream_qp_write(struct stream_qp *qp, struct cursor *cursor, struct remote_sge to,
		     unsigned int flags)
{
	const uint32_t word = wire_word(WIRE_DATA, to.length);
	struct ibv_send_wr write = write_to(to.addr, to.key);
	uint8_t gathered[MAX_INLINE];
	struct ibv_sge sge;

	if (to.length <= qp->sizes.inline_data) {
		cursor_gather(cursor, gathered, to.length);
		attach_short_payload(qp, &write, &sge, gathered, to.length);
	} else {
		cursor_gather(cursor, send_ring(qp)->bytes + qp->next_byte, to.length);
		sge = region_sge(send_ring(qp), qp->next_byte, to.length);
		write.sg_list = &sge;
		write.num_sge = 1;
		advance_send_ring(qp, to.length);
	}
	qp->writes++;
	post(qp, &write, flags & POST_SILENT ? NULL : &word, flags);
}

void stream_qp_send_control(struct stream_qp *qp, const struct control_message *message,
			    unsigned int flags)
{
	struct ibv_send_wr write =
		message->size ? write_to(message->addr, message->key) : empty_write(qp);
	struct ibv_sge sge;

	attach_short_payload(qp, &write, &sge, &message->payload, message->size);
	post(qp, &write, message->is_silent ? NULL : &message->word,
	     flags | (message->is_urgent ? POST_SOLICITED : 0));
}

void stream_qp_probe(struct stream_qp *qp)
{
	struct ibv_send_wr write = empty_write(qp);

	/* A full queue needs no probe, since it has a signalled request in it. */
	if (stream_qp_has_control_room(qp))
		post(qp, &write, NULL, POST_SIGNALLED);
}

/* Reads one byte into padding, because Soft-iWARP fails an empty read if it has to queue it. */
static void post_read(struct stream_qp *qp)
{
	struct ibv_sge padding =
		region_sge(&qp->tables, offsetof(struct wire_summary, reserved), 1);
	struct ibv_send_wr read = { .opcode = IBV_WR_RDMA_READ,
				    .sg_list = &padding,
				    .num_sge = 1,
				    .wr.rdma = { qp->peer_table.addr, qp->peer_table.key } };

	/* A second read would stop the send queue until the first is complete. */
	if (qp->read_completed.requests != qp->read_posted.requests ||
	    !stream_qp_has_control_room(qp))
		return;
	post(qp, &read, NULL, POST_SIGNALLED);
	qp->read_posted = qp->posted;
}

bool stream_qp_is_confirmed(const struct stream_qp *qp, struct qp_mark mark)
{
	return has_reached(qp, qp->confirms_by_read ? qp->read_completed : qp->completed, mark);
}

bool stream_qp_confirm(struct stream_qp *qp, struct qp_mark mark)
{
	if (qp->confirms_by_read && !has_reached(qp, qp->read_posted, mark))
		post_read(qp);
	else if (!has_reached(qp, qp->signalled, mark))
		stream_qp_probe(qp);
	return stream_qp_is_confirmed(qp, mark);
}
