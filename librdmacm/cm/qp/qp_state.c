// SPDX-License-Identifier: BSD-2-Clause
#include "cm/qp/qp.h"

#include "cm/id/parts.h"
#include "cm/wire/wire.h"

static int fetch_attr(const struct id *id, struct ibv_qp_attr *attr, int *mask)
{
	struct ib_uverbs_qp_attr response;
	int ret;

	if (qkey_applies(id))
		return qkey_fill_qp_attr(id, attr, mask);
	ret = ucma_init_qp_attr(id_handle(id), attr->qp_state, &response);
	if (ret)
		return ret;
	qp_attr_from_kernel(attr, &response);
	*mask = (int)response.qp_attr_mask;
	return 0;
}

static int modify(const struct id *id, struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };
	const char *name = names[attr->qp_state];
	const int ret = verbs_error(ibv_modify_qp(qp, attr, mask));

	trace(ret ? TRACE_ERROR : TRACE_DEBUG, id, "QP %u to %s: %s", qp->qp_num, name,
	      trace_result(ret));
	return ret;
}

static int move_plainly(const struct id *id, struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return modify(id, qp, &attr, IBV_QP_STATE | mask);
}

static int fetch_start(const struct id *id, struct ibv_qp_attr *attr, int *mask)
{
	/* Until there is a connection there are no access flags, and a RoCE port has one pkey. */
	if (id->state == ID_IDLE && id_is_roce(id) && !id_is_datagram(id)) {
		attr->port_num = id->pub.port_num;
		*mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
		return 0;
	}
	return fetch_attr(id, attr, mask);
}

static struct qp_start start_from(const struct ibv_qp_attr *attr, int mask)
{
	return (struct qp_start){ .access_flags = (uint16_t)attr->qp_access_flags,
				  .pkey_index = attr->pkey_index,
				  .port_number = attr->port_num,
				  .mask = (uint8_t)mask };
}

int qp_start(struct id *id, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;
	int ret = fetch_start(id, &attr, &mask);

	if (ret)
		return ret;
	ret = modify(id, qp, &attr, mask);
	if (ret)
		return ret;
	id->qp_start = start_from(&attr, mask);
	id->qp_start.qp_number = qp->qp_num;
	id->qp_start.is_final = id->state == ID_REQUESTED;
	if (!id_is_datagram(id))
		return 0;
	ret = move_plainly(id, qp, IBV_QPS_RTR, 0);
	return ret ? ret : move_plainly(id, qp, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

/*
 * The access flags and the pkey are known only once there is a connection. The flags go into
 * `pending`, for the move to RTR, unless the QP needs INIT anyway: because the program has reset or
 * replaced it, or to be sure of a pkey other than the first. Upstream's library never sets a pkey
 * on the way to RTR, so firmware may not expect one.
 */
static int restart(const struct id *id, struct qp_start *pending)
{
	struct ibv_qp *qp = id->pub.qp;
	const bool is_started = qp->qp_num == id->qp_start.qp_number && qp->state == IBV_QPS_INIT &&
				!id->qp_start.pkey_index;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;
	int ret;

	if (is_started && id->qp_start.is_final) {
		*pending = id->qp_start;
		return 0;
	}
	ret = fetch_attr(id, &attr, &mask);
	if (ret)
		return ret;
	if (!is_started || attr.pkey_index || attr.port_num != id->qp_start.port_number)
		return modify(id, qp, &attr, mask);
	*pending = start_from(&attr, mask);
	return 0;
}

static int advance(const struct id *id, enum ibv_qp_state state, const struct qp_start *pending,
		   const struct ucma_abi_conn_param *accepted)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;
	const int ret = fetch_attr(id, &attr, &mask);

	if (ret)
		return ret;
	if (pending && pending->mask) {
		attr.qp_access_flags = pending->access_flags;
		mask |= pending->mask & IBV_QP_ACCESS_FLAGS;
	}
	if (accepted) {
		attr.max_dest_rd_atomic = accepted->responder_resources;
		attr.max_rd_atomic = accepted->initiator_depth;
	}
	return modify(id, id->pub.qp, &attr, mask);
}

int qp_connect(const struct id *id, const struct ucma_abi_conn_param *accepted)
{
	struct qp_start pending = { .mask = 0 };
	int ret = restart(id, &pending);

	if (ret)
		return ret;
	ret = advance(id, IBV_QPS_RTR, &pending, accepted);
	return ret ? ret : advance(id, IBV_QPS_RTS, NULL, accepted);
}

int qp_fail(const struct id *id)
{
	return id->pub.qp ? move_plainly(id, id->pub.qp, IBV_QPS_ERR, 0) : 0;
}

int qp_stop_for_disconnect(const struct id *id)
{
	int ret;

	if (!id->pub.qp || !id->device->is_iwarp)
		return qp_fail(id);
	/*
	 * An iWARP driver takes SQD as the order to close gracefully. cxgb4 and irdma refuse it if
	 * the QP has left RTS by itself, as it does when the peer closes first.
	 */
	ret = move_plainly(id, id->pub.qp, IBV_QPS_SQD, 0);
	return ret == -EINVAL ? 0 : ret;
}

API int rdma_init_qp_attr(struct rdma_cm_id *pub, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct id *id = id_of(pub);

	if (!qp_attr || !qp_attr_mask)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, fetch_attr(id, qp_attr, qp_attr_mask));
}
