// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/qp.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/macros.h"
#include "common/thread.h"
#include "common/trace.h"
#include "common/verbs.h"

static int fit_device(struct link *link, struct ibv_context *verbs)
{
	struct sizes *sizes = &link->sizes;
	struct ibv_device_attr device;
	const int ret = verbs_error(ibv_query_device(verbs, &device));
	int entries;

	if (ret)
		return ret;
	/* Both queues share one CQ. */
	entries = MIN(device.max_qp_wr, device.max_cqe / 2);
	if (entries < MIN_QUEUE + SPARE_RECEIVES)
		return refuse(NULL, ENOBUFS, "queues of %d entries are too short", entries);
	sizes->send_queue = MIN(sizes->send_queue, (uint32_t)entries - SPARE_SENDS);
	sizes->receive_queue = MIN(sizes->receive_queue, (uint32_t)entries - SPARE_RECEIVES);
	link->iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	return 0;
}

static int create_qp(struct link *link, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = link->cq,
		.recv_cq = link->cq,
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = link_send_entries(link),
			 .max_recv_wr = link_receive_entries(link),
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = link->sizes.inline_data },
	};

	/* No query tells how much can go inline. */
	while (rdma_create_qp(id, link->pd, &attr)) {
		if (!attr.cap.max_inline_data || errno == ENOMEM)
			return creation_error();
		attr.cap.max_inline_data =
			attr.cap.max_inline_data > NOTE_SIZE ? attr.cap.max_inline_data / 2 : 0;
	}
	link->qp = id->qp;
	link->sizes.inline_data = MIN(attr.cap.max_inline_data, MAX_INLINE);
	return 0;
}

/* The tables follow the ring, on a cache line of their own. */
static size_t tables_offset(const struct link *link)
{
	return roundup((size_t)link->sizes.receive_buffer, 64);
}

static int open_regions(struct link *link)
{
	const size_t inbox = tables_offset(link) + WIRE_SLOTS * sizeof(struct wire_span) +
			     link->sizes.iomaps * sizeof(struct wire_iomap);
	int ret = region_open(&link->inbox, link->pd, inbox,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	if (!ret && link->iwarp)
		ret = region_open(&link->words, link->pd,
				  link_receive_entries(link) * sizeof(uint32_t),
				  IBV_ACCESS_LOCAL_WRITE);
	if (!ret && link->sizes.inline_data < NOTE_SIZE)
		ret = region_open(&link->notes, link->pd,
				  (size_t)link_send_entries(link) * NOTE_SIZE, 0);
	return ret;
}

int link_open(struct link *link, struct rdma_cm_id *id, const struct sizes *sizes)
{
	int ret;

	*link = (struct link){ .sizes = *sizes };
	ret = fit_device(link, id->verbs);
	if (ret)
		return ret;
	link->pd = ibv_alloc_pd(id->verbs);
	if (link->pd)
		link->channel = comp_channel_create(id->verbs);
	if (link->channel)
		link->cq = verbs_create_cq(
			id->verbs, (int)(link_send_entries(link) + link_receive_entries(link)),
			NULL, link->channel);
	ret = link->cq ? create_qp(link, id) : creation_error();
	if (!ret)
		ret = open_regions(link);
	if (ret)
		return ret;
	link->receives_owed = link_receive_entries(link);
	link_replenish(link);
	return link->failure ? refuse(id, EIO, "the QP refuses receives") : 0;
}

struct disposal {
	struct task task;
	struct ibv_cq *cq;
};

static void destroy_cq(struct ibv_cq *cq)
{
	struct ibv_comp_channel *channel = cq->channel;

	ibv_destroy_cq(cq);
	ibv_destroy_comp_channel(channel);
}

static void dispose(struct task *task)
{
	struct disposal *disposal = container_of(task, struct disposal, task);

	destroy_cq(disposal->cq);
	free(disposal);
}

/* If an event really was lost, libibverbs waits for its acknowledgement for ever. */
static void destroy_cq_elsewhere(struct ibv_cq *cq)
{
	struct disposal *disposal = malloc(sizeof(*disposal));

	if (!disposal)
		return;
	*disposal = (struct disposal){ { .run = dispose }, cq };
	if (worker_submit(&disposal->task))
		free(disposal);
}

void link_close(struct link *link, struct rdma_cm_id *id)
{
	if (link->qp)
		rdma_destroy_qp(id);
	region_close(&link->inbox);
	region_close(&link->outbox);
	region_close(&link->words);
	region_close(&link->notes);
	if (link->cq && link->event_lost)
		destroy_cq_elsewhere(link->cq);
	else if (link->cq)
		destroy_cq(link->cq);
	else if (link->channel)
		ibv_destroy_comp_channel(link->channel);
	if (link->pd)
		ibv_dealloc_pd(link->pd);
	*link = (struct link){ 0 };
}

struct flow_memory link_memory(const struct link *link)
{
	struct wire_span *slots = (void *)(link->inbox.bytes + tables_offset(link));

	return (struct flow_memory){ link->inbox.bytes, slots, (void *)(slots + WIRE_SLOTS) };
}

struct hello link_hello(const struct link *link)
{
	const struct flow_memory memory = link_memory(link);
	const uint32_t key = link->inbox.mr->rkey;

	return (struct hello){
		.credits = (uint16_t)link->sizes.receive_queue,
		.iomaps = link->sizes.iomaps,
		.table = { (uintptr_t)memory.slots, key, WIRE_SLOTS },
		.buffer = { (uintptr_t)memory.ring, key, link->sizes.receive_buffer / 2 },
	};
}
