/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking and queueing work requests. */
#include <sys/param.h>

#include "common/fork.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/process.h"
#include "sim/verbs/transport.h"

/* IBV_WR_ATOMIC_WRITE, which libibverbs names since release 44. */
#define LAST_OPCODE 15

static int check_operation(const struct qp *qp, const struct ibv_send_wr *wr, uint64_t length)
{
	if ((unsigned int)wr->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD)
		return qp_refuse(qp, wr->opcode <= LAST_OPCODE ? EOPNOTSUPP : EINVAL,
				 "opcode %d is not simulated", (int)wr->opcode);
	if (qp->ibv.qp_type == IBV_QPT_UD && !opcode_is_send(wr->opcode))
		return qp_refuse(qp, EINVAL, "a UD QP can only send");
	if (qp->ibv.qp_type == IBV_QPT_UC && opcode_fetches(wr->opcode))
		return qp_refuse(qp, EINVAL, "a UC QP can only send and write");
	if (qp->ibv.qp_type == IBV_QPT_UD && !wr->wr.ud.ah)
		return qp_refuse(qp, EINVAL, "a datagram needs an address handle");
	if (!(wr->send_flags & IBV_SEND_INLINE))
		return 0;
	if (opcode_fetches(wr->opcode))
		return qp_refuse(qp, EINVAL, "reads and atomics cannot be inline");
	if (length > qp->attr.cap.max_inline_data)
		return qp_refuse(qp, EINVAL, "%llu bytes are inline, but max_inline_data is %u",
				 (unsigned long long)length, qp->attr.cap.max_inline_data);
	return 0;
}

static void store_target(const struct qp *qp, struct send *send, const struct ibv_send_wr *wr)
{
	if (qp->ibv.qp_type == IBV_QPT_UD) {
		send->datagram.vector = container_of(wr->wr.ud.ah, struct ah, ibv)->vector;
		send->datagram.qp_number = wr->wr.ud.remote_qpn & MASK_24_BITS;
		send->datagram.has_foreign_ah = wr->wr.ud.ah->pd != qp->ibv.pd;
		send->key = wr->wr.ud.remote_qkey;
	} else if (opcode_is_atomic(wr->opcode)) {
		send->remote.address = wr->wr.atomic.remote_addr;
		send->remote.operands[0] = wr->wr.atomic.compare_add;
		send->remote.operands[1] = wr->wr.atomic.swap;
		send->key = wr->wr.atomic.rkey;
	} else if (!opcode_is_send(wr->opcode)) {
		send->remote.address = wr->wr.rdma.remote_addr;
		send->key = wr->wr.rdma.rkey;
	}
}

static void store_data(struct send *send, const struct ibv_send_wr *wr)
{
	char *next = (char *)send->list;

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (!(wr->send_flags & IBV_SEND_INLINE)) {
			send->list[i] = *sge;
		} else if (sge->length) {
			memcpy(next, (const void *)(uintptr_t)sge->addr, sge->length);
			next += sge->length;
		}
	}
}

static int queue_send(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct send *send;
	uint64_t length;
	int ret;

	if (qp->attr.qp_state < IBV_QPS_RTS)
		return qp_refuse(qp, EINVAL, "cannot send in state %s",
				 qp_state_name(qp->attr.qp_state));
	if (qp->sends.posted - qp->sends.freed >= qp->attr.cap.max_send_wr)
		return qp_refuse(qp, ENOMEM,
				 "the send queue is full: its %u slots are freed only by polling "
				 "the completion of a signalled request",
				 qp->attr.cap.max_send_wr);
	if ((uint32_t)wr->num_sge > qp->attr.cap.max_send_sge)
		return qp_refuse(qp, EINVAL, "a request has %d SGEs, but max_send_sge is %u",
				 wr->num_sge, qp->attr.cap.max_send_sge);
	length = sge_total(wr->sg_list, wr->num_sge);
	ret = check_operation(qp, wr, length);
	if (ret)
		return ret;
	send = qp_send(qp, qp->sends.posted++);
	*send = (struct send){ .wr_id = wr->wr_id,
			       .opcode = wr->opcode,
			       .flags = wr->send_flags | (qp->signals_all ? IBV_SEND_SIGNALED : 0),
			       .length = (uint32_t)MIN(length, MAX_MESSAGE + 1U),
			       .psn = qp->attr.sq_psn,
			       .immediate = wr->imm_data };
	qp->attr.sq_psn = psn_after(send->psn, qp->ibv.qp_type == IBV_QPT_UD ? 0 : send->length,
				    qp->attr.path_mtu);
	store_target(qp, send, wr);
	store_data(send, wr);
	return 0;
}

static int check_owner(const struct qp *qp)
{
	if (qp->generation != fork_generation())
		return qp_refuse(qp, EINVAL, "belongs to the parent of this forked process");
	return 0;
}

/* On failure `*wr` is the request that was refused. */
static int post_sends(struct qp *qp, struct ibv_send_wr **wr)
{
	int ret = check_owner(qp);

	if (ret)
		return ret;
	while (*wr && !(ret = queue_send(qp, *wr)))
		*wr = (*wr)->next;
	qp_flush(qp);
	requester_run(qp);
	engine_after_posting();
	return ret;
}

static int post_receives(struct qp *qp, struct ibv_recv_wr **wr)
{
	int ret = check_owner(qp);

	if (ret)
		return ret;
	if (qp->ibv.srq)
		ret = qp_refuse(qp, EINVAL, "takes its receives from an SRQ");
	else if (qp->attr.qp_state == IBV_QPS_RESET)
		ret = qp_refuse(qp, EINVAL, "cannot take receives in state RESET");
	else
		while (*wr && !(ret = receive_queue_post(&qp->receives, *wr)))
			*wr = (*wr)->next;
	qp_flush(qp);
	return ret;
}

int operation_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	int ret;

	verbs_enter();
	ret = post_sends(qp_of(qp), &wr);
	if (ret)
		*bad = wr;
	return verbs_leave(ret);
}

int operation_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int ret;

	verbs_enter();
	ret = post_receives(qp_of(qp), &wr);
	if (ret)
		*bad = wr;
	return verbs_leave(ret);
}
