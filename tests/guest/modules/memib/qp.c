// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: their life and their states. */
#include "multicast.h"

#define PSN_MASK	  GENMASK(23, 0)
#define QPN_MASK	  GENMASK(23, 0)
#define STRICT_MAX_INLINE 48 /* as on Intel's X722 */
#define BLOCKS_PER_SEND	  4  /* mlx5's max_qp_wr may count 64-byte blocks */
#define MAX_RETRIES	  7
#define MAX_TIMER	  31

static int check_new_qp(const struct ib_qp_init_attr *init)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (init->create_flags || (init->qp_type != IB_QPT_SMI && init->qp_type != IB_QPT_GSI &&
				   init->qp_type != IB_QPT_UD && init->qp_type != IB_QPT_RC))
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq || cap->max_send_wr > MEMIB_MAX_WR ||
	    cap->max_send_sge > MEMIB_MAX_SGE || cap->max_inline_data > MEMIB_MAX_INLINE)
		return -EINVAL;
	if (!init->srq && (cap->max_recv_wr > MEMIB_MAX_WR || cap->max_recv_sge > MEMIB_MAX_SGE))
		return -EINVAL;
	return 0;
}

/* Hardware gives more than was asked for where it costs nothing. */
static int grant_sends(const struct memib_qp *qp, struct ib_qp_cap *cap)
{
	if (memib_is_strict(queues, qp) && cap->max_send_wr > MEMIB_MAX_WR / BLOCKS_PER_SEND)
		return -EINVAL;
	if (memib_traits.no_inline)
		cap->max_inline_data = 0;
	else if (!memib_is_strict(inline, qp))
		cap->max_inline_data = MEMIB_MAX_INLINE;
	else if (cap->max_inline_data > STRICT_MAX_INLINE)
		return -EINVAL;
	return 0;
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct memib_qp *qp = to_memib(qp, ibqp);
	struct ib_qp_cap *cap = &init->cap;
	int error = check_new_qp(init) ?: grant_sends(qp, cap);

	if (error)
		return error;
	if (init->srq)
		cap->max_recv_wr = cap->max_recv_sge = 0;
	qp->attr.cap = *cap;
	qp->attr.port_num = init->port_num ?: 1;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	memib_queue_init(&qp->sends, cap->max_send_wr, cap->max_send_sge);
	memib_queue_init(&qp->receives, cap->max_recv_wr, cap->max_recv_sge);
	INIT_LIST_HEAD(&qp->attachments);
	INIT_LIST_HEAD(&qp->stalled_link);
	return memib_publish_qp(ibqp);
}

static void reset_qp(struct memib_qp *qp)
{
	memib_rc_reset(qp);
	qp->sends_polled = qp->sends_ended;
	memib_queue_clear(&qp->sends);
	memib_queue_clear(&qp->receives);
	memib_cq_purge(to_memib(cq, qp->ib.send_cq), qp);
	memib_cq_purge(to_memib(cq, qp->ib.recv_cq), qp);
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct memib_qp *qp = to_memib(qp, ibqp);

	memib_withdraw_qp(ibqp);
	spin_lock_irq(&memib_lock);
	memib_detach_all(qp);
	reset_qp(qp);
	spin_unlock_irq(&memib_lock);
	return 0;
}

static bool is_unicast(const struct rdma_ah_attr *address)
{
	const u8 rate = rdma_ah_get_static_rate(address);

	return rdma_ah_get_dlid(address) < be16_to_cpu(IB_MULTICAST_LID_BASE) &&
	       (rate == IB_RATE_PORT_CURRENT || ib_rate_to_mbps(rate) > 0);
}

/*
 * The ranges are those that rdmavt checks. The rule on the pkey goes beyond any driver's: it
 * stands for firmware that has only ever seen the masks of upstream's library.
 */
static bool passes_strict_checks(enum ib_qp_state state, const struct ib_qp_attr *attr, int mask)
{
	return !(state == IB_QPS_RTR && (mask & IB_QP_PKEY_INDEX)) &&
	       (!(mask & IB_QP_AV) || is_unicast(&attr->ah_attr)) &&
	       (!(mask & IB_QP_DEST_QPN) || attr->dest_qp_num <= QPN_MASK) &&
	       (!(mask & IB_QP_RETRY_CNT) || attr->retry_cnt <= MAX_RETRIES) &&
	       (!(mask & IB_QP_RNR_RETRY) || attr->rnr_retry <= MAX_RETRIES) &&
	       (!(mask & IB_QP_MIN_RNR_TIMER) || attr->min_rnr_timer <= MAX_TIMER);
}

static bool may_modify(const struct memib_qp *qp, enum ib_qp_state state,
		       const struct ib_qp_attr *attr, int mask)
{
	const int max_mtu = memib_traits.omni_path ? (int)OPA_MTU_10240 : (int)MEMIB_MTU;

	if (memib_is_strict(masks, qp) && !passes_strict_checks(state, attr, mask))
		return false;
	return !(mask & ~IB_QP_ATTR_STANDARD_BITS) && state != IB_QPS_SQD &&
	       ib_modify_qp_is_ok(qp->attr.qp_state, state, qp->ib.qp_type, mask) &&
	       (!(mask & IB_QP_PKEY_INDEX) || attr->pkey_index < memib_pkey_table_size()) &&
	       (!(mask & IB_QP_PORT) || rdma_is_port_valid(qp->ib.device, attr->port_num)) &&
	       (!(mask & IB_QP_PATH_MTU) ||
		(attr->path_mtu >= IB_MTU_256 && attr->path_mtu <= max_mtu)) &&
	       (!(mask & IB_QP_MAX_QP_RD_ATOMIC) || attr->max_rd_atomic <= MEMIB_MAX_RD_ATOMIC) &&
	       (!(mask & IB_QP_MAX_DEST_RD_ATOMIC) ||
		attr->max_dest_rd_atomic <= MEMIB_MAX_RD_ATOMIC);
}

static void take_attributes(struct ib_qp_attr *own, const struct ib_qp_attr *attr, int mask)
{
#define TAKE(bit, field) (own->field = mask & (bit) ? attr->field : own->field)
	TAKE(IB_QP_ACCESS_FLAGS, qp_access_flags);
	TAKE(IB_QP_PKEY_INDEX, pkey_index);
	TAKE(IB_QP_PORT, port_num);
	TAKE(IB_QP_QKEY, qkey);
	TAKE(IB_QP_AV, ah_attr);
	TAKE(IB_QP_PATH_MTU, path_mtu);
	TAKE(IB_QP_TIMEOUT, timeout);
	TAKE(IB_QP_RETRY_CNT, retry_cnt);
	TAKE(IB_QP_RNR_RETRY, rnr_retry);
	TAKE(IB_QP_MIN_RNR_TIMER, min_rnr_timer);
	TAKE(IB_QP_RQ_PSN, rq_psn);
	TAKE(IB_QP_SQ_PSN, sq_psn);
	TAKE(IB_QP_DEST_QPN, dest_qp_num);
	TAKE(IB_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	TAKE(IB_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
#undef TAKE
	own->rq_psn &= PSN_MASK;
	own->sq_psn &= PSN_MASK;
	/* The caller owns the reference to sgid_attr. */
	own->ah_attr.grh.sgid_attr = NULL;
}

static void enter_state(struct memib_qp *qp, enum ib_qp_state state)
{
	if (state == IB_QPS_ERR)
		memib_fail_qp(qp);
	qp->attr.qp_state = state;
	if (state == IB_QPS_RESET)
		reset_qp(qp);
	else if (state == IB_QPS_RTR && qp->ib.qp_type == IB_QPT_RC)
		memib_rc_wake_peer(qp);
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct memib_qp *qp = to_memib(qp, ibqp);
	enum ib_qp_state state;
	unsigned long flags;
	bool allowed;

	spin_lock_irqsave(&memib_lock, flags);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->attr.qp_state;
	allowed = may_modify(qp, state, attr, mask);
	if (allowed) {
		take_attributes(&qp->attr, attr, mask);
		enter_state(qp, state);
	}
	spin_unlock_irqrestore(&memib_lock, flags);
	return allowed ? 0 : -EINVAL;
}

static int query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	const struct memib_qp *qp = to_memib(qp, ibqp);
	unsigned long flags;

	spin_lock_irqsave(&memib_lock, flags);
	*attr = qp->attr;
	spin_unlock_irqrestore(&memib_lock, flags);
	attr->cur_qp_state = attr->qp_state;
	init->cap = attr->cap;
	init->qp_type = ibqp->qp_type;
	init->sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	return 0;
}

const struct ib_device_ops memib_qp_ops = {
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, memib_qp, ib),
};
