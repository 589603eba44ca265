// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/rings.h"

#include <sys/param.h>

#include "common/macros.h"
#include "common/verbs.h"

static void fail(struct rings *rings, const char *fault)
{
	if (!rings->fault)
		rings->fault = fault;
}

static struct ibv_sge sge_of(const struct rings *rings, const void *bytes, uint32_t size)
{
	return (struct ibv_sge){ (uintptr_t)bytes, size, rings->local_mr->lkey };
}

void rings_post_receive(struct rings *rings, uint32_t slot)
{
	struct ibv_sge sge =
		sge_of(rings, &rings->received_messages[slot], sizeof(struct move_message));
	struct ibv_recv_wr request = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	if (ibv_post_recv(rings->qp, &request, &refused))
		fail(rings, "the QP refuses receives");
}

static void take_data(struct rings *rings, uint64_t size)
{
	if (size > rings->size - rings_unread(rings))
		fail(rings, "the peer has overrun the ring");
	else
		rings->received += size;
}

/* Returns false if the peer acknowledges what was never sent. */
static bool take_counts(struct rings *rings, const struct move_message *message)
{
	const uint32_t taken = be32toh(message->taken);
	const uint64_t offset = be64toh(message->offset);

	if (taken - rings->messages_acked > rings->messages_sent - rings->messages_acked)
		return false;
	rings->messages_acked = taken;
	if (message->type != MOVE_ACK && message->type != MOVE_STOP)
		return true;
	if (offset > rings->posted)
		return false;
	/* During the return, `acked` also counts what TCP has taken. */
	rings->acked = MAX(rings->acked, offset);
	return true;
}

static void take_receive(struct rings *rings, const struct ibv_wc *wc, message_handler *handler,
			 void *context)
{
	const struct move_message message = rings->received_messages[wc->wr_id];

	rings_post_receive(rings, (uint32_t)wc->wr_id);
	rings->messages_taken++;
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		take_data(rings, be32toh(wc->imm_data));
	else if (wc->byte_len != sizeof(message) || !take_counts(rings, &message))
		fail(rings, "the peer has broken the protocol");
	else if (message.type == MOVE_DATA)
		take_data(rings, be64toh(message.offset));
	else
		handler(context, &message);
}

static void take_completion(struct rings *rings, const struct ibv_wc *wc, message_handler *handler,
			    void *context)
{
	if (wc->status == IBV_WC_RETRY_EXC_ERR)
		fail(rings, "the peer does not answer by RDMA; the link is lost, or it is stopped");
	else if (wc->status)
		fail(rings, "the RDMA connection has failed");
	else if (wc->opcode & IBV_WC_RECV)
		take_receive(rings, wc, handler, context);
	else
		rings->requests_completed = (uint32_t)wc->wr_id;
}

void rings_take_completions(struct rings *rings, struct ibv_wc *completions, int count,
			    message_handler *handler, void *context)
{
	/* The loop is bounded: a peer that respects its credits cannot cause more completions. */
	for (int left = SEND_QUEUE + MOVE_CREDITS;; left -= POLL_BATCH) {
		for (int i = 0; i < count; i++)
			take_completion(rings, &completions[i], handler, context);
		if (count < POLL_BATCH || left <= 0)
			break;
		count = ibv_poll_cq(rings->cq, POLL_BATCH, completions);
	}
	count = count < 0 ? verbs_poll_error(count) : 0;
	/* A provider that polls through the kernel may lack memory for a moment. */
	if (count && count != -ENOMEM && count != -EACCES)
		fail(rings, "the CQ has failed");
	rings->was_refused |= count == -EACCES;
}

bool rings_arm(struct rings *rings, enum arming arming)
{
	int ret;

	if (rings->arming >= arming || rings->fault)
		return false;
	ret = verbs_error(ibv_req_notify_cq(rings->cq, arming == ARMED_SOLICITED));
	if (!ret)
		rings->arming = arming;
	else if (ret == -EACCES)
		rings->was_refused = true;
	else
		fail(rings, "the CQ has failed");
	return !ret;
}

static ALWAYS_INLINE void post(struct rings *rings, struct ibv_send_wr *request, struct ibv_sge sge)
{
	struct ibv_send_wr *refused;
	int ret;

	request->sg_list = &sge;
	request->num_sge = sge.length > 0;
	request->wr_id = ++rings->requests_posted;
	if (sge.length && sge.length <= rings->inline_size)
		request->send_flags |= IBV_SEND_INLINE;
	if (rings->requests_posted - rings->requests_signalled >= INTERVAL)
		request->send_flags |= IBV_SEND_SIGNALED;
	if (request->send_flags & IBV_SEND_SIGNALED)
		rings->requests_signalled = rings->requests_posted;
	ret = ibv_post_send(rings->qp, request, &refused);
	ret = unlikely(ret) ? verbs_outcome(ret, 0) : 0;
	request->sg_list = NULL;
	/* After EACCES a software device has queued the request, and refused only the doorbell. */
	if (ret == -EACCES)
		rings->was_refused = true;
	else if (ret)
		fail(rings, "the QP refuses sends");
}

/* Unless its program waits, the peer's background thread wakes only for a solicited message. */
static unsigned int count_message(struct rings *rings)
{
	return ++rings->messages_sent % INTERVAL ? 0 : IBV_SEND_SOLICITED;
}

static void post_message(struct rings *rings, struct move_message message, unsigned int flags)
{
	struct move_message *slot = &rings->sent_messages[rings->next_slot];
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND,
				       .send_flags = flags | count_message(rings) };

	rings->next_slot = (rings->next_slot + 1) % SEND_QUEUE;
	rings->messages_reported = rings->messages_taken;
	*slot = message;
	slot->taken = htobe32(rings->messages_taken);
	post(rings, &request, sge_of(rings, slot, sizeof(*slot)));
}

void rings_send_message(struct rings *rings, struct move_message message)
{
	if (!rings_can_send(rings, 0)) {
		fail(rings, "the peer takes no messages in");
		return;
	}
	post_message(rings, message, IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
	rings->requests_awaited = rings->requests_posted;
}

void rings_send_ack(struct rings *rings, bool now)
{
	const struct move_message ack = { .type = MOVE_ACK, .offset = htobe64(rings->consumed) };

	if (!now && !rings_ack_is_due(rings))
		return;
	if (!rings_can_send(rings, RESERVED_FOR_MESSAGES))
		return;
	rings->reported = rings->consumed;
	post_message(rings, ack, 0);
}

void rings_probe(struct rings *rings)
{
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE,
				     .send_flags = IBV_SEND_SIGNALED,
				     .wr.rdma = { rings->peer_addr, rings->peer_key } };

	/* A signalled request that is still pending detects a lost link just as well. */
	if (!rings->fault && rings->requests_completed == rings->requests_signalled)
		post(rings, &write, sge_of(rings, rings->send_ring, 0));
}

static ALWAYS_INLINE void post_data(struct rings *rings, uint32_t start, uint32_t size)
{
	struct ibv_send_wr write; /* Providers read only the fields of its opcode. */

	write.next = NULL;
	write.opcode = IBV_WR_RDMA_WRITE;
	write.send_flags = 0;
	write.imm_data = 0;
	write.wr.rdma.remote_addr = rings->peer_addr + start;
	write.wr.rdma.rkey = rings->peer_key;
	if (!rings->is_iwarp) {
		write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		write.imm_data = htobe32(size);
		write.send_flags = count_message(rings);
	}
	post(rings, &write, sge_of(rings, rings->send_ring + start, size));
	if (rings->is_iwarp)
		post_message(rings,
			     (struct move_message){ .type = MOVE_DATA, .offset = htobe64(size) },
			     0);
}

/* Returns how many bytes from `offset` on are contiguous in a ring, up to `most`. */
static uint32_t together(const struct rings *rings, uint64_t offset, uint64_t most)
{
	return (uint32_t)MIN(most, rings->size - rings_index(rings, offset));
}

/* Data is posted in pieces, so that the peer can read one while the next is in flight. */
void rings_send_data(struct rings *rings)
{
	while (rings->posted < rings->written && rings_can_send(rings, RESERVED_FOR_ACKS)) {
		const uint32_t size = together(
			rings, rings->posted, MIN(rings->written - rings->posted, rings->size / 2));

		post_data(rings, rings_index(rings, rings->posted), size);
		rings->posted += size;
	}
}

uint32_t rings_write(struct rings *rings, struct cursor *cursor)
{
	const uint32_t size = (uint32_t)MIN(cursor->left, rings_room(rings));
	const uint32_t first = together(rings, rings->written, size);

	cursor_gather(cursor, rings->send_ring + rings_index(rings, rings->written), first);
	cursor_gather(cursor, rings->send_ring, size - first);
	rings->written += size;
	return size;
}

bool rings_write_at_once(struct rings *rings, const void *bytes, uint32_t size)
{
	const uint32_t start = rings_index(rings, rings->written);

	rings->written = rings->posted += size;
	memcpy(rings->send_ring + start, bytes, size);
	post_data(rings, start, size);
	return !rings->fault && !rings->was_refused;
}

uint32_t rings_read(struct rings *rings, struct cursor *cursor, int flags)
{
	const uint32_t size = (uint32_t)MIN(cursor->left, rings_unread(rings));
	const uint32_t first = together(rings, rings->consumed, size);

	if (flags & MSG_TRUNC) {
		cursor_skip(cursor, size);
	} else {
		cursor_scatter(cursor, rings->receive_ring + rings_index(rings, rings->consumed),
			       first);
		cursor_scatter(cursor, rings->receive_ring, size - first);
	}
	if (!(flags & MSG_PEEK))
		rings->consumed += size;
	return size;
}

uint32_t rings_unacked(const struct rings *rings, const uint8_t **bytes)
{
	*bytes = rings->send_ring + rings_index(rings, rings->acked);
	return together(rings, rings->acked, rings->written - rings->acked);
}
