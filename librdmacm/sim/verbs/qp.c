/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/qp.h"

#include "sim/common/statuses.h"

void qp_list_add(struct list *list, struct qp_node *node)
{
	qp_list_remove(node);
	list_append(list, &node->node);
	node->list = list;
}

void qp_list_remove(struct qp_node *node)
{
	struct list *list = node->list;

	node->list = NULL;
	if (list)
		list_remove(list, &node->node);
}

void qp_list_forget(struct list *list)
{
	struct qp_node *each;

	list_for_each(each, list, node)
		each->list = NULL;
	*list = (struct list){ 0 };
}

const char *qp_state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return (size_t)state < ARRAY_SIZE(names) ? names[state] : "an unknown state";
}

const struct route *qp_route(struct qp *qp)
{
	const unsigned int version = topology_version();

	if (qp->route_version != version) {
		qp->route = route_find(qp->ibv.context, qp->attr.port_num, &qp->vector);
		qp->route_version = version;
	}
	return &qp->route;
}

void qp_raise(struct qp *qp, enum ibv_event_type type)
{
	const struct ibv_async_event event = { .element.qp = &qp->ibv, .event_type = type };

	if (!qp->is_unowned)
		event_queue_add(&context_of(qp->ibv.context)->events, event, &qp->unacked);
}

void qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
	struct sim_resource *record;

	qp->attr.qp_state = state;
	if (qp->is_stand_in)
		return;
	record = object_record(qp);
	record->state = (uint8_t)state;
	record->port = qp->attr.port_num;
	record->remote_qp_number = qp->attr.dest_qp_num;
	record->sq_psn = qp->attr.sq_psn;
	record->rq_psn = qp->attr.rq_psn;
}

void qp_hash_send(struct qp *qp, struct send *send)
{
	if (send->flags & IBV_SEND_INLINE || opcode_fetches(send->opcode) ||
	    send->length > MAX_MESSAGE || qp->has_reported_change)
		return;
	send->arrivals = qp->arrivals;
	send->is_hashed = !memory_hash(qp_send_range(qp, send, 0, send->length), &send->hash);
}

static void check_hash(struct qp *qp, const struct send *send)
{
	const char *loss;
	uint64_t hash;

	if (qp->has_reported_change)
		return;
	loss = memory_hash(qp_send_range(qp, send, 0, send->length), &hash);
	qp->has_reported_change = loss || hash != send->hash;
	if (loss)
		qp_trace(qp,
			 "the buffer of request %#llx was given up before its completion was "
			 "polled: %s",
			 (unsigned long long)send->wr_id, loss);
	else if (hash != send->hash)
		qp_trace(qp,
			 "the buffer of request %#llx was changed before its completion was "
			 "polled, so a "
			 "device may send other bytes",
			 (unsigned long long)send->wr_id);
}

void qp_free_sends(struct qp *qp, uint64_t up_to)
{
	const struct send *send;

	qp->sends.freed = up_to;
	if (!trace_enabled(TRACE_ERROR))
		return;
	send = qp_send(qp, up_to - 1);
	/* An answer from the peer also tells the program that the buffer has been read. */
	if (send->is_hashed && send->arrivals == qp->arrivals)
		check_hash(qp, send);
}

static enum ibv_wc_opcode completion_opcode(unsigned int opcode)
{
	switch (opcode) {
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return IBV_WC_RDMA_WRITE;
	case IBV_WR_RDMA_READ:
		return IBV_WC_RDMA_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return IBV_WC_COMP_SWAP;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return IBV_WC_FETCH_ADD;
	case IBV_WR_BIND_MW:
		return IBV_WC_BIND_MW;
	case IBV_WR_LOCAL_INV:
		return IBV_WC_LOCAL_INV;
	case WR_ATOMIC_WRITE:
		return (enum ibv_wc_opcode)WC_ATOMIC_WRITE;
	default:
		return IBV_WC_SEND;
	}
}

/* These two are false if the CQ has overrun. */
static bool end_send(struct qp *qp, enum ibv_wc_status status)
{
	struct send *send = qp_send(qp, qp->sends.completed++);
	struct completion completion = {
		.wc = { .wr_id = send->wr_id, .status = status, .qp_num = qp->ibv.qp_num },
		.sender = qp,
		.freed_up_to = qp->sends.completed,
	};

	qp->sends.is_granted = false;
	if (status)
		send->is_hashed = false;
	if (unlikely(send->is_hashed))
		check_hash(qp, send);
	if (!status && !(send->flags & IBV_SEND_SIGNALED))
		return true;
	/* A failure has no valid opcode or length. */
	if (!status) {
		completion.wc.opcode = completion_opcode(send->opcode);
		completion.wc.byte_len = send->length;
		if (send->opcode == IBV_WR_SEND_WITH_IMM ||
		    send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			completion.wc.wc_flags = IBV_WC_WITH_IMM;
	}
	return cq_add(cq_of(qp->ibv.send_cq), &completion, false);
}

static bool end_receive(struct qp *qp, struct ibv_wc wc, bool is_solicited)
{
	struct completion completion = { .wc = wc };

	completion.wc.wr_id = qp->receive.wr_id;
	completion.wc.qp_num = qp->ibv.qp_num;
	qp->has_receive = false;
	return cq_add(cq_of(qp->ibv.recv_cq ? qp->ibv.recv_cq : qp->shared->cq), &completion,
		      is_solicited);
}

static void lose_cq(struct qp *qp)
{
	qp_trace(qp, "fails, since its CQ has overrun");
	qp_raise(qp, IBV_EVENT_QP_FATAL);
	qp_fail(qp);
}

void qp_check_drained(struct qp *qp)
{
	if (!qp->attr.sq_draining || qp->sends.completed < qp->sends.drain_to)
		return;
	qp->attr.sq_draining = 0;
	if (qp->attr.en_sqd_async_notify)
		qp_raise(qp, IBV_EVENT_SQ_DRAINED);
}

void qp_complete_send(struct qp *qp)
{
	qp->sends.retries = 0;
	qp->sends.rnr_retries = 0;
	qp->sends.rnr_ends = 0;
	qp->sends.stalled_checks = 0;
	if (end_send(qp, IBV_WC_SUCCESS))
		qp_check_drained(qp);
	else
		lose_cq(qp);
}

void qp_fail_send(struct qp *qp, enum ibv_wc_status status, const char *why)
{
	qp_trace(qp, "request %#llx fails with IBV_WC_%s: %s",
		 (unsigned long long)qp_send(qp, qp->sends.completed)->wr_id, status_name(status),
		 why);
	end_send(qp, status);
	if (qp_is_reliable(qp)) {
		qp_fail(qp);
		return;
	}
	qp_set_state(qp, IBV_QPS_SQE);
	qp_flush(qp);
}

bool qp_claim_receive(struct qp *qp)
{
	if (!qp->has_receive)
		qp->has_receive = qp->shared ? srq_take(qp->shared, &qp->receive)
					     : receive_queue_take(&qp->receives, &qp->receive);
	return qp->has_receive;
}

void qp_complete_receive(struct qp *qp, struct ibv_wc wc, bool is_solicited)
{
	if (!end_receive(qp, wc, is_solicited))
		lose_cq(qp);
}

void qp_fail_receive(struct qp *qp, enum ibv_wc_status status, const char *why)
{
	qp_trace(qp, "receive %#llx of %u bytes fails with IBV_WC_%s: %s",
		 (unsigned long long)qp->receive.wr_id, qp->receive.length,
		 status == IBV_WC_LOC_LEN_ERR ? "LOC_LEN_ERR" : "LOC_PROT_ERR", why);
	end_receive(qp, (struct ibv_wc){ .status = status }, false);
	qp_fail(qp);
}

void qp_rewind(struct qp *qp)
{
	/* The counter is process-wide, since QP numbers are reused. */
	static uint32_t last_attempt;

	qp->sends.attempt = ++last_attempt;
	qp->sends.sent = qp->sends.completed;
	qp->sends.sent_part = 0;
	qp->sends.read_part = 0;
	qp->sends.reads = 0;
	qp->sends.stalled_checks = 0;
	qp->pause = PAUSE_NONE;
	qp_list_remove(&qp->paused);
	qp_list_remove(&qp->waiting);
}

void qp_flush(struct qp *qp)
{
	const enum ibv_qp_state state = qp->attr.qp_state;
	unsigned int count = 0;

	if (state != IBV_QPS_ERR && state != IBV_QPS_SQE)
		return;
	for (; qp->sends.completed < qp->sends.posted; count++)
		end_send(qp, IBV_WC_WR_FLUSH_ERR);
	qp_rewind(qp);
	qp->attr.sq_draining = 0;
	for (; state == IBV_QPS_ERR &&
	       (qp->has_receive || receive_queue_take(&qp->receives, &qp->receive));
	     count++)
		end_receive(qp, (struct ibv_wc){ .status = IBV_WC_WR_FLUSH_ERR }, false);
	/* Every disconnection flushes requests, so this is not traced as an error. */
	if (count)
		trace_info(NULL, "rdma-sim: QP %#x: %u requests are flushed, since it is in %s",
			   qp->ibv.qp_num, count, qp_state_name(state));
}

void qp_fail(struct qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return;
	qp_set_state(qp, IBV_QPS_ERR);
	qp_flush(qp);
	if (qp->ibv.srq)
		qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void qp_clear(struct qp *qp)
{
	if (qp->ibv.send_cq)
		cq_forget_sender(cq_of(qp->ibv.send_cq), qp);
	qp->sends = (struct send_queue){ .entries = qp->sends.entries, .stride = qp->sends.stride };
	qp_rewind(qp);
	qp->attr = (struct ibv_qp_attr){ .cap = qp->attr.cap };
	qp->shm = NULL;
	qp->receives.count = 0;
	qp->has_receive = false;
	qp->received_part = 0;
	qp->is_established = false;
	qp->arrivals = 0;
	qp->serial += UINT64_C(1) << 32;
}
