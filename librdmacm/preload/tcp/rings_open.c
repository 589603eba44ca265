// SPDX-License-Identifier: BSD-2-Clause
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/verbs.h"
#include "preload/base/caller.h"
#include "preload/base/real.h"
#include "preload/tcp/rings.h"

enum {
	WANTED_INLINE = 64
};

static THREAD_LOCAL bool is_opening;

bool rings_are_opening(void)
{
	return is_opening;
}

/* The local MR covers the send ring and the message buffers. */
static size_t local_size(const struct rings *rings)
{
	return rings->size + (MOVE_CREDITS + SEND_QUEUE) * sizeof(struct move_message);
}

size_t rings_pinned(const struct rings *rings)
{
	return roundup(rings->size + local_size(rings), (size_t)getpagesize());
}

static int open_memory(struct rings *rings)
{
	const size_t size = rings->size + local_size(rings);
	uint8_t *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	/* fork() would copy every pinned page, and the child uses none of them. */
	madvise(memory, size, MADV_DONTFORK);
	rings->receive_ring = memory;
	rings->send_ring = memory + rings->size;
	rings->received_messages = (void *)(rings->send_ring + rings->size);
	rings->sent_messages = rings->received_messages + MOVE_CREDITS;

	rings->remote_mr =
		verbs_new((ibv_reg_mr)(rings->pd, rings->receive_ring, rings->size,
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	if (!rings->remote_mr)
		return creation_error();
	rings->local_mr = verbs_new((ibv_reg_mr)(rings->pd, rings->send_ring, local_size(rings),
						 IBV_ACCESS_LOCAL_WRITE));
	return rings->local_mr ? 0 : creation_error();
}

static int create_qp(struct rings *rings, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = rings->cq,
		.recv_cq = rings->cq,
		.qp_type = IBV_QPT_RC,
		.cap = { SEND_QUEUE, MOVE_CREDITS, 1, 1, WANTED_INLINE },
	};

	/* No verb reports the inline limit, which is 48 bytes on Intel's X722. */
	while (rdma_create_qp(id, rings->pd, &attr)) {
		if (!attr.cap.max_inline_data || errno == ENOMEM)
			return creation_error();
		attr.cap.max_inline_data = attr.cap.max_inline_data > sizeof(struct move_message)
						   ? sizeof(struct move_message)
						   : 0;
	}
	rings->qp = id->qp;
	rings->inline_size = attr.cap.max_inline_data;
	return 0;
}

static int create_queues(struct rings *rings, struct rdma_cm_id *id,
			 struct ibv_comp_channel *channel, void *cq_context)
{
	rings->cq = verbs_create_cq(id->verbs, SEND_QUEUE + MOVE_CREDITS, cq_context, channel);
	return rings->cq ? create_qp(rings, id) : creation_error();
}

int rings_open(struct rings *rings, struct rdma_cm_id *id, struct ibv_comp_channel *channel,
	       uint32_t size, void *cq_context)
{
	int ret;

	rings->size = size;
	rings->is_iwarp = id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	rings->pd = verbs_new(ibv_alloc_pd(id->verbs));
	if (!rings->pd)
		return creation_error();
	ret = open_memory(rings);
	if (ret)
		return ret;

	is_opening = true;
	ret = create_queues(rings, id, channel, cq_context);
	is_opening = false;
	if (ret)
		return ret;

	for (uint32_t slot = 0; slot < MOVE_CREDITS; slot++)
		rings_post_receive(rings, slot);
	return rings->fault ? -EIO : 0;
}

void rings_close(struct rings *rings, struct rdma_cm_id *id)
{
	if (rings->qp)
		rdma_destroy_qp(id);
	if (rings->cq)
		ibv_destroy_cq(rings->cq);
	if (rings->local_mr)
		ibv_dereg_mr(rings->local_mr);
	if (rings->remote_mr)
		ibv_dereg_mr(rings->remote_mr);
	if (rings->receive_ring)
		munmap(rings->receive_ring, rings->size + local_size(rings));
	if (rings->pd)
		ibv_dealloc_pd(rings->pd);
	memset(rings, 0, sizeof(*rings));
}

struct move_ring rings_describe(const struct rings *rings)
{
	return (struct move_ring){ .addr = htobe64((uintptr_t)rings->receive_ring),
				   .key = htobe32(rings->remote_mr->rkey),
				   .size = htobe32(rings->size) };
}

bool rings_set_peer(struct rings *rings, const struct move_ring *peer)
{
	rings->peer_addr = be64toh(peer->addr);
	rings->peer_key = be32toh(peer->key);
	return be32toh(peer->size) == rings->size && rings->peer_addr <= UINT64_MAX - rings->size;
}
