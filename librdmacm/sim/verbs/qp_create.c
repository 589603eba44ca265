/* SPDX-License-Identifier: BSD-2-Clause */
/* Creating, querying and destroying QPs. */
#include <stdlib.h>
#include <sys/param.h>

#include "common/fork.h"
#include "sim/libc/session.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/newer_verbs.h"
#include "sim/verbs/qp.h"

/* Drops the attributes that the QP's type ignores. */
static struct ibv_qp_init_attr normalize(const struct ibv_qp_init_attr *given)
{
	struct ibv_qp_init_attr init = *given;

	if (init.qp_type == IBV_QPT_XRC_RECV)
		return (struct ibv_qp_init_attr){ .qp_context = init.qp_context,
						  .qp_type = init.qp_type };
	if (init.qp_type == IBV_QPT_XRC_SEND) {
		init.recv_cq = NULL;
		init.srq = NULL;
		init.cap.max_recv_wr = 0;
		init.cap.max_recv_sge = 0;
	}
	return init;
}

static int check_request(const struct ibv_pd *pd, const struct ibv_qp_init_attr *init)
{
	const struct ibv_qp_cap *cap = &init->cap;
	const struct ibv_cq *recv_cq =
		init->qp_type == IBV_QPT_XRC_SEND ? init->send_cq : init->recv_cq;

	if (init->qp_type == IBV_QPT_XRC_RECV)
		return verbs_refuse(EINVAL, "XRC's receiving QP needs a domain of its context");
	if (!type_is_reliable(init->qp_type) && init->qp_type != IBV_QPT_UC &&
	    init->qp_type != IBV_QPT_UD)
		return verbs_refuse(EOPNOTSUPP,
				    "only RC, UC, UD and XRC QPs are simulated, not type %d",
				    (int)init->qp_type);
	if (!init->send_cq || !recv_cq)
		return verbs_refuse(EINVAL, "a QP needs a send CQ and a receive CQ");
	if (init->send_cq->context != pd->context || recv_cq->context != pd->context ||
	    (init->srq && init->srq->context != pd->context))
		return verbs_refuse(EINVAL, "a QP's PD, CQs and SRQ must belong to one context");
	if (init->srq && srq_of(init->srq)->xrcd)
		return verbs_refuse(EINVAL, "an XRC SRQ cannot belong to a QP");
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
	cap->max_recv_sge = init->srq || !init->recv_cq ? 0 : MAX(cap->max_recv_sge, 1);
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

static void count_use(struct qp *qp, int change)
{
	if (qp->ibv.pd)
		pd_count_user(qp->ibv.pd, change);
	cq_count_user(qp->ibv.send_cq, change);
	cq_count_user(qp->ibv.recv_cq, change);
	if (qp->ibv.srq)
		srq_of(qp->ibv.srq)->users += (unsigned int)change;
	if (qp->xrcd)
		qp->xrcd->users += (unsigned int)change;
}

static void free_qp(struct qp *qp)
{
	free(qp->sends.entries);
	free(qp->receives.entries);
	object_free(qp);
}

/* What a QP has beyond struct ibv_qp_init_attr. It has either a PD or an XRC domain. */
struct extras {
	struct ibv_pd *pd;
	struct ibv_xrcd *xrcd;
	const uint64_t *send_operations;
};

static struct qp *allocate(struct ibv_context *context, const struct ibv_qp_init_attr *init,
			   const struct extras *extras, int *ret)
{
	struct qp *qp = object_new(context, OBJECT_QP, sizeof(*qp), ret);

	if (!qp)
		return NULL;
	qp->ibv = (struct ibv_qp){ .context = context,
				   .qp_context = init->qp_context,
				   .pd = extras->pd,
				   .send_cq = init->send_cq,
				   .recv_cq = init->recv_cq,
				   .srq = init->srq,
				   .handle = object_handle(context),
				   .qp_type = init->qp_type };
	qp->shared = init->srq ? srq_of(init->srq) : NULL;
	qp->signals_all = init->sq_sig_all;
	qp->generation = fork_generation();
	if (extras->xrcd) {
		qp->xrcd = xrcd_of(extras->xrcd);
		qp->xrc_domain = qp->xrcd->name;
	}
	return qp;
}

static void publish(struct qp *qp)
{
	struct sim_resource *record = object_record(qp);

	record->type = (uint8_t)qp->ibv.qp_type;
	record->qp_number = qp->ibv.qp_num;
	record->parent = 0;
	if (qp->ibv.pd)
		object_set_parent(qp, qp->ibv.pd);
	count_use(qp, 1);
}

static struct ibv_qp *create(struct ibv_context *context, struct ibv_qp_init_attr *given,
			     const struct extras *extras)
{
	static uint32_t created;
	const struct ibv_qp_init_attr init = normalize(given);
	int ret = extras->xrcd ? 0 : check_request(extras->pd, &init);
	struct qp *qp;

	verbs_enter();
	qp = ret ? NULL : allocate(context, &init, extras, &ret);
	if (!qp)
		return verbs_leave_with(NULL, ret);
	ret = extras->xrcd ? 0 : make_queues(qp, &init);
	if (ret)
		goto err_free;
	ret = extras->send_operations ? batch_enable(qp, *extras->send_operations) : 0;
	if (ret)
		goto err_free;
	ret = engine_start();
	if (ret)
		goto err_free;
	ret = qp_table_add(qp);
	if (ret)
		goto err_free;
	qp->serial = created++;
	qp_rewind(qp);
	ece_reset(qp);
	publish(qp);
	given->cap = qp->attr.cap;
	return verbs_leave_with(qp, 0);

err_free:
	free_qp(qp);
	engine_leave();
	errno = -ret;
	return NULL;
}

API struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	return create(pd->context, qp_init_attr, &(struct extras){ .pd = pd });
}

struct ibv_qp *operation_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	const uint32_t mask = attr->comp_mask;
	uint32_t known =
		IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct extras extras = { 0 };

	if (mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && !attr->create_flags)
		known |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	if (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		extras.send_operations = &attr->send_ops_flags;
	if (attr->qp_type == IBV_QPT_XRC_RECV && mask & IBV_QP_INIT_ATTR_XRCD && attr->xrcd &&
	    attr->xrcd->context == context)
		extras.xrcd = attr->xrcd;
	else if (mask & IBV_QP_INIT_ATTR_PD && attr->pd && attr->pd->context == context)
		extras.pd = attr->pd;

	if (mask & ~known)
		errno = -verbs_refuse(EOPNOTSUPP,
				      "the extended QP attributes %#x are not simulated",
				      mask & ~known);
	else if (!extras.pd && !extras.xrcd)
		errno = -verbs_refuse(EINVAL, "a QP needs a PD or an XRC domain of its context");
	else
		return create(context, (struct ibv_qp_init_attr *)attr, &extras);
	return NULL;
}

static struct qp *find_receiver(uint32_t number, uint32_t domain)
{
	struct qp *qp = qp_table_find(number);

	return qp && qp->ibv.qp_type == IBV_QPT_XRC_RECV && qp->xrc_domain == domain ? qp : NULL;
}

struct ibv_qp *operation_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	const uint32_t needed =
		IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_XRC_RECV };
	struct qp *target;
	uint32_t owner;
	struct qp *qp;
	int ret;

	verbs_enter();
	if ((attr->comp_mask & ~(uint32_t)IBV_QP_OPEN_ATTR_CONTEXT) != needed || !attr->xrcd ||
	    attr->qp_type != IBV_QPT_XRC_RECV)
		return verbs_leave_with(
			NULL,
			verbs_refuse(EINVAL, "opening a QP needs its number, its XRC domain and "
					     "the type IBV_QPT_XRC_RECV"));
	target = find_receiver(attr->qp_num, xrcd_of(attr->xrcd)->name);
	owner = qp_table_owner(attr->qp_num);
	if (!target && (!owner || owner == session_number()))
		return verbs_leave_with(
			NULL, verbs_refuse(EINVAL, "the XRC domain has no QP %#x", attr->qp_num));
	if (attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT)
		init.qp_context = attr->qp_context;
	qp = allocate(context, &init, &(struct extras){ .xrcd = attr->xrcd }, &ret);
	if (!qp)
		return verbs_leave_with(NULL, ret);
	qp->ibv.qp_num = attr->qp_num;
	qp->is_opened = true;
	object_record(qp)->kind = SIM_RESOURCE_NONE;
	count_use(qp, 1);
	if (target)
		target->references++;
	return verbs_leave_with(qp, 0);
}

int qp_resolve(struct ibv_qp *qp, struct qp **found)
{
	struct qp *own = qp_of(qp);

	*found = own->is_opened ? find_receiver(qp->qp_num, own->xrc_domain) : own;
	if (!*found)
		return qp_refuse(own, EOPNOTSUPP,
				 "can be queried and modified only in the process that created it");
	return context_check(qp->context);
}

API int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		     struct ibv_qp_init_attr *init_attr)
{
	struct qp *own;
	int ret;

	verbs_enter();
	ret = qp_resolve(qp, &own);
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

static void drop_reference(const struct qp *opened)
{
	struct qp *target = find_receiver(opened->ibv.qp_num, opened->xrc_domain);

	if (!target || !target->references || --target->references || !target->is_unowned)
		return;
	retire(target);
	free_qp(target);
}

API int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct qp *own = qp_of(qp);
	bool is_kept;

	verbs_enter();
	if (!list_is_empty(&own->attachments) && own->generation == fork_generation() &&
	    !context_check(qp->context))
		return verbs_leave(qp_refuse(own, EBUSY, "is still attached to a multicast group"));
	engine_drain();
	multicast_detach_all(own);
	/* An XRC QP goes on working for as long as this process has opened it. */
	if (own->is_opened)
		drop_reference(own);
	else if (!own->references)
		retire(own);
	/* Another thread may drop a reference during this wait, so this one holds one too. */
	own->is_unowned = true;
	own->references++;
	event_queue_forget(&context_of(qp->context)->events, &own->unacked);
	own->references--;
	is_kept = own->references && qp_table_find(qp->qp_num) == own;
	count_use(own, -1);
	if (!is_kept) {
		qp_table_remove(own);
		free_qp(own);
	}
	engine_leave();
	return 0;
}
