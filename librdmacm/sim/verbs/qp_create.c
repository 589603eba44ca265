/* SPDX-License-Identifier: BSD-2-Clause */
/* Creating, querying and destroying QPs. */
#include <stdlib.h>
#include <sys/param.h>

#include "common/fork.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/newer_verbs.h"
#include "sim/verbs/qp.h"

static int check_request(const struct ibv_pd *pd, const struct ibv_qp_init_attr *init)
{
	const struct ibv_qp_cap *cap = &init->cap;

	if (init->qp_type != IBV_QPT_RC && init->qp_type != IBV_QPT_UC &&
	    init->qp_type != IBV_QPT_UD)
		return verbs_refuse(EOPNOTSUPP, "only RC, UC and UD QPs are simulated, not type %d",
				    (int)init->qp_type);
	if (!init->send_cq || !init->recv_cq)
		return verbs_refuse(EINVAL, "a QP needs a send CQ and a receive CQ");
	if (init->send_cq->context != pd->context || init->recv_cq->context != pd->context ||
	    (init->srq && init->srq->context != pd->context))
		return verbs_refuse(EINVAL, "a QP's PD, CQs and SRQ must belong to one context");
	if (cap->max_send_wr > MAX_WR || (!init->srq && cap->max_recv_wr > MAX_WR))
		return verbs_refuse(EINVAL, "a QP's queue holds at most %d requests", MAX_WR);
	if (cap->max_send_sge > MAX_SGE || (!init->srq && cap->max_recv_sge > MAX_SGE))
		return verbs_refuse(EINVAL, "a request has at most %d SGEs", MAX_SGE);
	if (cap->max_inline_data > MAX_INLINE)
		return verbs_refuse(EINVAL, "at most %d bytes can be inline", MAX_INLINE);
	return 0;
}

static int make_queues(struct qp *qp, const struct ibv_qp_init_attr *init)
{
	struct ibv_qp_cap *cap = &qp->attr.cap;
	size_t room;

	*cap = init->cap;
	cap->max_send_sge = MAX(cap->max_send_sge, 1);
	cap->max_recv_sge = init->srq ? 0 : MAX(cap->max_recv_sge, 1);
	cap->max_recv_wr = init->srq ? 0 : cap->max_recv_wr;
	/* As on devices, inline data takes the place of the list. */
	room = MAX(cap->max_send_sge * sizeof(struct ibv_sge),
		   roundup(cap->max_inline_data, sizeof(struct ibv_sge)));
	cap->max_inline_data = (uint32_t)room;
	qp->sends.stride = sizeof(struct send) + room;
	qp->sends.entries = calloc(MAX(cap->max_send_wr, 1), qp->sends.stride);
	qp->receives.max_sge = cap->max_recv_sge;
	return qp->sends.entries ? receive_queue_resize(&qp->receives, cap->max_recv_wr) : -ENOMEM;
}

static void count_use(struct ibv_qp *qp, int change)
{
	pd_of(qp->pd)->users += (unsigned int)change;
	cq_of(qp->send_cq)->users += (unsigned int)change;
	cq_of(qp->recv_cq)->users += (unsigned int)change;
	if (qp->srq)
		srq_of(qp->srq)->users += (unsigned int)change;
}

static void free_qp(struct qp *qp)
{
	usage_remove(&qp->usage);
	free(qp->sends.entries);
	free(qp->receives.entries);
	object_free(qp->ibv.context, OBJECT_QP, qp);
}

API struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	int ret = check_request(pd, qp_init_attr);
	struct qp *qp;

	verbs_enter();
	qp = ret ? NULL : object_new(pd->context, OBJECT_QP, sizeof(*qp), &ret);
	if (!qp)
		return verbs_leave_with(NULL, ret);
	qp->ibv = (struct ibv_qp){ .context = pd->context,
				   .qp_context = qp_init_attr->qp_context,
				   .pd = pd,
				   .send_cq = qp_init_attr->send_cq,
				   .recv_cq = qp_init_attr->recv_cq,
				   .srq = qp_init_attr->srq,
				   .handle = object_handle(pd->context),
				   .qp_type = qp_init_attr->qp_type };
	qp->signals_all = qp_init_attr->sq_sig_all;
	qp->generation = fork_generation();
	ret = make_queues(qp, qp_init_attr);
	if (ret)
		goto err_free;
	ret = usage_add(&qp->usage, &(struct sim_resource){ 0 });
	if (ret)
		goto err_free;
	ret = engine_start();
	if (ret)
		goto err_free;
	ret = qp_table_add(qp);
	if (ret)
		goto err_free;
	qp_rewind(qp);
	count_use(&qp->ibv, 1);
	qp_init_attr->cap = qp->attr.cap;
	return verbs_leave_with(qp, 0);

err_free:
	free_qp(qp);
	engine_leave();
	errno = -ret;
	return NULL;
}

struct ibv_qp *operation_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	const uint32_t harmless = attr->create_flags ? 0 : IBV_QP_INIT_ATTR_CREATE_FLAGS;

	if (attr->comp_mask & ~(IBV_QP_INIT_ATTR_PD | harmless))
		errno = -verbs_refuse(EOPNOTSUPP,
				      "the extended QP attributes %#x are not simulated",
				      attr->comp_mask);
	else if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd ||
		 attr->pd->context != context)
		errno = -verbs_refuse(EINVAL, "a QP needs a PD of its context");
	else
		return ibv_create_qp(attr->pd, (struct ibv_qp_init_attr *)attr);
	return NULL;
}

API int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		     struct ibv_qp_init_attr *init_attr)
{
	const struct qp *own = qp_of(qp);
	int ret;

	verbs_enter();
	ret = context_check(qp->context);
	if (ret)
		return verbs_leave(ret);
	engine_drain();
	*attr = own->attr;
	attr->cur_qp_state = attr->qp_state;
	*init_attr =
		(struct ibv_qp_init_attr){ qp->qp_context, qp->send_cq, qp->recv_cq,	 qp->srq,
					   own->attr.cap,  qp->qp_type, own->signals_all };
	if (attr_mask & IBV_QP_STATE)
		qp->state = attr->qp_state;
	return verbs_leave(0);
}

API int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	(void)qp;
	(void)op;
	(void)flags;
	return 0; /* only a write's last bytes are ordered */
}

static void retire(struct qp *qp)
{
	qp_table_remove(qp);
	qp_clear(qp);
}

void qp_retire_all(struct ibv_context *context)
{
	engine_drain();
	for (struct qp *qp = qp_table_next(NULL); qp; qp = qp_table_next(qp))
		if (qp->ibv.context == context) {
			multicast_detach_all(qp);
			retire(qp);
		}
}

API int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct qp *own = qp_of(qp);

	verbs_enter();
	if (!list_is_empty(&own->attachments) && own->generation == fork_generation() &&
	    !context_check(qp->context))
		return verbs_leave(qp_refuse(own, EBUSY, "is still attached to a multicast group"));
	engine_drain();
	multicast_detach_all(own);
	retire(own);
	event_queue_forget(&context_of(qp->context)->events, &own->unacked);
	count_use(qp, -1);
	free_qp(own);
	engine_leave();
	return 0;
}
