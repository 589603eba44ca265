/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking and queueing work requests. */
#include <sys/param.h>

#include "common/fork.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/process.h"
#include "sim/verbs/transport.h"

static int check_owner(const struct qp *qp)
{
	if (qp->generation != fork_generation())
		return qp_refuse(qp, EINVAL, "belongs to the parent of this forked process");
	return 0;
}

static int check_opcode(const struct qp *qp, unsigned int opcode)
{
	if (opcode > IBV_WR_SEND_WITH_INV && opcode != WR_ATOMIC_WRITE)
		return qp_refuse(qp, opcode < WR_ATOMIC_WRITE ? EOPNOTSUPP : EINVAL,
				 "opcode %u is not simulated", opcode);
	if (qp->ibv.qp_type == IBV_QPT_UD && opcode != IBV_WR_SEND &&
	    opcode != IBV_WR_SEND_WITH_IMM)
		return qp_refuse(qp, EINVAL, "a UD QP can only send");
	if (qp->ibv.qp_type == IBV_QPT_UC && (opcode_fetches(opcode) || opcode == WR_ATOMIC_WRITE))
		return qp_refuse(qp, EINVAL, "a UC QP can only send and write");
	return 0;
}

int post_begin(struct qp *qp, uint32_t pending, uint64_t wr_id, unsigned int opcode,
	       unsigned int flags, struct send **send)
{
	const uint64_t position = qp->sends.posted + pending;
	int ret = check_owner(qp);

	if (ret)
		return ret;
	if (qp->ibv.qp_type == IBV_QPT_XRC_RECV)
		return qp_refuse(qp, EINVAL, "is XRC's receiving QP, and has no send queue");
	if (qp->attr.qp_state < IBV_QPS_RTS)
		return qp_refuse(qp, EINVAL, "cannot send in state %s",
				 qp_state_name(qp->attr.qp_state));
	if (position - qp->sends.freed >= qp->attr.cap.max_send_wr)
		return qp_refuse(qp, ENOMEM,
				 "the send queue is full: its %u slots are freed only by polling "
				 "the completion of a signalled request",
				 qp->attr.cap.max_send_wr);
	ret = check_opcode(qp, opcode);
	if (ret)
		return ret;
	*send = qp_send(qp, position);
	**send = (struct send){ .wr_id = wr_id,
				.opcode = opcode,
				.flags = (flags & ~(unsigned int)IBV_SEND_INLINE) |
					 (qp->signals_all ? IBV_SEND_SIGNALED : 0) };
	return 0;
}

static int check_sge_count(const struct qp *qp, size_t count)
{
	if (count > qp->attr.cap.max_send_sge)
		return qp_refuse(qp, EINVAL, "a request has %zd SGEs, but max_send_sge is %u",
				 (ssize_t)count, qp->attr.cap.max_send_sge);
	return 0;
}

int post_set_list(const struct qp *qp, struct send *send, const struct ibv_sge *list, size_t count)
{
	const int ret = check_sge_count(qp, count);
	uint64_t length = 0;

	if (ret)
		return ret;
	for (size_t i = 0; i < count; i++) {
		send->list[i] = list[i];
		length += list[i].length;
	}
	send->flags &= ~(unsigned int)IBV_SEND_INLINE;
	send->length = (uint32_t)MIN(length, MAX_MESSAGE + 1U);
	return 0;
}

int post_add_inline(const struct qp *qp, struct send *send, const void *data, size_t size)
{
	if (opcode_fetches(send->opcode))
		return qp_refuse(qp, EINVAL, "reads and atomics cannot be inline");
	if (!(send->flags & IBV_SEND_INLINE))
		send->length = 0;
	if (size > qp->attr.cap.max_inline_data - send->length)
		return qp_refuse(qp, EINVAL, "%llu bytes are inline, but max_inline_data is %u",
				 (unsigned long long)size + send->length,
				 qp->attr.cap.max_inline_data);
	if (size)
		memcpy((char *)send->list + send->length, data, size);
	send->flags |= IBV_SEND_INLINE;
	send->length += (uint32_t)size;
	return 0;
}

int post_set_destination(const struct qp *qp, struct send *send, const struct ibv_ah *ah,
			 uint32_t qp_number, uint32_t qkey)
{
	if (qp->ibv.qp_type != IBV_QPT_UD || !ah)
		return qp_refuse(qp, EINVAL, "a datagram needs a UD QP and an address handle");
	send->datagram.vector = ((const struct ah *)ah)->vector;
	send->datagram.qp_number = qp_number & MASK_24_BITS;
	send->datagram.has_foreign_ah = pd_of(ah->pd)->domain != pd_of(qp->ibv.pd)->domain;
	send->key = qkey;
	return 0;
}

int post_set_bind(const struct qp *qp, struct send *send, const struct ibv_mw *mw, uint32_t key,
		  const struct ibv_mw_bind_info *info)
{
	if (!mw || (!info->mr && info->length))
		return qp_refuse(qp, EINVAL, "binding needs a memory window and an MR");
	send->bind = (struct window_bind){ mw->rkey, info->mr ? info->mr->lkey : 0, info->addr,
					   info->length, info->mw_access_flags };
	send->key = key;
	return 0;
}

void post_commit(struct qp *qp)
{
	struct send *send = qp_send(qp, qp->sends.posted++);

	send->psn = qp->attr.sq_psn;
	if (opcode_is_local(send->opcode)) {
		send->length = 0;
		return;
	}
	qp->attr.sq_psn = psn_after(send->psn, qp->ibv.qp_type == IBV_QPT_UD ? 0 : send->length,
				    qp->attr.path_mtu);
	if (trace_enabled(TRACE_ERROR))
		qp_hash_send(qp, send);
}

void post_run(struct qp *qp)
{
	if (qp->generation != fork_generation())
		return;
	qp_flush(qp);
	requester_run(qp);
	engine_after_posting();
}

static int store_target(const struct qp *qp, struct send *send, const struct ibv_send_wr *wr)
{
	send->immediate = wr->imm_data;
	if (qp->ibv.qp_type == IBV_QPT_UD)
		return post_set_destination(qp, send, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					    wr->wr.ud.remote_qkey);
	if (wr->opcode == IBV_WR_BIND_MW)
		return post_set_bind(qp, send, wr->bind_mw.mw, wr->bind_mw.rkey,
				     &wr->bind_mw.bind_info);
	if (qp->ibv.qp_type == IBV_QPT_XRC_SEND)
		send->srq_number = wr->qp_type.xrc.remote_srqn & MASK_24_BITS;
	if (opcode_is_atomic(wr->opcode)) {
		send->remote.address = wr->wr.atomic.remote_addr;
		send->remote.operands[0] = wr->wr.atomic.compare_add;
		send->remote.operands[1] = wr->wr.atomic.swap;
		send->key = wr->wr.atomic.rkey;
	} else if (!opcode_is_send(wr->opcode)) {
		send->remote.address = wr->wr.rdma.remote_addr;
		send->key = wr->wr.rdma.rkey;
	}
	return 0;
}

static int store_data(const struct qp *qp, struct send *send, const struct ibv_send_wr *wr)
{
	int ret;

	if (opcode_is_local(wr->opcode))
		return 0;
	if (!(wr->send_flags & IBV_SEND_INLINE))
		return post_set_list(qp, send, wr->sg_list, (size_t)wr->num_sge);
	ret = check_sge_count(qp, (size_t)wr->num_sge);
	for (int i = 0; !ret && i < wr->num_sge; i++)
		ret = post_add_inline(qp, send, (const void *)(uintptr_t)wr->sg_list[i].addr,
				      wr->sg_list[i].length);
	return ret;
}

static int queue_send(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct send *send;
	int ret = post_begin(qp, 0, wr->wr_id, wr->opcode, wr->send_flags, &send);

	if (ret)
		return ret;
	ret = store_data(qp, send, wr);
	if (ret)
		return ret;
	ret = store_target(qp, send, wr);
	if (!ret)
		post_commit(qp);
	return ret;
}

/* On failure `*wr` is the request that was refused. Another thread's batch is waited for. */
static int post_sends(struct qp *qp, struct ibv_send_wr **wr)
{
	int ret = 0;

	if (qp->is_extended && pthread_mutex_lock(&qp->ibv.mutex)) {
		errno = -qp_refuse(qp, EINVAL, "cannot post between ibv_wr_start() and its end");
		return EINVAL;
	}
	verbs_enter();
	while (*wr && !(ret = queue_send(qp, *wr)))
		*wr = (*wr)->next;
	post_run(qp);
	if (qp->is_extended)
		pthread_mutex_unlock(&qp->ibv.mutex);
	return verbs_leave(ret);
}

static int post_receives(struct qp *qp, struct ibv_recv_wr **wr)
{
	int ret = check_owner(qp);

	if (ret)
		return ret;
	if (qp->ibv.srq || !qp->ibv.recv_cq)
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
	const int error = post_sends(qp_of(qp), &wr);

	if (error)
		*bad = wr;
	return error;
}

int operation_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = { .wr_id = bind->wr_id,
				  .opcode = IBV_WR_BIND_MW,
				  .send_flags = bind->send_flags,
				  .bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info } };
	const int error = post_sends(qp_of(qp), &(struct ibv_send_wr *){ &wr });

	if (!error)
		mw->rkey = wr.bind_mw.rkey;
	return error;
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
