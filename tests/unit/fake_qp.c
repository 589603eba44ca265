// SPDX-License-Identifier: BSD-2-Clause
#include "fake_qp.h"

#include "unit.h"

enum {
	ENTRIES = 1024
};

struct send {
	uint64_t wr_id;
	bool signalled;
	const void *source; /* NULL if it went inline */
	void *copy;
	uint32_t size;
};

struct receive {
	uint64_t wr_id;
	void *buffer;
};

struct fake_qp fake;

static struct send sends[ENTRIES];
static struct receive receives[ENTRIES];
static struct ibv_wc completions[ENTRIES];
/* For each completion, the sends whose entries are free once it has been polled. */
static uint32_t frees[ENTRIES];
static uint32_t freed;
static uint32_t received;
static uint32_t completed;
static uint32_t polled;

static void *registered(const struct ibv_sge *sge)
{
	const struct region *regions[] = { &fake.qp.large_send_ring, &fake.qp.receive_words,
					   &fake.qp.bounce };
	const struct region *region;

	require(sge->lkey >= 1 && sge->lkey <= 3);
	region = regions[sge->lkey - 1];
	require(sge->addr >= (uintptr_t)region->bytes &&
		sge->addr + sge->length <= (uintptr_t)region->bytes + region->size);
	return (void *)(uintptr_t)sge->addr;
}

static void keep_payload(struct send *send, const struct ibv_send_wr *request)
{
	const struct ibv_sge *sge = request->sg_list;

	/* irdma gives the adapter the first SGE even if there is to be none. */
	require(request->num_sge || !sge || !sge->length);
	if (!request->num_sge)
		return;
	require(request->num_sge == 1 && sge->length);
	if (request->send_flags & IBV_SEND_INLINE)
		require(sge->length <= fake.qp.sizes.inline_data);
	else
		send->source = registered(sge);
	send->size = sge->length;
	send->copy = malloc(sge->length);
	require(send->copy);
	memcpy(send->copy, (void *)(uintptr_t)sge->addr, sge->length);
}

static void take_send(const struct ibv_send_wr *request)
{
	struct send *send = &sends[fake.requests++ % ENTRIES];

	require(fake.requests - freed <= stream_qp_send_entries(&fake.qp));
	*send = (struct send){ .wr_id = request->wr_id,
			       .signalled = request->send_flags & IBV_SEND_SIGNALED };
	keep_payload(send, request);
	fake.unexecuted++;
	fake.signals += send->signalled;

	if (request->opcode == IBV_WR_SEND) {
		require(fake.qp.iwarp && send->size == sizeof(fake.word));
		memcpy(&fake.word, send->copy, sizeof(fake.word));
		fake.messages++;
		return;
	}
	/* Adapters may treat key 0 specially, even in a write of no bytes. */
	require(request->wr.rdma.rkey);
	fake.to = (struct remote_sge){ request->wr.rdma.remote_addr, request->wr.rdma.rkey,
				       send->size };
	fake.bytes = send->copy;
	if (request->opcode != IBV_WR_RDMA_WRITE) {
		require(!fake.qp.iwarp && request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM);
		fake.word = be32toh(request->imm_data);
		fake.messages++;
	}
}

static int post_send(struct ibv_qp *verbs_qp, struct ibv_send_wr *request,
		     struct ibv_send_wr **refused)
{
	(void)verbs_qp;
	*refused = request;
	for (; request && !fake.refusal; request = request->next)
		take_send(request);
	return fake.refusal;
}

static int post_recv(struct ibv_qp *verbs_qp, struct ibv_recv_wr *request,
		     struct ibv_recv_wr **refused)
{
	(void)verbs_qp;
	(void)refused;
	for (; request; request = request->next) {
		require(fake.receives < stream_qp_receive_entries(&fake.qp));
		require(request->num_sge == fake.qp.iwarp);
		require(request->num_sge || !request->sg_list);
		receives[(received + fake.receives++) % ENTRIES] =
			(struct receive){ request->wr_id,
					  request->num_sge ? registered(request->sg_list) : NULL };
	}
	return 0;
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
	int count = 0;

	(void)cq;
	for (; count < room && polled != completed; polled++) {
		wc[count++] = completions[polled % ENTRIES];
		if (frees[polled % ENTRIES])
			freed = frees[polled % ENTRIES];
	}
	return count;
}

static void complete(struct ibv_wc wc, uint32_t sends_done)
{
	require(completed - polled < ENTRIES);
	frees[completed % ENTRIES] = sends_done;
	completions[completed++ % ENTRIES] = wc;
}

void fake_qp_complete(struct ibv_wc wc)
{
	complete(wc, 0);
}

void fake_qp_execute(uint32_t count)
{
	for (; count && fake.unexecuted; count--) {
		const uint32_t number = fake.requests - fake.unexecuted--;
		const struct send *send = &sends[number % ENTRIES];

		require(!send->source || !memcmp(send->source, send->copy, send->size));
		free(send->copy);
		fake.signals -= send->signalled;
		if (send->signalled)
			complete((struct ibv_wc){ .wr_id = send->wr_id }, number + 1);
	}
}

void fake_qp_deliver(uint32_t word)
{
	const struct receive *receive = &receives[received++ % ENTRIES];
	struct ibv_wc wc = { .wr_id = receive->wr_id };

	require(fake.receives);
	fake.receives--;
	if (fake.qp.iwarp) {
		memcpy(receive->buffer, &word, sizeof(word));
		wc.opcode = IBV_WC_RECV;
		wc.byte_len = sizeof(word);
	} else {
		wc.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
		wc.wc_flags = IBV_WC_WITH_IMM;
		wc.imm_data = htobe32(word);
	}
	fake_qp_complete(wc);
}

static struct region make_region(uint32_t key, size_t size)
{
	static struct ibv_mr mrs[4];
	const struct region region = { .bytes = calloc(1, size), .size = size, .mr = &mrs[key] };

	require(region.bytes);
	mrs[key].lkey = key;
	return region;
}

void fake_qp_open(struct sizes sizes, bool iwarp)
{
	static struct ibv_context context = {
		.ops = { .post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq }
	};
	static struct ibv_qp verbs_qp = { .context = &context };
	static struct ibv_cq cq = { .context = &context };
	struct stream_qp *qp = &fake.qp;

	*qp = (struct stream_qp){ .ibv_qp = &verbs_qp, .cq = &cq, .sizes = sizes, .iwarp = iwarp };
	qp->peer_table = (struct remote_sge){ 0x1000, 5, WIRE_SLOTS };
	qp->large_send_ring = make_region(1, sizes.send_buffer);
	if (iwarp)
		qp->receive_words =
			make_region(2, stream_qp_receive_entries(qp) * sizeof(uint32_t));
	if (sizes.inline_data < MAX_CONTROL_SIZE)
		qp->bounce = make_region(3, (size_t)stream_qp_send_entries(qp) * MAX_CONTROL_SIZE);
	qp->receives_owed = stream_qp_receive_entries(qp);
	stream_qp_replenish(qp);
}
