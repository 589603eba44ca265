/* SPDX-License-Identifier: BSD-2-Clause */
/* The QP state machine, and the attributes that each transition needs and allows. */
#include "common/fork.h"
#include "sim/libc/session.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/transport.h"

#define PRIVILEGED_QKEY 0x80000000U

struct masks {
	int required;
	int optional;
};

struct transition {
	enum ibv_qp_state from;
	enum ibv_qp_state to;
	struct masks connected;
	struct masks datagram;
};

enum {
	PLACE = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
	RETRIES = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
	/* The kernel ignores these on XRC's sending and receiving QPs, in this order. */
	ANSWERING = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	ASKING = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
	/* The attributes that a UC QP lacks. */
	RELIABILITY = RETRIES | IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_QP_RD_ATOMIC |
		      IBV_QP_MAX_DEST_RD_ATOMIC,
	RC_TUNING = IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE |
		    IBV_QP_MIN_RNR_TIMER,
	RC_RUNNING = IBV_QP_CUR_STATE | RC_TUNING,
	UD_RUNNING = IBV_QP_CUR_STATE | IBV_QP_QKEY,
	RC_PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	RC_SENDING = IBV_QP_SQ_PSN | RETRIES | IBV_QP_MAX_QP_RD_ATOMIC,
	RC_DRAINED = PLACE | RETRIES | RC_TUNING | IBV_QP_AV | IBV_QP_MAX_QP_RD_ATOMIC |
		     IBV_QP_MAX_DEST_RD_ATOMIC,
};

/* Besides these, any state leads to RESET, and any but RESET to ERR, with no attributes. */
static const struct transition transitions[] = {
	{ IBV_QPS_RESET,
	  IBV_QPS_INIT,
	  { PLACE | IBV_QP_ACCESS_FLAGS, 0 },
	  { PLACE | IBV_QP_QKEY, 0 } },
	{ IBV_QPS_INIT,
	  IBV_QPS_INIT,
	  { 0, PLACE | IBV_QP_ACCESS_FLAGS },
	  { 0, PLACE | IBV_QP_QKEY } },
	{ IBV_QPS_INIT,
	  IBV_QPS_RTR,
	  { RC_PEER, IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX },
	  { 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY } },
	{ IBV_QPS_RTR, IBV_QPS_RTS, { RC_SENDING, RC_RUNNING }, { IBV_QP_SQ_PSN, UD_RUNNING } },
	{ IBV_QPS_RTS, IBV_QPS_RTS, { 0, RC_RUNNING }, { 0, UD_RUNNING } },
	{ IBV_QPS_RTS,
	  IBV_QPS_SQD,
	  { 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	  { 0, IBV_QP_EN_SQD_ASYNC_NOTIFY } },
	{ IBV_QPS_SQD, IBV_QPS_SQD, { 0, RC_DRAINED }, { 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY } },
	{ IBV_QPS_SQD, IBV_QPS_RTS, { 0, RC_RUNNING }, { 0, UD_RUNNING } },
	{ IBV_QPS_SQE,
	  IBV_QPS_RTS,
	  { 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS },
	  { 0, UD_RUNNING } },
};

/* The name of the lowest bit that is set in `mask`. */
static const char *attribute_name(int mask)
{
	static const char *const names[] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
	};
	const size_t bit = (size_t)__builtin_ctz((unsigned int)mask);

	return bit < ARRAY_SIZE(names) ? names[bit] : "RATE_LIMIT, or an unknown attribute";
}

static int ignored_attributes(const struct qp *qp)
{
	if (qp->ibv.qp_type == IBV_QPT_XRC_SEND)
		return ANSWERING;
	return qp->ibv.qp_type == IBV_QPT_XRC_RECV ? ASKING : 0;
}

static bool find_masks(const struct qp *qp, enum ibv_qp_state to, struct masks *masks)
{
	const enum ibv_qp_state from = qp->attr.qp_state;
	const int absent = qp->ibv.qp_type == IBV_QPT_UC ? RELIABILITY : ignored_attributes(qp);

	*masks = (struct masks){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
		if (transitions[i].from != from || transitions[i].to != to)
			continue;
		*masks = qp->ibv.qp_type == IBV_QPT_UD ? transitions[i].datagram
						       : transitions[i].connected;
		masks->required &= ~absent;
		masks->optional &= ~absent;
		return true;
	}
	return to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET);
}

static int check_transition(const struct qp *qp, enum ibv_qp_state to, int mask)
{
	const char *from_name = qp_state_name(qp->attr.qp_state);
	struct masks masks;
	int wrong;

	if (!find_masks(qp, to, &masks))
		return qp_refuse(qp, EINVAL, "cannot go from %s to %s", from_name,
				 qp_state_name(to));
	wrong = masks.required & ~mask;
	if (wrong)
		return qp_refuse(qp, EINVAL, "going from %s to %s needs IBV_QP_%s", from_name,
				 qp_state_name(to), attribute_name(wrong));
	wrong = mask & ~(masks.required | masks.optional | IBV_QP_STATE);
	if (wrong)
		return qp_refuse(qp, EINVAL, "going from %s to %s does not allow IBV_QP_%s",
				 from_name, qp_state_name(to), attribute_name(wrong));
	return 0;
}

/* The attribute whose value is out of range, or 0. */
static int find_bad_value(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
			  const struct sim_device *device)
{
#define CHECK(bit, is_bad) ((mask & (bit)) && (is_bad) ? (bit) : 0)
	return CHECK(IBV_QP_CUR_STATE, attr->cur_qp_state != qp->attr.qp_state) |
	       CHECK(IBV_QP_PORT, !attr->port_num || attr->port_num > device->port_count) |
	       CHECK(IBV_QP_PKEY_INDEX, attr->pkey_index >= device_pkey_count(device)) |
	       CHECK(IBV_QP_PATH_MTU,
		     attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096) |
	       CHECK(IBV_QP_TIMEOUT, attr->timeout > 31) |
	       CHECK(IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic > device_max_rd_atomic(device)) |
	       CHECK(IBV_QP_MAX_DEST_RD_ATOMIC,
		     attr->max_dest_rd_atomic > device_max_rd_atomic(device));
#undef CHECK
}

static int check_values(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
			struct address_vector *vector)
{
	struct sim_port_ref place;
	int ret = context_port(qp->ibv.context, 1, &place);
	int bad;

	if (ret)
		return ret;
	bad = find_bad_value(qp, attr, mask, place.device);
	if (bad)
		return qp_refuse(qp, EINVAL, "the value for IBV_QP_%s is not valid",
				 attribute_name(bad));
	if (mask & IBV_QP_ALT_PATH)
		ret = vector_make(qp->ibv.context, &attr->alt_ah_attr, vector);
	if (ret || !(mask & IBV_QP_AV))
		return ret;
	if (attr->ah_attr.port_num != (mask & IBV_QP_PORT ? attr->port_num : qp->attr.port_num))
		return qp_refuse(qp, EINVAL, "the address vector names another port than the QP's");
	return vector_make(qp->ibv.context, &attr->ah_attr, vector);
}

/* Fields keep as many bits as they have on the wire. */
static void store_values(struct ibv_qp_attr *own, const struct ibv_qp_attr *attr, int mask)
{
#define STORE(bit, field, bits) (mask & (bit) ? (void)(own->field = attr->field bits) : (void)0)
	STORE(IBV_QP_ACCESS_FLAGS, qp_access_flags, );
	STORE(IBV_QP_PKEY_INDEX, pkey_index, );
	STORE(IBV_QP_PORT, port_num, );
	STORE(IBV_QP_QKEY, qkey, );
	STORE(IBV_QP_AV, ah_attr, );
	STORE(IBV_QP_PATH_MTU, path_mtu, );
	STORE(IBV_QP_TIMEOUT, timeout, );
	STORE(IBV_QP_RETRY_CNT, retry_cnt, &7);
	STORE(IBV_QP_RNR_RETRY, rnr_retry, &7);
	STORE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, &31);
	STORE(IBV_QP_RQ_PSN, rq_psn, &MASK_24_BITS);
	STORE(IBV_QP_SQ_PSN, sq_psn, &MASK_24_BITS);
	STORE(IBV_QP_DEST_QPN, dest_qp_num, &MASK_24_BITS);
	STORE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, );
	STORE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, );
	STORE(IBV_QP_PATH_MIG_STATE, path_mig_state, );
	STORE(IBV_QP_ALT_PATH, alt_ah_attr, );
	STORE(IBV_QP_ALT_PATH, alt_pkey_index, );
	STORE(IBV_QP_ALT_PATH, alt_port_num, );
	STORE(IBV_QP_ALT_PATH, alt_timeout, );
#undef STORE
}

static void reset(struct qp *qp)
{
	if (qp->ibv.send_cq)
		cq_purge(cq_of(qp->ibv.send_cq), qp->ibv.qp_num);
	if (qp->ibv.recv_cq && qp->ibv.recv_cq != qp->ibv.send_cq)
		cq_purge(cq_of(qp->ibv.recv_cq), qp->ibv.qp_num);
	qp_clear(qp);
	ece_reset(qp);
}

static void enter(struct qp *qp, enum ibv_qp_state to, bool wants_drained_event)
{
	const enum ibv_qp_state from = qp->attr.qp_state;

	if (to == IBV_QPS_RESET)
		reset(qp);
	else if (to == IBV_QPS_ERR)
		qp_fail(qp);
	qp_set_state(qp, to);
	qp->ece_options = qp->ece_wanted;
	if (to == IBV_QPS_SQD && from == IBV_QPS_RTS) {
		qp->attr.en_sqd_async_notify = wants_drained_event;
		qp->attr.sq_draining = 1;
		qp->sends.drain_to = qp->sends.sent + !!qp->sends.sent_part;
		qp_check_drained(qp);
	} else if (to == IBV_QPS_RTS) {
		qp->attr.sq_draining = 0;
		requester_run(qp);
		engine_after_posting();
	}
}

static int modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct address_vector vector;
	enum ibv_qp_state to;
	int ret;

	if (qp->generation != fork_generation())
		return qp_refuse(qp, EINVAL, "belongs to the parent of this forked process");
	/* Packets that arrived before this call must be handled in the old state. */
	engine_drain();
	to = mask & IBV_QP_STATE ? attr->qp_state : qp->attr.qp_state;
	mask &= ~ignored_attributes(qp);
	ret = check_transition(qp, to, mask);
	if (ret)
		return ret;
	ret = check_values(qp, attr, mask, &vector);
	if (ret)
		return ret;
	if (mask & IBV_QP_QKEY && attr->qkey & PRIVILEGED_QKEY && !is_capable(CAP_NET_RAW))
		return qp_refuse(qp, EPERM, "a qkey with its top bit set needs CAP_NET_RAW");
	store_values(&qp->attr, attr, mask);
	if (mask & IBV_QP_AV)
		qp->vector = vector;
	qp->route_version = 0;
	enter(qp, to, mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify);
	return 0;
}

API int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct qp *own;
	int ret;

	verbs_enter();
	ret = qp_resolve(qp, &own);
	if (!ret)
		ret = modify(own, attr, attr_mask);
	if (!ret)
		qp->state = own->attr.qp_state;
	return verbs_leave(ret);
}
