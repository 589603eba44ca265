// SPDX-License-Identifier: BSD-2-Clause
#include <sys/param.h>

#include "common/clock.h"
#include "rsocket/stream/qp.h"

enum {
	BATCH = 16,
	POLL_TRIES = 100,
	/* Longer writes would delay the peer's reading for no gain. */
	LONGEST_WRITE = 64 * 1024,
	/* The outbox counts as full with less room than this. */
	LEAST_ROOM = 2048,
};

static void fail(struct link *link, enum ibv_wc_status status)
{
	if (!link->failure)
		link->failure = status;
}

void link_replenish(struct link *link)
{
	struct ibv_recv_wr requests[BATCH];
	struct ibv_sge words[BATCH];
	struct ibv_recv_wr *refused;

	while (link->receives_owed && !link->failure) {
		const uint32_t count = MIN(link->receives_owed, BATCH);

		for (uint32_t i = 0; i < count; i++) {
			requests[i] = (struct ibv_recv_wr){
				.wr_id = link->next_receive,
				.next = i + 1 < count ? &requests[i + 1] : NULL,
				.sg_list = &words[i],
				.num_sge = link->iwarp,
			};
			if (link->iwarp)
				words[i] = region_sge(&link->words,
						      link->next_receive * sizeof(uint32_t),
						      sizeof(uint32_t));
			if (++link->next_receive == link_receive_entries(link))
				link->next_receive = 0;
		}
		link->receives_owed -= count;
		if (ibv_post_recv(link->qp, requests, &refused))
			fail(link, IBV_WC_WR_FLUSH_ERR);
	}
}

static void take_message(struct link *link, struct flow *flow, const struct ibv_wc *wc)
{
	const uint32_t *words = (const void *)link->words.bytes;

	link->heard = true;
	link->receives_owed++;
	if (link->iwarp && wc->byte_len == sizeof(uint32_t))
		flow_receive(flow, words[wc->wr_id]);
	else if (!link->iwarp && wc->wc_flags & IBV_WC_WITH_IMM)
		flow_receive(flow, be32toh(wc->imm_data));
	else
		flow->fault = "it sent something that is not a message";
}

static void take_completion(struct link *link, struct flow *flow, const struct ibv_wc *wc)
{
	if (wc->status)
		fail(link, wc->status);
	else if (wc->opcode & IBV_WC_RECV)
		take_message(link, flow, wc);
	else
		link->completed = (struct link_mark){ (uint32_t)wc->wr_id, wc->wr_id >> 32 };
}

/* Providers that poll through the kernel allocate. A brief shortage should not end a stream. */
static int poll_patiently(struct ibv_cq *cq, struct ibv_wc completions[BATCH])
{
	const struct timespec pause = clock_timespec(NS_PER_MS);
	int count = ibv_poll_cq(cq, BATCH, completions);

	for (int tries = 0; count < 0 && errno == ENOMEM && tries < POLL_TRIES; tries++) {
		nanosleep(&pause, NULL);
		count = ibv_poll_cq(cq, BATCH, completions);
	}
	return count;
}

bool link_poll(struct link *link, struct flow *flow)
{
	struct ibv_wc completions[BATCH];
	bool found = false;
	int count;

	/* This ends however fast the peer is, since no receive is posted meanwhile. */
	do {
		count = poll_patiently(link->cq, completions);
		found |= count > 0 || (count < 0 && !link->failure);
		if (count < 0)
			fail(link, IBV_WC_FATAL_ERR);
		for (int i = 0; i < count; i++)
			take_completion(link, flow, &completions[i]);
	} while (count == BATCH);
	if (link->receives_owed >= SPARE_RECEIVES / 2)
		link_replenish(link);
	return found;
}

static bool has_room(const struct link *link, uint32_t entries)
{
	const uint32_t per_message = link->iwarp ? 2 : 1;

	return !link->failure &&
	       link->posted.requests - link->completed.requests + per_message <= entries;
}

bool link_has_notice_room(const struct link *link)
{
	return has_room(link, link_send_entries(link));
}

static uint32_t outbox_size(const struct link *link)
{
	return link->outbox.bytes && !link->trimmed ? (uint32_t)link->outbox.size
						    : link->sizes.send_buffer;
}

uint32_t link_write_room(const struct link *link)
{
	const uint32_t size = outbox_size(link);
	const uint32_t used = link->posted.bytes - link->completed.bytes;

	if (!has_room(link, link->sizes.send_queue) || used > size - LEAST_ROOM)
		return 0;
	return MIN(MIN(size - used, size - link->next_byte), LONGEST_WRITE);
}

/* A failure leaves the old one in place. */
static int replace_outbox(struct link *link, uint32_t size)
{
	struct region fresh;
	int ret;

	if (link->outbox.size == size)
		return 0;
	ret = region_open(&fresh, link->pd, size, 0);
	if (!ret) {
		region_close(&link->outbox);
		link->outbox = fresh;
	}
	return ret;
}

int link_prepare_write(struct link *link, uint32_t size)
{
	int ret;

	if (size <= link->sizes.inline_data || (link->outbox.bytes && !link->trimmed))
		return 0;
	link->trimmed = false;
	ret = replace_outbox(link, link->sizes.send_buffer);
	return link->outbox.bytes ? 0 : ret;
}

void link_trim(struct link *link)
{
	if (link->completed.bytes != link->posted.bytes || replace_outbox(link, MIN_BUFFER))
		return;
	link->trimmed = true;
	link->next_byte = 0;
}

/*
 * A completion would wake a thread that is waiting for the answer. So only as many are asked for
 * as it takes to free the queue and the outbox before they are full.
 */
static bool needs_signal(const struct link *link)
{
	return link->posted.requests - link->signalled.requests >= link->sizes.send_queue / 2 ||
	       link->posted.bytes - link->signalled.bytes >= outbox_size(link) / 2;
}

/* Points the request at a few bytes that need not outlast the call. */
static void attach_note(struct link *link, struct ibv_send_wr *request, struct ibv_sge *sge,
			const void *bytes, uint32_t size)
{
	const size_t offset = (size_t)link->next_note * NOTE_SIZE;

	request->sg_list = sge;
	request->num_sge = size > 0;
	if (size <= link->sizes.inline_data) {
		*sge = (struct ibv_sge){ (uintptr_t)bytes, size, 0 };
		request->send_flags = size ? IBV_SEND_INLINE : 0;
		return;
	}
	memcpy(link->notes.bytes + offset, bytes, size);
	*sge = region_sge(&link->notes, offset, size);
	link->next_note = (link->next_note + 1) % link_send_entries(link);
}

/* iWARP has no immediate data, so there the word follows in a send, in our own byte order. */
static void post(struct link *link, struct ibv_send_wr *write, const uint32_t *word, bool signalled)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };
	struct ibv_send_wr *first = write;
	struct ibv_send_wr *last = write;
	struct ibv_send_wr *refused;
	struct ibv_sge sge;

	if (word && link->iwarp) {
		attach_note(link, &send, &sge, word, sizeof(*word));
		write->next = last = &send;
		if (!write->num_sge)
			first = &send;
	} else if (word) {
		write->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		write->imm_data = htobe32(*word);
	}

	link->posted.requests += first == last ? 1 : 2;
	if (signalled || needs_signal(link)) {
		link->signalled = link->posted;
		last->send_flags |= IBV_SEND_SIGNALED;
		last->wr_id = (uint64_t)link->posted.bytes << 32 | link->posted.requests;
	}
	if (ibv_post_send(link->qp, first, &refused))
		fail(link, IBV_WC_WR_FLUSH_ERR);
	write->next = NULL;
}

static struct ibv_send_wr write_to(uint64_t addr, uint32_t key)
{
	return (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE, .wr.rdma = { addr, key } };
}

/* A short end is skipped: writes that fit there would go inline, and never get past it. */
static void use_outbox(struct link *link, uint32_t size)
{
	const uint32_t to_end = outbox_size(link) - link->next_byte;
	const bool wraps = to_end - size < LEAST_ROOM;

	link->posted.bytes += wraps ? to_end : size;
	link->next_byte = wraps ? 0 : link->next_byte + size;
}

void link_write(struct link *link, struct cursor *cursor, struct wire_span to, bool announced,
		bool signalled)
{
	const uint32_t word = wire_word(WIRE_DATA, to.length);
	struct ibv_send_wr write = write_to(to.addr, to.key);
	uint8_t gathered[MAX_INLINE];
	struct ibv_sge sge;

	if (to.length <= link->sizes.inline_data) {
		cursor_gather(cursor, gathered, to.length);
		attach_note(link, &write, &sge, gathered, to.length);
	} else {
		cursor_gather(cursor, link->outbox.bytes + link->next_byte, to.length);
		sge = region_sge(&link->outbox, link->next_byte, to.length);
		write.sg_list = &sge;
		write.num_sge = 1;
		use_outbox(link, to.length);
	}
	post(link, &write, announced ? &word : NULL, signalled);
}

void link_notify(struct link *link, const struct flow_notice *notice, bool signalled)
{
	struct ibv_send_wr write = write_to(notice->addr, notice->key);
	struct ibv_sge sge;

	attach_note(link, &write, &sge, &notice->payload, notice->size);
	post(link, &write, &notice->word, signalled);
}

void link_probe(struct link *link)
{
	struct ibv_send_wr write = write_to(0, 0);

	/* A queue that is full has a signalled request in it. */
	if (link_has_notice_room(link))
		post(link, &write, NULL, true);
}

static bool has_reached(struct link_mark count, struct link_mark mark)
{
	return (int32_t)(count.requests - mark.requests) >= 0;
}

bool link_confirm(struct link *link, struct link_mark mark)
{
	if (!has_reached(link->signalled, mark))
		link_probe(link);
	return has_reached(link->completed, mark);
}
