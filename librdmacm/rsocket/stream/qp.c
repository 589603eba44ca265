// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/qp.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/macros.h"
#include "common/trace.h"
#include "common/verbs.h"

enum {
	CACHE_LINE = 64,
	WAKER_ENTRIES = 1,
};

static int fit_device(struct stream_qp *qp, struct ibv_context *verbs)
{
	struct sizes *sizes = &qp->sizes;
	struct ibv_device_attr device;
	const int ret = verbs_error(ibv_query_device(verbs, &device));
	int entries;

	if (ret)
		return ret;
	/* Both queues share one CQ. */
	entries = MIN(device.max_qp_wr, (device.max_cqe - WAKER_ENTRIES) / 2);
	if (entries < MIN_QUEUE + SPARE_RECEIVES)
		return refuse(NULL, ENOBUFS, "queues of %d entries are too short", entries);
	sizes->send_queue = MIN(sizes->send_queue, (uint32_t)entries - SPARE_SENDS);
	sizes->receive_queue = MIN(sizes->receive_queue, (uint32_t)entries - SPARE_RECEIVES);
	qp->iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	return 0;
}

/* No query tells how much can go inline, or how long a send queue can really be. */
static bool ask_for_less(struct stream_qp *qp, struct ibv_qp_cap *cap)
{
	if (cap->max_inline_data) {
		cap->max_inline_data =
			cap->max_inline_data > MAX_CONTROL_SIZE ? cap->max_inline_data / 2 : 0;
		return true;
	}
	if (qp->sizes.send_queue <= SHORT_SEND_QUEUE)
		return false;
	qp->sizes.send_queue /= 2;
	cap->max_send_wr = stream_qp_send_entries(qp);
	cap->max_inline_data = qp->sizes.inline_data;
	return true;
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

	while (rdma_create_qp(id, qp->pd, &attr))
		if (errno == ENOMEM || !ask_for_less(qp, &attr.cap))
			return creation_error();
	qp->ibv_qp = id->qp;
	qp->sizes.inline_data = MIN(attr.cap.max_inline_data, MAX_INLINE);
	return 0;
}

/*
 * The peer can reach the whole region. That lets it see or spoil only what it sends or receives
 * itself, and saves a registration.
 */
static int open_memory(struct stream_qp *qp)
{
	const size_t ring = MIN(qp->sizes.receive_buffer, SMALL_RECEIVE_RING);
	const size_t tables = sizeof(struct wire_summary) + WIRE_SLOTS * sizeof(struct remote_sge) +
			      qp->sizes.iomaps * sizeof(struct wire_iomap);
	const size_t words = qp->iwarp ? stream_qp_receive_entries(qp) * sizeof(uint32_t) : 0;
	const size_t bounce = qp->sizes.inline_data < MAX_CONTROL_SIZE
				      ? (size_t)stream_qp_send_entries(qp) * MAX_CONTROL_SIZE
				      : 0;
	const int ret =
		region_open(&qp->memory, qp->pd,
			    SMALL_SEND_RING + roundup(ring, CACHE_LINE) +
				    roundup(tables, CACHE_LINE) + words + bounce,
			    IBV_ACCESS_REMOTE_WRITE | (qp->iwarp ? IBV_ACCESS_REMOTE_READ : 0));
	struct region rest = qp->memory;

	if (ret)
		return ret;
	qp->small_send_ring = region_split(&rest, SMALL_SEND_RING);
	qp->small_receive_ring = region_split(&rest, ring);
	region_split(&rest, roundup(ring, CACHE_LINE) - ring);
	qp->tables = region_split(&rest, roundup(tables, CACHE_LINE));
	qp->receive_words = region_split(&rest, words);
	qp->bounce = region_split(&rest, bounce);
	return 0;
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
	entries = stream_qp_send_entries(qp) + stream_qp_receive_entries(qp) + WAKER_ENTRIES;
	qp->cq = verbs_create_cq(id->verbs, (int)entries, NULL, qp->channel);
	ret = qp->cq ? create_qp(qp, id) : creation_error();
	if (ret)
		return ret;
	ret = open_memory(qp);
	if (ret)
		return ret;
	qp->receives_owed = stream_qp_receive_entries(qp);
	stream_qp_replenish(qp);
	return qp->failure ? refuse(id, EIO, "the QP refuses receives") : 0;
}

static void destroy_waker(struct stream_qp *qp)
{
	if (qp->waker)
		ibv_destroy_qp(qp->waker);
	qp->waker = NULL;
}

/* Failing the stream's own QP would lose its data, so a second QP has a receive flushed. */
bool stream_qp_force_completion(struct stream_qp *qp, uint8_t port)
{
	struct ibv_qp_init_attr attr = { .send_cq = qp->cq,
					 .recv_cq = qp->cq,
					 .qp_type = IBV_QPT_RC,
					 .cap = { 1, WAKER_ENTRIES, 1, 1, 0 } };
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_INIT, .port_num = port };
	const int mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS |
			 (qp->iwarp ? 0 : IBV_QP_PKEY_INDEX);
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };
	struct ibv_sge unused = region_sge(&qp->small_send_ring, 0, 1); /* Soft-iWARP wants one */
	struct ibv_recv_wr receive = { .wr_id = WAKER_WR_ID, .sg_list = &unused, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	destroy_waker(qp);
	qp->waker = ibv_create_qp(qp->pd, &attr);
	return qp->waker && !ibv_modify_qp(qp->waker, &ready, mask) &&
	       !ibv_post_recv(qp->waker, &receive, &refused) &&
	       !ibv_modify_qp(qp->waker, &failed, IBV_QP_STATE);
}

void stream_qp_close(struct stream_qp *qp, struct rdma_cm_id *id)
{
	destroy_waker(qp);
	if (qp->ibv_qp)
		rdma_destroy_qp(id);
	region_close(&qp->memory);
	region_close(&qp->large_receive_ring);
	region_close(&qp->large_send_ring);
	region_close(&qp->former_receive_ring);
	region_close(&qp->former_send_ring);
	if (qp->cq)
		ibv_destroy_cq(qp->cq);
	if (qp->channel)
		ibv_destroy_comp_channel(qp->channel);
	if (qp->pd)
		ibv_dealloc_pd(qp->pd);
	*qp = (struct stream_qp){ 0 };
}

struct flow_memory stream_qp_memory(const struct stream_qp *qp)
{
	struct wire_summary *summary = (void *)qp->tables.bytes;
	struct remote_sge *slots = (void *)(summary + 1);

	return (struct flow_memory){ qp->small_receive_ring.bytes, summary, slots,
				     (void *)(slots + WIRE_SLOTS) };
}

struct flow_ring stream_qp_receive_ring(const struct stream_qp *qp, bool is_large)
{
	const struct region *ring = is_large ? &qp->large_receive_ring : &qp->small_receive_ring;

	return (struct flow_ring){
		ring->bytes, { (uintptr_t)ring->bytes, ring->mr->rkey, (uint32_t)ring->size / 2 }
	};
}

struct hello stream_qp_hello(const struct stream_qp *qp)
{
	return (struct hello){
		.is_extended = true,
		.credits = (uint16_t)qp->sizes.receive_queue,
		.iomaps = qp->sizes.iomaps,
		.table = { (uintptr_t)stream_qp_memory(qp).slots, qp->memory.mr->rkey, WIRE_SLOTS },
		.buffer = stream_qp_receive_ring(qp, false).half,
	};
}

bool stream_qp_grow_receive_ring(struct stream_qp *qp)
{
	if (!qp->large_receive_ring.bytes && !qp->growth_was_denied &&
	    qp->sizes.receive_buffer > SMALL_RECEIVE_RING)
		qp->growth_was_denied = !region_open_optional(
			&qp->large_receive_ring, qp->pd, qp->sizes.receive_buffer,
			SMALL_RECEIVE_RING, IBV_ACCESS_REMOTE_WRITE);
	return qp->large_receive_ring.bytes;
}

static bool double_ring(struct stream_qp *qp, struct region *ring, struct region *former,
			unsigned int access)
{
	if (!ring->bytes || ring->size > LARGEST_GROWN_RING / 2 || former->bytes ||
	    qp->doubling_was_denied)
		return false;
	qp->doubling_was_denied = !region_double(ring, former, access);
	return !qp->doubling_was_denied;
}

bool stream_qp_double_receive_ring(struct stream_qp *qp)
{
	return !qp->sizes.has_set_receive_default &&
	       double_ring(qp, &qp->large_receive_ring, &qp->former_receive_ring,
			   IBV_ACCESS_REMOTE_WRITE);
}

bool stream_qp_double_send_ring(struct stream_qp *qp)
{
	if (qp->sizes.has_own_send_buffer || qp->sizes.has_set_send_default ||
	    !double_ring(qp, &qp->large_send_ring, &qp->former_send_ring, 0))
		return false;
	qp->last_in_former_send_ring = qp->posted;
	qp->next_byte = 0;
	return true;
}
