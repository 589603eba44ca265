// SPDX-License-Identifier: GPL-2.0
/*
 * Delivery on reliable connections. A send whose peer is absent or has no receive is stalled: it
 * is tried again until it succeeds or a real QP would have run out of retries.
 */
#include "memib.h"

#define RETRY_INTERVAL	     msecs_to_jiffies(20)
#define ACK_TIMEOUT_UNIT_NS  4096ULL
#define ACK_TIMEOUT_EXPONENT GENMASK(4, 0)
#define RNR_RETRY_FOREVER    7
#define LONGEST_RNR_DELAY    msecs_to_jiffies(656)
/* Under emulation a peer can take this long just to get its QP ready. */
#define MIN_STALL_LIMIT (2 * HZ)

static void retry_stalled(struct work_struct *work);

static LIST_HEAD(stalled_qps);
static DECLARE_DELAYED_WORK(retry_work, retry_stalled);

static struct memib_qp *addressee(const struct memib_qp *qp)
{
	struct memib_qp *peer =
		memib_find_qp(rdma_ah_get_dlid(&qp->attr.ah_attr), qp->attr.dest_qp_num);

	if (!peer || peer->ib.qp_type != IB_QPT_RC)
		return NULL;
	return memib_port_accepts(memib_qp_port(peer), &qp->attr.ah_attr) ? peer : NULL;
}

/* The QP that would acknowledge this one's packets. Sequence numbers never advance here. */
static struct memib_qp *connected_peer(const struct memib_qp *qp)
{
	struct memib_qp *peer = addressee(qp);

	if (!peer || !memib_can_receive(peer) || addressee(peer) != qp ||
	    !memib_pkeys_match(memib_qp_pkey(peer), memib_qp_pkey(qp)) ||
	    peer->attr.rq_psn != qp->attr.sq_psn)
		return NULL;
	return peer;
}

static bool has_immediate(const struct memib_request *send)
{
	return send->opcode == IB_WR_SEND_WITH_IMM || send->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
}

static void end_receive(struct memib_qp *peer, const struct memib_request *send,
			enum ib_wc_status status)
{
	struct ib_wc wc = {
		.status = status,
		.opcode = send->opcode == IB_WR_RDMA_WRITE_WITH_IMM ? IB_WC_RECV_RDMA_WITH_IMM
								    : IB_WC_RECV,
		.byte_len = send->length,
		.src_qp = peer->attr.dest_qp_num,
		.slid = rdma_ah_get_dlid(&peer->attr.ah_attr),
		.wc_flags = has_immediate(send) ? IB_WC_WITH_IMM : 0,
		.ex.imm_data = send->immediate,
	};

	memib_complete_receive(peer, &wc, send->flags & IB_SEND_SOLICITED);
}

static enum ib_wc_status send_message(struct memib_qp *qp, struct memib_qp *peer,
				      const struct memib_request *send)
{
	const struct memib_buffer source = memib_request_buffer(qp->ib.pd, send, 0);
	const struct memib_buffer target = memib_receive_buffer(peer);

	if (send->length > memib_next_receive(peer)->length) {
		end_receive(peer, send, IB_WC_LOC_LEN_ERR);
		return IB_WC_REM_INV_REQ_ERR;
	}
	switch (memib_copy(&target, 0, &source, send->length)) {
	case MEMIB_BAD_SOURCE:
		return IB_WC_LOC_PROT_ERR;
	case MEMIB_BAD_TARGET:
		end_receive(peer, send, IB_WC_LOC_PROT_ERR);
		return IB_WC_REM_OP_ERR;
	default:
		end_receive(peer, send, IB_WC_SUCCESS);
		return IB_WC_SUCCESS;
	}
}

static enum ib_wc_status access_memory(struct memib_qp *qp, struct memib_qp *peer,
				       const struct memib_request *send)
{
	bool read = send->opcode == IB_WR_RDMA_READ;
	const struct memib_buffer local =
		memib_request_buffer(qp->ib.pd, send, read ? IB_ACCESS_LOCAL_WRITE : 0);
	const struct memib_buffer remote = {
		.pd = peer->ib.pd,
		.sges = &send->remote,
		.sge_count = 1,
		.access = read ? IB_ACCESS_REMOTE_READ : IB_ACCESS_REMOTE_WRITE,
	};
	enum memib_copy_result remote_fault = read ? MEMIB_BAD_SOURCE : MEMIB_BAD_TARGET;
	enum memib_copy_result result = remote_fault;

	if ((peer->attr.qp_access_flags & remote.access) &&
	    (send->remote.lkey || !memib_is_strict(keys, peer)))
		result = memib_copy(read ? &local : &remote, 0, read ? &remote : &local,
				    send->length);
	if (result == remote_fault) {
		memib_qp_event(peer, IB_EVENT_QP_ACCESS_ERR);
		return IB_WC_REM_ACCESS_ERR;
	}
	if (result != MEMIB_COPIED)
		return IB_WC_LOC_PROT_ERR;
	if (has_immediate(send))
		end_receive(peer, send, IB_WC_SUCCESS);
	return IB_WC_SUCCESS;
}

static enum ib_wc_status attempt(struct memib_qp *qp, struct memib_qp *peer,
				 const struct memib_request *send)
{
	bool message = send->opcode == IB_WR_SEND || send->opcode == IB_WR_SEND_WITH_IMM;

	if (send->length > MEMIB_MAX_MESSAGE)
		return IB_WC_LOC_LEN_ERR;
	if (!peer)
		return IB_WC_RETRY_EXC_ERR;
	if (peer->attr.qp_state == IB_QPS_RTR && !peer->heard_peer)
		memib_qp_event(peer, IB_EVENT_COMM_EST);
	peer->heard_peer = true;
	if ((message || has_immediate(send)) && !memib_next_receive(peer))
		return IB_WC_RNR_RETRY_EXC_ERR;
	return message ? send_message(qp, peer, send) : access_memory(qp, peer, send);
}

/* How many jiffies a send may stay stalled for this reason. */
static unsigned long stall_limit(const struct ib_qp_attr *attr, enum ib_wc_status reason)
{
	u64 ack_timeout = ACK_TIMEOUT_UNIT_NS << (attr->timeout & ACK_TIMEOUT_EXPONENT);

	switch (reason) {
	case IB_WC_RNR_RETRY_EXC_ERR:
		if (attr->rnr_retry == RNR_RETRY_FOREVER)
			return ULONG_MAX;
		return attr->rnr_retry * LONGEST_RNR_DELAY;
	case IB_WC_RETRY_EXC_ERR:
		if (!attr->timeout)
			return ULONG_MAX;
		return max_t(unsigned long, MIN_STALL_LIMIT,
			     nsecs_to_jiffies(ack_timeout * (attr->retry_cnt + 1)));
	default:
		return 0;
	}
}

/* True if the oldest send will be tried again. */
static bool stall(struct memib_qp *qp, enum ib_wc_status reason)
{
	if (qp->stall_reason != reason) {
		qp->stall_reason = reason;
		qp->stalled_since = jiffies;
	}
	if (jiffies - qp->stalled_since >= stall_limit(&qp->attr, reason))
		return false;
	list_move_tail(&qp->stalled_link, &stalled_qps);
	schedule_delayed_work(&retry_work, RETRY_INTERVAL);
	return true;
}

static void unstall(struct memib_qp *qp)
{
	qp->stall_reason = IB_WC_SUCCESS;
	list_del_init(&qp->stalled_link);
}

static bool is_responder_error(enum ib_wc_status status)
{
	return status == IB_WC_REM_INV_REQ_ERR || status == IB_WC_REM_OP_ERR ||
	       status == IB_WC_REM_ACCESS_ERR;
}

/* Carries out the QP's sends, until one stalls. */
void memib_rc_run(struct memib_qp *qp)
{
	while (qp->sends.count) {
		struct memib_qp *peer = connected_peer(qp);
		enum ib_wc_status status = attempt(qp, peer, memib_queue_first(&qp->sends));

		if (status && stall(qp, status))
			return;
		unstall(qp);
		memib_complete_send(qp, status);
		if (status)
			memib_fail_qp(qp);
		if (is_responder_error(status))
			memib_fail_qp(peer);
	}
}

/* For a QP that has just become able to receive. */
void memib_rc_wake_peer(struct memib_qp *qp)
{
	struct memib_qp *peer = addressee(qp);

	if (peer)
		memib_rc_run(peer);
}

void memib_rc_wake_all(void)
{
	if (!list_empty(&stalled_qps))
		mod_delayed_work(system_wq, &retry_work, 0);
}

static void retry_stalled(struct work_struct *work)
{
	LIST_HEAD(due);

	spin_lock_irq(&memib_lock);
	list_splice_init(&stalled_qps, &due);
	while (!list_empty(&due)) {
		struct memib_qp *qp = list_first_entry(&due, struct memib_qp, stalled_link);

		list_del_init(&qp->stalled_link);
		memib_rc_run(qp);
	}
	spin_unlock_irq(&memib_lock);
}

void memib_rc_reset(struct memib_qp *qp)
{
	unstall(qp);
	qp->heard_peer = false;
}

/* Called without the lock, once all QPs are gone. */
void memib_rc_exit(void)
{
	cancel_delayed_work_sync(&retry_work);
}
