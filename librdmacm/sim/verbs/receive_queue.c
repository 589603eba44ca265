/* SPDX-License-Identifier: BSD-2-Clause */
/* Posted receives: a QP's own, or a shared queue's. */
#include "sim/verbs/qp.h"

#include <stdlib.h>
#include <sys/param.h>

#include "sim/verbs/engine.h"

static size_t entry_size(uint32_t sge_count)
{
	return offsetof(struct receive, list) + sge_count * sizeof(struct ibv_sge);
}

static char *entry(const struct receive_queue *queue, uint32_t position)
{
	return queue->entries +
	       (queue->first + position) % queue->capacity * entry_size(queue->max_sge);
}

int receive_queue_resize(struct receive_queue *queue, uint32_t capacity)
{
	const size_t size = entry_size(queue->max_sge);
	char *entries = calloc(MAX(capacity, 1), size);

	if (!entries)
		return -ENOMEM;
	for (uint32_t i = 0; i < queue->count; i++)
		memcpy(entries + i * size, entry(queue, i), size);
	free(queue->entries);
	queue->entries = entries;
	queue->capacity = capacity;
	queue->first = 0;
	return 0;
}

int receive_queue_post(struct receive_queue *queue, const struct ibv_recv_wr *wr)
{
	struct receive receive;
	uint64_t length;

	if (queue->count == queue->capacity)
		return verbs_refuse(ENOMEM, "the receive queue is full, with %u requests",
				    queue->count);
	if ((uint32_t)wr->num_sge > queue->max_sge)
		return verbs_refuse(EINVAL, "a receive has %d SGEs, but its queue allows %u",
				    wr->num_sge, queue->max_sge);
	length = sge_total(wr->sg_list, wr->num_sge);
	receive.wr_id = wr->wr_id;
	receive.length = (uint32_t)MIN(length, MAX_MESSAGE);
	receive.sge_count = (uint32_t)wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		receive.list[i] = wr->sg_list[i];
	memcpy(entry(queue, queue->count++), &receive, entry_size(receive.sge_count));
	return 0;
}

bool receive_queue_take(struct receive_queue *queue, struct receive *receive)
{
	if (!queue->count)
		return false;
	memcpy(receive, entry(queue, 0), entry_size(queue->max_sge));
	queue->first = (queue->first + 1) % queue->capacity;
	queue->count--;
	return true;
}

bool srq_take(struct srq *srq, struct receive *receive)
{
	const struct ibv_async_event event = { .element.srq = &srq->ibv,
					       .event_type = IBV_EVENT_SRQ_LIMIT_REACHED };

	if (!receive_queue_take(&srq->queue, receive))
		return false;
	if (srq->queue.count < srq->limit) {
		srq->limit = 0;
		event_queue_add(&context_of(srq->ibv.context)->events, event, &srq->unacked);
	}
	return true;
}

static int check_srq_size(uint32_t max_wr, uint32_t max_sge)
{
	if (!max_wr || max_wr > MAX_WR || max_sge > MAX_SGE)
		return verbs_refuse(EINVAL, "an SRQ has 1 to %d requests of up to %d SGEs", MAX_WR,
				    MAX_SGE);
	return 0;
}

static void free_srq(struct srq *srq)
{
	free(srq->queue.entries);
	object_free(srq);
}

/* `xrcd` and `cq` are NULL for a basic SRQ. */
static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_attr *attr, void *srq_context,
				  struct ibv_xrcd *xrcd, struct ibv_cq *cq)
{
	int ret = check_srq_size(attr->max_wr, attr->max_sge);
	struct srq *srq;

	verbs_enter();
	srq = ret ? NULL : object_new(pd->context, OBJECT_SRQ, sizeof(*srq), &ret);
	if (!srq)
		return verbs_leave_with(NULL, ret);
	srq->ibv.context = pd->context;
	srq->ibv.srq_context = srq_context;
	srq->ibv.pd = pd;
	srq->ibv.handle = object_handle(pd->context);
	srq->queue.max_sge = MAX(attr->max_sge, 1);
	ret = receive_queue_resize(&srq->queue, attr->max_wr);
	if (!ret && xrcd)
		ret = xrc_add_srq(srq, xrcd, cq);
	if (ret) {
		free_srq(srq);
		engine_leave();
		errno = -ret;
		return NULL;
	}
	attr->max_sge = srq->queue.max_sge;
	pd_count_user(pd, 1);
	object_record(srq)->type = xrcd ? IBV_SRQT_XRC : IBV_SRQT_BASIC;
	object_set_parent(srq, pd);
	return verbs_leave_with(srq, 0);
}

API struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	return create_srq(pd, &srq_init_attr->attr, srq_init_attr->srq_context, NULL, NULL);
}

struct ibv_srq *operation_create_srq(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	const uint32_t mask = attr->comp_mask;
	const enum ibv_srq_type type =
		mask & IBV_SRQ_INIT_ATTR_TYPE ? attr->srq_type : IBV_SRQT_BASIC;
	struct ibv_xrcd *xrcd = mask & IBV_SRQ_INIT_ATTR_XRCD ? attr->xrcd : NULL;
	struct ibv_cq *cq = mask & IBV_SRQ_INIT_ATTR_CQ ? attr->cq : NULL;

	if (type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC)
		errno = -verbs_refuse(EOPNOTSUPP, "only basic and XRC SRQs are simulated");
	else if (mask >= IBV_SRQ_INIT_ATTR_RESERVED || !(mask & IBV_SRQ_INIT_ATTR_PD) ||
		 !attr->pd || attr->pd->context != context)
		errno = -verbs_refuse(EINVAL,
				      "an SRQ needs a PD of its context, and known attributes");
	else if (type == IBV_SRQT_BASIC)
		return create_srq(attr->pd, &attr->attr, attr->srq_context, NULL, NULL);
	else if (!xrcd || !cq || xrcd->context != context || cq->context != context)
		errno = -verbs_refuse(EINVAL, "an XRC SRQ needs a domain and a CQ of its context");
	else
		return create_srq(attr->pd, &attr->attr, attr->srq_context, xrcd, cq);
	return NULL;
}

static int modify_srq(struct srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	const uint32_t max_wr = mask & IBV_SRQ_MAX_WR ? attr->max_wr : srq->queue.capacity;
	const uint32_t limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	int ret = check_srq_size(max_wr, 0);

	if (ret)
		return ret;
	if (mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return verbs_refuse(EINVAL, "the SRQ attribute mask %#x is unknown",
				    (unsigned int)mask);
	if (limit > max_wr || srq->queue.count > max_wr)
		return verbs_refuse(EINVAL,
				    "an SRQ cannot be smaller than its limit or its contents");
	if (max_wr != srq->queue.capacity)
		ret = receive_queue_resize(&srq->queue, max_wr);
	if (ret)
		return ret;
	srq->limit = limit;
	return 0;
}

API int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	int ret;

	verbs_enter();
	ret = context_check(srq->context);
	return verbs_leave(ret ? ret : modify_srq(srq_of(srq), srq_attr, srq_attr_mask));
}

API int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
	const struct srq *own = srq_of(srq);

	verbs_enter();
	*srq_attr = (struct ibv_srq_attr){ own->queue.capacity, own->queue.max_sge, own->limit };
	return verbs_leave(context_check(srq->context));
}

API int ibv_destroy_srq(struct ibv_srq *srq)
{
	struct srq *own = srq_of(srq);

	verbs_enter();
	if (own->users)
		return verbs_leave(verbs_refuse(EBUSY, "%u QPs still use the SRQ", own->users));
	if (own->xrcd)
		xrc_remove_srq(own);
	event_queue_forget(&context_of(srq->context)->events, &own->unacked);
	pd_count_user(srq->pd, -1);
	free_srq(own);
	engine_leave();
	return 0;
}

int operation_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int ret = 0;

	verbs_enter();
	while (wr && !(ret = receive_queue_post(&srq_of(srq)->queue, wr)))
		wr = wr->next;
	if (ret)
		*bad = wr;
	return verbs_leave(ret);
}
