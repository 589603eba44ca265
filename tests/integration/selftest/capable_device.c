// SPDX-License-Identifier: BSD-2-Clause
/*
 * A preload that gives a device XRC and ECE, which no emulated device has. The connection manager
 * sees real XRC ids and carries the options. Underneath, an XRC QP is an RC one, the receiver's SRQ
 * is a basic one, and a send fails unless it names that SRQ.
 *
 * With FAULT=fickle-ece, a QP has other options each time it is asked.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

#define SRQ_NUMBER 0x123456
#define VENDOR	   0xabcdef

static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static struct ibv_srq *srq;
static struct ibv_cq *srq_cq;
static struct ibv_qp *xrc_qp;
static uint32_t ece_options = 0x30000007;

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	static struct ibv_xrcd xrcd;

	(void)attr;
	xrcd.context = context;
	return &xrcd;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	(void)xrcd;
	return 0;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq_init_attr basic = { .attr = attr->attr };

	(void)context;
	errno = EINVAL;
	if (attr->srq_type != IBV_SRQT_XRC || !attr->xrcd)
		return NULL;
	srq_cq = attr->cq;
	srq = ibv_create_srq(attr->pd, &basic);
	return srq;
}

static int get_srq_num(struct ibv_srq *queue, uint32_t *number)
{
	*number = SRQ_NUMBER;
	return queue == srq ? 0 : EINVAL;
}

static struct ibv_qp *create_receiver(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr rc = {
		.send_cq = srq_cq,
		.recv_cq = srq_cq,
		.srq = srq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	(void)context;
	errno = EINVAL;
	if (attr->qp_type != IBV_QPT_XRC_RECV || !attr->xrcd || !srq)
		return NULL;
	xrc_qp = REAL(ibv_create_qp)(srq->pd, &rc);
	return xrc_qp;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp_init_attr rc = *qp_init_attr;

	if (qp_init_attr->qp_type != IBV_QPT_XRC_SEND)
		return REAL(ibv_create_qp)(pd, qp_init_attr);
	rc.qp_type = IBV_QPT_RC;
	rc.recv_cq = rc.send_cq;
	rc.cap.max_recv_wr = rc.cap.max_recv_sge = 1;
	xrc_qp = REAL(ibv_create_qp)(pd, &rc);
	return xrc_qp;
}

/* Each half of XRC is given only half of the attributes that RC requires. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (qp == xrc_qp && attr->qp_state == IBV_QPS_RTR)
		attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	if (qp == xrc_qp && attr->qp_state == IBV_QPS_RTS)
		attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |
			     IBV_QP_TIMEOUT;
	return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (qp == xrc_qp && (srq || wr->qp_type.xrc.remote_srqn != SRQ_NUMBER))
		return EINVAL;
	return real_post_send(qp, wr, bad);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);
	struct verbs_context *verbs = context ? verbs_get_ctx(context) : NULL;

	if (verbs) {
		verbs->open_xrcd = open_xrcd;
		verbs->close_xrcd = close_xrcd;
		verbs->create_srq_ex = create_srq_ex;
		verbs->get_srq_num = get_srq_num;
		verbs->create_qp_ex = create_receiver;
		real_post_send = context->ops.post_send;
		context->ops.post_send = post_send;
	}
	return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	const int error = REAL(ibv_query_device)(context, device_attr);

	device_attr->device_cap_flags |= IBV_DEVICE_XRC;
	return error;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	const char *fault = getenv("FAULT");
	static uint32_t vendor = VENDOR;

	(void)qp;
	if (fault && !strcmp(fault, "fickle-ece"))
		vendor++;
	*ece = (struct ibv_ece){ .vendor_id = vendor, .options = ece_options };
	return 0;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	(void)qp;
	ece_options &= ece->options;
	return ece->vendor_id == VENDOR ? 0 : EINVAL;
}
