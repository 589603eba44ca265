// SPDX-License-Identifier: BSD-2-Clause
#include "cm/qp/qp.h"

#include <assert.h>

#include "cm/id/call.h"
#include "cm/id/qkey.h"
#include "cm/qp/attach.h"
#include "cm/qp/cq.h"
#include "cm/qp/ece.h"
#include "cm/qp/qp_state.h"
#include "common/verbs.h"

/* The plain attributes are the start of the extended ones. */
#define PLAIN_ATTR_SIZE offsetof(struct ibv_qp_init_attr_ex, comp_mask)
static_assert(PLAIN_ATTR_SIZE == offsetof(struct ibv_qp_init_attr, sq_sig_all) + sizeof(int),
	      "struct ibv_qp_init_attr_ex extends struct ibv_qp_init_attr");

int qp_choose_pd(const struct id *id, struct ibv_pd **pd)
{
	const int ret = id_need_device(id);

	if (ret)
		return ret;
	if (!*pd)
		*pd = id->pub.pd ? id->pub.pd : id->device->pd;
	if ((*pd)->context != id->pub.verbs)
		return refuse(id, EINVAL, "the PD does not belong to id->verbs");
	return 0;
}

static int choose_cq(const struct id *id, struct ibv_cq *held, struct ibv_cq **wanted)
{
	if (held && *wanted && *wanted != held)
		return refuse(id, EINVAL, "the id already has another CQ for that direction");
	if (held)
		*wanted = held;
	return 0;
}

/* Fills in whatever the id or its device already has. */
static int complete_attr(const struct id *id, struct ibv_qp_init_attr_ex *attr)
{
	int ret;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD))
		attr->pd = NULL;
	attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	ret = qp_choose_pd(id, &attr->pd);
	if (!ret)
		ret = choose_cq(id, id->pub.send_cq, &attr->send_cq);
	if (!ret)
		ret = choose_cq(id, id->pub.recv_cq, &attr->recv_cq);
	if (ret)
		return ret;

	if (!attr->srq)
		attr->srq = id->pub.srq;
	if (attr->qp_type != IBV_QPT_XRC_RECV ||
	    ((attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) && attr->xrcd))
		return 0;
	attr->comp_mask |= IBV_QP_INIT_ATTR_XRCD;
	return device_get_xrcd(id->device, &attr->xrcd);
}

static int start(struct id *id, struct ibv_qp *qp)
{
	int ret = ece_read_offer(id, qp);

	if (!ret)
		ret = ece_apply_request(id, qp);
	if (!ret)
		ret = qp_start(id, qp);
	if (!ret && id->remote_ece.vendor_id)
		ret = ece_read_offer(id, qp);
	return ret;
}

static int create_started(struct id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp = verbs_create_qp(id->pub.verbs, attr);
	int ret;

	if (!qp) {
		ret = creation_error();
		trace_error(id, "the device refuses the QP: %s", trace_result(ret));
		return ret;
	}
	ret = start(id, qp);
	if (ret) {
		ibv_destroy_qp(qp);
		return ret;
	}
	id->pub.qp = qp;
	id->qp_qkey = qkey_current(id);
	if (qp->pd)
		id->pub.pd = qp->pd;
	return 0;
}

static int create_with_cqs(struct id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct cq_pair made;
	int ret = cqs_create(id, attr->send_cq ? 0 : attr->cap.max_send_wr,
			     attr->recv_cq ? 0 : attr->cap.max_recv_wr, &made);

	if (ret)
		return ret;
	if (made.send.cq)
		attr->send_cq = made.send.cq;
	if (made.recv.cq)
		attr->recv_cq = made.recv.cq;

	ret = create_started(id, attr);
	if (ret)
		cqs_destroy(&made);
	else
		cqs_give(id, &made);
	return ret;
}

/* Works on the caller's struct, whose size depends on the headers that it was built with. */
static int create_locked(struct id *id, struct ibv_qp_init_attr_ex *attr)
{
	char original[offsetof(struct ibv_qp_init_attr_ex, create_flags)];
	int ret;

	if (id->pub.qp)
		return refuse(id, EINVAL, "the id has a QP already");

	memcpy(original, attr, sizeof(original));
	ret = complete_attr(id, attr);
	if (!ret)
		ret = create_with_cqs(id, attr);
	/* A second try must not find pointers to the CQs that were just destroyed. */
	if (ret)
		memcpy(attr, original, sizeof(original));
	return ret;
}

int qp_create(struct id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	int ret;

	if (!attr)
		return -EINVAL;
	memcpy(&extended, attr, PLAIN_ATTR_SIZE);
	ret = id_locked(id, create_locked(id, &extended));
	if (!ret)
		memcpy(attr, &extended, PLAIN_ATTR_SIZE);
	return ret;
}

int qp_destroy(struct id *id)
{
	struct cq_pair cqs = { 0 };
	struct ibv_qp *qp;
	int state;
	int ret;

	/* Not id_enter(): the holder of the event that a destroy is waiting for may do this. */
	ret = id_lock(id);
	if (ret)
		return ret;
	/* The kernel refuses to destroy a QP that is attached to a group. */
	for (struct membership *member = id->memberships; member; member = member->next)
		group_detach(member);
	qp = id->pub.qp;
	id->pub.qp = NULL;
	if (id->pub.qp_type != IBV_QPT_XRC_RECV || !id->pub.srq)
		cqs = cqs_take(id);
	id_leave(id, 0);

	/* Unlocked: this waits for acknowledgements from threads that may be reading our events. */
	state = cancel_disable();
	ret = qp ? verbs_error(ibv_destroy_qp(qp)) : 0;
	cqs_destroy(&cqs);
	cancel_restore(state);
	return ret;
}

API int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *qp_init_attr)
{
	return id_result(id_of(id), qp_create(id_of(id), pd, qp_init_attr));
}

API int rdma_create_qp_ex(struct rdma_cm_id *pub, struct ibv_qp_init_attr_ex *qp_init_attr)
{
	struct id *id = id_of(pub);

	return id_result(id,
			 qp_init_attr ? id_locked(id, create_locked(id, qp_init_attr)) : -EINVAL);
}

API void rdma_destroy_qp(struct rdma_cm_id *id)
{
	id_result(id_of(id), id ? qp_destroy(id_of(id)) : 0);
}
