// SPDX-License-Identifier: BSD-2-Clause
#include "fake_xrc.h"

#include <fcntl.h>
#include <stdlib.h>

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	require(memory, "out of memory");
	return memory;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct ibv_xrcd *xrcd = allocate(sizeof(*xrcd));

	require(attr->comp_mask == (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS) &&
			attr->fd == -1 && attr->oflags == O_CREAT,
		"the domain is not a new, private one");
	xrcd->context = context;
	return xrcd;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	free(xrcd);
	return 0;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	const uint32_t needed = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
				IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	struct fake_srq *fake = allocate(sizeof(*fake));

	require(attr->comp_mask == needed && attr->srq_type == IBV_SRQT_XRC && attr->pd &&
			attr->cq && attr->xrcd && attr->xrcd->context == context,
		"an XRC SRQ needs a PD, a CQ and a domain of its device");
	fake->srq = (struct ibv_srq){ .context = context, .pd = attr->pd };
	fake->attr = *attr;
	return &fake->srq;
}

static int destroy_srq(struct ibv_srq *srq)
{
	free(srq);
	return 0;
}

static struct fake_qp *new_qp(struct ibv_context *context, enum ibv_qp_type type)
{
	struct fake_qp *fake = allocate(sizeof(*fake));

	fake->qp.context = context;
	fake->qp.qp_type = type;
	fake->qp.qp_num = unused_qp_number();
	return fake;
}

static struct ibv_qp *create_sending_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct fake_qp *fake = new_qp(pd->context, attr->qp_type);

	require(attr->qp_type == IBV_QPT_XRC_SEND && attr->send_cq,
		"a QP without a domain has to be XRC_SEND, with a send CQ");
	fake->qp.pd = pd;
	fake->qp.send_cq = attr->send_cq;
	return &fake->qp;
}

/* Like a real XRC receiving QP, the fake has no PD, CQ or SRQ. */
static struct ibv_qp *create_receiving_qp(struct ibv_context *context,
					  struct ibv_qp_init_attr_ex *attr)
{
	struct fake_qp *fake = new_qp(context, attr->qp_type);

	require(attr->qp_type == IBV_QPT_XRC_RECV && (attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) &&
			attr->xrcd && attr->xrcd->context == context,
		"an extended QP has to be XRC_RECV, with a domain of its device");
	fake->xrcd = attr->xrcd;
	return &fake->qp;
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct fake_qp *fake = (struct fake_qp *)qp;

	append_word(fake->states, sizeof(fake->states), "%s", qp_state_name(attr->qp_state));
	fake->moves[attr->qp_state].attr = *attr;
	fake->moves[attr->qp_state].mask = mask;
	return 0;
}

static int destroy_qp(struct ibv_qp *qp)
{
	free(qp);
	return 0;
}

static int lack_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	(void)qp;
	(void)ece;
	return EOPNOTSUPP;
}

void fake_xrc(void)
{
	injected_verbs.open_xrcd = open_xrcd;
	injected_verbs.close_xrcd = close_xrcd;
	injected_verbs.create_srq_ex = create_srq_ex;
	injected_verbs.destroy_srq = destroy_srq;
	injected_verbs.create_qp = create_sending_qp;
	injected_verbs.create_qp_ex = create_receiving_qp;
	injected_verbs.modify_qp = modify_qp;
	injected_verbs.destroy_qp = destroy_qp;
	injected_verbs.query_ece = lack_ece;
	injected_verbs.set_ece = lack_ece;
}
