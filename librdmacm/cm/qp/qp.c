// SPDX-License-Identifier: BSD-2-Clause
#include "cm/qp/qp.h"

#include <assert.h>

#include "cm/id/parts.h"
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

/* Fills in the attributes that the id or its device already has. */
static int complete_attr(const struct id *id, struct ibv_qp_init_attr_ex *attr)
{
	int ret;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD))
		attr->pd = NULL;
	attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	ret = qp_choose_pd(id, &attr->pd);
	if (ret)
		return ret;
	ret = choose_cq(id, id->pub.send_cq, &attr->send_cq);
	if (ret)
		return ret;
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

	if (ret)
		return ret;
	ret = ece_apply_request(id, qp);
	if (ret)
		return ret;
	ret = qp_start(id, qp);
	if (ret)
		return ret;
	return id->ece.remote.vendor_id ? ece_read_offer(id, qp) : 0;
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
	qkey_note_qp(id);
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
static int create_extended(struct id *id, struct ibv_qp_init_attr_ex *attr)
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

	memcpy(&extended, attr, PLAIN_ATTR_SIZE);
	ret = create_extended(id, &extended);
	if (!ret)
		memcpy(attr, &extended, PLAIN_ATTR_SIZE);
	return ret;
}

int qp_destroy(struct id *id)
{
	struct ibv_qp *qp = id->pub.qp;
	const struct membership *membership;
	struct cq_pair cqs = { 0 };

	/* The kernel refuses to destroy a QP that is attached to a group. */
	list_for_each(membership, &id->memberships, node)
		group_detach(membership);
	id->pub.qp = NULL;
	if (id->pub.qp_type != IBV_QPT_XRC_RECV || !id->pub.srq)
		cqs = cqs_take(id);
	return queues_destroy(id, qp, NULL, &cqs);
}

API int rdma_create_qp(struct rdma_cm_id *pub, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *qp_init_attr)
{
	struct id *id = id_of(pub);

	if (!qp_init_attr)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, qp_create(id, pd, qp_init_attr));
}

API int rdma_create_qp_ex(struct rdma_cm_id *pub, struct ibv_qp_init_attr_ex *qp_init_attr)
{
	struct id *id = id_of(pub);

	if (!qp_init_attr)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, create_extended(id, qp_init_attr));
}

API void rdma_destroy_qp(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!id)
		api_result(NULL, 0);
	else if (call_enter_for_cleanup(id))
		call_leave(id, qp_destroy(id));
}
