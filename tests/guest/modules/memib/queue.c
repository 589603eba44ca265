// SPDX-License-Identifier: GPL-2.0
/* Work requests: their queues, and their completion. */
#include "memib.h"

/* Needs no lock. */
struct memib_request *memib_new_request(const struct memib_queue *queue, u64 id,
					const struct ib_sge *sges, int sge_count)
{
	struct memib_request *request;
	u64 length = 0;

	if (sge_count < 0 || sge_count > queue->max_sge)
		return ERR_PTR(-EINVAL);
	request = kzalloc(struct_size(request, sges, sge_count), GFP_ATOMIC | __GFP_NOWARN);
	if (!request)
		return ERR_PTR(-ENOMEM);
	request->id = id;
	request->sge_count = sge_count;
	for (int index = 0; index < sge_count; index++) {
		request->sges[index] = sges[index];
		length += sges[index].length;
	}
	request->length = min_t(u64, length, U32_MAX);
	return request;
}

void memib_free_request(struct memib_request *request)
{
	kfree(request->inline_data);
	kfree(request);
}

struct memib_buffer memib_request_buffer(const struct ib_pd *pd,
					 const struct memib_request *request, int access)
{
	return (struct memib_buffer){
		.pd = pd,
		.sges = request->sges,
		.sge_count = request->sge_count,
		.access = access,
		.direct = request->inline_data,
	};
}

void memib_queue_init(struct memib_queue *queue, u32 capacity, u32 max_sge)
{
	INIT_LIST_HEAD(&queue->requests);
	queue->capacity = capacity;
	queue->max_sge = max_sge;
}

/* Frees the request on failure. */
int memib_queue_add(struct memib_queue *queue, struct memib_request *request)
{
	if (queue->count == queue->capacity) {
		memib_free_request(request);
		return -ENOMEM;
	}
	list_add_tail(&request->link, &queue->requests);
	queue->count++;
	return 0;
}

int memib_queue_add_receives(struct memib_queue *queue, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad)
{
	for (; wr; wr = wr->next) {
		struct memib_request *request =
			memib_new_request(queue, wr->wr_id, wr->sg_list, wr->num_sge);
		int error = IS_ERR(request) ? PTR_ERR(request) : memib_queue_add(queue, request);

		if (error) {
			*bad = wr;
			return error;
		}
	}
	return 0;
}

struct memib_request *memib_queue_first(struct memib_queue *queue)
{
	return list_first_entry_or_null(&queue->requests, struct memib_request, link);
}

static void drop_first(struct memib_queue *queue)
{
	struct memib_request *request = memib_queue_first(queue);

	list_del(&request->link);
	queue->count--;
	memib_free_request(request);
}

void memib_queue_clear(struct memib_queue *queue)
{
	while (queue->count)
		drop_first(queue);
}

bool memib_can_receive(const struct memib_qp *qp)
{
	return qp->attr.qp_state == IB_QPS_RTR || qp->attr.qp_state == IB_QPS_RTS;
}

static struct memib_queue *receive_queue(struct memib_qp *qp)
{
	return qp->ib.srq ? &to_memib(srq, qp->ib.srq)->receives : &qp->receives;
}

struct memib_request *memib_next_receive(struct memib_qp *qp)
{
	return memib_queue_first(receive_queue(qp));
}

/* The memory of the next receive, which must exist. */
struct memib_buffer memib_receive_buffer(struct memib_qp *qp)
{
	return memib_request_buffer(qp->ib.srq ? qp->ib.srq->pd : qp->ib.pd, memib_next_receive(qp),
				    IB_ACCESS_LOCAL_WRITE);
}

static enum ib_wc_opcode completion_opcode(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_RDMA_READ:
		return IB_WC_RDMA_READ;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return IB_WC_RDMA_WRITE;
	default:
		return IB_WC_SEND;
	}
}

/* Ends the oldest send. */
void memib_complete_send(struct memib_qp *qp, enum ib_wc_status status)
{
	const struct memib_request *send = memib_queue_first(&qp->sends);
	const struct ib_wc wc = {
		.wr_id = send->id,
		.status = status,
		.opcode = completion_opcode(send->opcode),
		.vendor_err = ++qp->sends_ended, /* until it is polled */
		.byte_len = send->length,
		.qp = &qp->ib,
		.port_num = qp->attr.port_num,
	};

	if (status || qp->signal_all || (send->flags & IB_SEND_SIGNALED))
		memib_cq_add(to_memib(cq, qp->ib.send_cq), &wc, false);
	drop_first(&qp->sends);
}

static void check_srq_limit(struct memib_srq *srq)
{
	struct ib_event event = {
		.device = srq->ib.device,
		.element.srq = &srq->ib,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	if (srq->receives.count >= srq->limit)
		return;
	srq->limit = 0;
	if (srq->ib.event_handler)
		srq->ib.event_handler(&event, srq->ib.srq_context);
}

/* Ends the next receive; wc says what arrived. */
void memib_complete_receive(struct memib_qp *qp, struct ib_wc *wc, bool solicited)
{
	wc->wr_id = memib_next_receive(qp)->id;
	wc->qp = &qp->ib;
	wc->port_num = qp->attr.port_num;
	memib_cq_add(to_memib(cq, qp->ib.recv_cq), wc, solicited);
	drop_first(receive_queue(qp));
	if (qp->ib.srq)
		check_srq_limit(to_memib(srq, qp->ib.srq));
}

void memib_qp_event(struct memib_qp *qp, enum ib_event_type type)
{
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib, .event = type };

	if (qp->ib.event_handler)
		qp->ib.event_handler(&event, qp->ib.qp_context);
}

/* Puts the QP in the error state, if it is not there yet, and flushes its queues. */
void memib_fail_qp(struct memib_qp *qp)
{
	if (qp->ib.srq && qp->attr.qp_state != IB_QPS_ERR)
		memib_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	qp->attr.qp_state = IB_QPS_ERR;
	while (qp->sends.count)
		memib_complete_send(qp, IB_WC_WR_FLUSH_ERR);
	while (qp->receives.count) {
		struct ib_wc wc = { .status = IB_WC_WR_FLUSH_ERR, .opcode = IB_WC_RECV };

		memib_complete_receive(qp, &wc, false);
	}
}
