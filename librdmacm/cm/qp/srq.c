// SPDX-License-Identifier: BSD-2-Clause

#include <rdma/rdma_verbs.h>

#include "cm/qp/qp.h"
#include "common/verbs.h"

/* An XRC SRQ also needs a domain and a CQ. */
static int complete_xrc_attr(struct id *id, struct ibv_srq_init_attr_ex *attr, struct cq_pair *made)
{
	int ret = 0;

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_XRCD) || !attr->xrcd)
		ret = device_get_xrcd(id->device, &attr->xrcd);
	if (!ret && (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ) || !attr->cq)) {
		ret = cqs_create(id, 0, id->pub.recv_cq ? 0 : attr->attr.max_wr, made);
		attr->cq = id->pub.recv_cq ? id->pub.recv_cq : made->recv.cq;
	}
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	return ret || attr->cq ? ret : refuse(id, EINVAL, "an SRQ needs at least one entry");
}

static int complete_and_create(struct id *id, struct ibv_srq_init_attr_ex *attr)
{
	struct cq_pair made = { 0 };
	int ret;

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD))
		attr->pd = NULL;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
	ret = qp_choose_pd(id, &attr->pd);
	if (ret)
		return ret;
	if (attr->srq_type == IBV_SRQT_XRC)
		ret = complete_xrc_attr(id, attr, &made);
	if (ret)
		return ret;

	id->pub.srq = verbs_create_srq(id->pub.verbs, attr);
	if (!id->pub.srq) {
		ret = creation_error();
		trace_error(id, "the device refuses the SRQ: %s", trace_result(ret));
		cqs_destroy(&made);
		return ret;
	}
	cqs_give(id, &made);
	return 0;
}

/* Works on the caller's struct, whose size depends on the headers that it was built with. */
static int create_extended(struct id *id, struct ibv_srq_init_attr_ex *attr)
{
	char original[offsetof(struct ibv_srq_init_attr_ex, tm_cap)];
	int ret;

	if (!attr || !(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
		return refuse(id, EINVAL, "the attributes lack IBV_SRQ_INIT_ATTR_TYPE");
	if (id->pub.srq)
		return refuse(id, EINVAL, "the id has an SRQ already");

	memcpy(original, attr, sizeof(original));
	ret = complete_and_create(id, attr);
	if (ret)
		memcpy(attr, original, sizeof(original));
	return ret;
}

static int create_plain(struct id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = id->pub.qp_type == IBV_QPT_XRC_RECV ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
		.pd = pd,
	};
	const int ret = create_extended(id, &extended);

	attr->attr = extended.attr;
	return ret;
}

int srq_destroy(struct id *id)
{
	struct ibv_srq *srq = id->pub.srq;
	struct cq_pair cqs = { 0 };

	if (srq && id->pub.qp && id->pub.qp->srq == srq)
		return refuse(id, EBUSY, "the QP still uses the SRQ: destroy it first");
	id->pub.srq = NULL;
	if (!id->pub.qp)
		cqs = cqs_take(id);
	return queues_destroy(id, NULL, srq, &cqs);
}

API int rdma_create_srq(struct rdma_cm_id *pub, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct id *id = id_of(pub);

	if (!attr)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, create_plain(id, pd, attr));
}

API int rdma_create_srq_ex(struct rdma_cm_id *pub, struct ibv_srq_init_attr_ex *attr)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, create_extended(id, attr));
}

API void rdma_destroy_srq(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!id)
		api_result(NULL, 0);
	else if (call_enter_for_cleanup(id))
		call_leave(id, srq_destroy(id));
}
