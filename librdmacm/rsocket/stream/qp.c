// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/qp.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/macros.h"
#include "common/trace.h"
#include "common/verbs.h"
#include "common/worker.h"

static int fit_device(struct stream_qp *qp, struct ibv_context *verbs)
{
	struct sizes *sizes = &qp->sizes;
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
	qp->iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	return 0;
}

static int create_qp(struct stream_qp *qp, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = qp->cq,
		.recv_cq = qp->cq,
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = stream_qp_send_entries(qp),
			 .max_recv_wr = stream_qp_receive_entries(qp),
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = qp->sizes.inline_data },
	};

	/* No query tells how much can go inline. */
	while (rdma_create_qp(id, qp->pd, &attr)) {
		if (!attr.cap.max_inline_data || errno == ENOMEM)
			return creation_error();
		attr.cap.max_inline_data = attr.cap.max_inline_data > MAX_CONTROL_SIZE
						   ? attr.cap.max_inline_data / 2
						   : 0;
	}
	qp->ibv_qp = id->qp;
	qp->sizes.inline_data = MIN(attr.cap.max_inline_data, MAX_INLINE);
	return 0;
}

/* The tables follow the ring, on a cache line of their own. */
static size_t tables_offset(const struct stream_qp *qp)
{
	return roundup((size_t)qp->sizes.receive_buffer, 64);
}

static int open_regions(struct stream_qp *qp)
{
	const size_t receive_ring = tables_offset(qp) + WIRE_SLOTS * sizeof(struct remote_sge) +
				    qp->sizes.iomaps * sizeof(struct wire_iomap);
	int ret = region_open(&qp->receive_ring, qp->pd, receive_ring,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	if (ret)
		return ret;
	if (qp->iwarp)
		ret = region_open(&qp->receive_words, qp->pd,
				  stream_qp_receive_entries(qp) * sizeof(uint32_t),
				  IBV_ACCESS_LOCAL_WRITE);
	if (ret || qp->sizes.inline_data >= MAX_CONTROL_SIZE)
		return ret;
	return region_open(&qp->bounce, qp->pd,
			   (size_t)stream_qp_send_entries(qp) * MAX_CONTROL_SIZE, 0);
}

int stream_qp_open(struct stream_qp *qp, struct rdma_cm_id *id, const struct sizes *sizes)
{
	uint32_t entries;
	int ret;

	*qp = (struct stream_qp){ .sizes = *sizes };
	ret = fit_device(qp, id->verbs);
	if (ret)
		return ret;
	qp->pd = verbs_new(ibv_alloc_pd(id->verbs));
	if (!qp->pd)
		return creation_error();
	qp->channel = comp_channel_create(id->verbs);
	if (!qp->channel)
		return creation_error();
	entries = stream_qp_send_entries(qp) + stream_qp_receive_entries(qp);
	qp->cq = verbs_create_cq(id->verbs, (int)entries, NULL, qp->channel);
	ret = qp->cq ? create_qp(qp, id) : creation_error();
	if (ret)
		return ret;
	ret = open_regions(qp);
	if (ret)
		return ret;
	qp->receives_owed = stream_qp_receive_entries(qp);
	stream_qp_replenish(qp);
	return qp->failure ? refuse(id, EIO, "the QP refuses receives") : 0;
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

/* If a CQ event really was lost, ibv_destroy_cq() waits for its acknowledgement for ever. */
static void destroy_cq_in_worker(struct ibv_cq *cq)
{
	struct disposal *disposal = malloc(sizeof(*disposal));

	if (!disposal)
		return;
	*disposal = (struct disposal){ { .run = dispose }, cq };
	if (worker_submit(TASK_CONNECTION, &disposal->task))
		free(disposal);
}

void stream_qp_close(struct stream_qp *qp, struct rdma_cm_id *id)
{
	if (qp->ibv_qp)
		rdma_destroy_qp(id);
	region_close(&qp->receive_ring);
	region_close(&qp->send_ring);
	region_close(&qp->receive_words);
	region_close(&qp->bounce);
	if (qp->cq && qp->event_lost)
		destroy_cq_in_worker(qp->cq);
	else if (qp->cq)
		destroy_cq(qp->cq);
	else if (qp->channel)
		ibv_destroy_comp_channel(qp->channel);
	if (qp->pd)
		ibv_dealloc_pd(qp->pd);
	*qp = (struct stream_qp){ 0 };
}

struct flow_memory stream_qp_memory(const struct stream_qp *qp)
{
	struct remote_sge *slots = (void *)(qp->receive_ring.bytes + tables_offset(qp));

	return (struct flow_memory){ qp->receive_ring.bytes, slots, (void *)(slots + WIRE_SLOTS) };
}

struct hello stream_qp_hello(const struct stream_qp *qp)
{
	const struct flow_memory memory = stream_qp_memory(qp);
	const uint32_t key = qp->receive_ring.mr->rkey;

	return (struct hello){
		.credits = (uint16_t)qp->sizes.receive_queue,
		.iomaps = qp->sizes.iomaps,
		.table = { (uintptr_t)memory.slots, key, WIRE_SLOTS },
		.buffer = { (uintptr_t)memory.ring, key, qp->sizes.receive_buffer / 2 },
	};
}
