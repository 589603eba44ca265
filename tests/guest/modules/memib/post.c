// SPDX-License-Identifier: GPL-2.0
/* Posting work requests. Programs do it by system call, so nothing is mapped into them. */
#include <linux/uaccess.h>

#include "memib.h"

static bool is_rdma(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM ||
	       opcode == IB_WR_RDMA_READ;
}

static bool supports(const struct memib_qp *qp, enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_SEND || opcode == IB_WR_SEND_WITH_IMM ||
	       (qp->ib.qp_type == IB_QPT_RC && is_rdma(opcode));
}

static bool goes_inline(const struct memib_qp *qp, const struct ib_send_wr *wr)
{
	return qp->ib.uobject && (wr->send_flags & IB_SEND_INLINE) &&
	       wr->opcode != IB_WR_RDMA_READ && !memib_traits.no_inline;
}

/* A program's inline data comes as addresses in its own memory, with no valid key. Sleeps. */
static int fetch_inline_data(const struct memib_qp *qp, struct memib_request *send)
{
	u32 offset = 0;

	if (send->length > qp->attr.cap.max_inline_data)
		return -EINVAL;
	send->inline_data = kmalloc(send->length, GFP_KERNEL);
	if (!send->inline_data)
		return -ENOMEM;
	for (int index = 0; index < send->sge_count; index++) {
		const struct ib_sge *sge = &send->sges[index];

		if (copy_from_user(send->inline_data + offset, u64_to_user_ptr(sge->addr),
				   sge->length))
			return -EFAULT;
		offset += sge->length;
	}
	return 0;
}

/* Called without the lock. */
static struct memib_request *new_send(const struct memib_qp *qp, const struct ib_send_wr *wr)
{
	struct memib_request *send;

	if (!supports(qp, wr->opcode))
		return ERR_PTR(-EINVAL);
	send = memib_new_request(&qp->sends, wr->wr_id, wr->sg_list, wr->num_sge);
	if (IS_ERR(send))
		return send;
	send->opcode = wr->opcode;
	send->flags = wr->send_flags;
	send->immediate = wr->ex.imm_data;
	if (is_rdma(wr->opcode)) {
		send->remote.addr = rdma_wr(wr)->remote_addr;
		send->remote.length = send->length;
		send->remote.lkey = rdma_wr(wr)->rkey;
	}
	if (goes_inline(qp, wr)) {
		int error = fetch_inline_data(qp, send);

		if (error) {
			memib_free_request(send);
			return ERR_PTR(error);
		}
	}
	return send;
}

/* On an adapter a send keeps its entry until its completion, or a later one, has been polled. */
static bool is_full_of_old_sends(const struct memib_qp *qp)
{
	return memib_is_strict(queues, qp) &&
	       qp->sends.count + (qp->sends_ended - qp->sends_polled) >= qp->sends.capacity;
}

/* Owns the request, whatever the result. */
static int start_send(struct memib_qp *qp, struct memib_request *send, const struct ib_send_wr *wr)
{
	int error;

	if (qp->attr.qp_state != IB_QPS_RTS && qp->attr.qp_state != IB_QPS_ERR) {
		memib_free_request(send);
		return -EINVAL;
	}
	if (is_full_of_old_sends(qp)) {
		memib_free_request(send);
		return -ENOMEM;
	}
	error = memib_queue_add(&qp->sends, send);
	if (error)
		return error;
	if (qp->attr.qp_state == IB_QPS_ERR)
		memib_fail_qp(qp);
	else if (qp->ib.qp_type == IB_QPT_RC)
		memib_rc_run(qp);
	else
		memib_complete_send(qp, memib_ud_send(qp, send, ud_wr(wr)));
	return 0;
}

static int post_one_send(struct ib_qp *ibqp, const struct ib_send_wr *wr)
{
	struct memib_qp *qp = to_memib(qp, ibqp);
	struct memib_request *send = new_send(qp, wr);
	unsigned long flags;
	int error;

	if (IS_ERR(send))
		return PTR_ERR(send);
	spin_lock_irqsave(&memib_lock, flags);
	error = start_send(qp, send, wr);
	spin_unlock_irqrestore(&memib_lock, flags);
	return error;
}

static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	for (; wr; wr = wr->next) {
		int error = post_one_send(ibqp, wr);

		if (error) {
			*bad = wr;
			return error;
		}
	}
	return 0;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct memib_qp *qp = to_memib(qp, ibqp);
	unsigned long flags;
	int error = -EINVAL;

	spin_lock_irqsave(&memib_lock, flags);
	if (ibqp->srq || qp->attr.qp_state == IB_QPS_RESET)
		*bad = wr;
	else
		error = memib_queue_add_receives(&qp->receives, wr, bad);
	if (qp->attr.qp_state == IB_QPS_ERR)
		memib_fail_qp(qp);
	else if (ibqp->qp_type == IB_QPT_RC)
		memib_rc_wake_peer(qp);
	spin_unlock_irqrestore(&memib_lock, flags);
	return error;
}

static int post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad)
{
	unsigned long flags;
	int error;

	spin_lock_irqsave(&memib_lock, flags);
	error = memib_queue_add_receives(&to_memib(srq, ibsrq)->receives, wr, bad);
	memib_rc_wake_all();
	spin_unlock_irqrestore(&memib_lock, flags);
	return error;
}

const struct ib_device_ops memib_post_ops = {
	.post_send = post_send,
	.post_recv = post_recv,
	.post_srq_recv = post_srq_recv,
};
