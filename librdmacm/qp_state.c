// SPDX-License-Identifier: BSD-2-Clause
#include "qp_state.h"

#include "call.h"
#include "kern_attr.h"
#include "qkey.h"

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

static int move_as_told(const struct id *id, struct ibv_qp *qp, enum ibv_qp_state state,
			const struct ucma_abi_conn_param *accepted)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;
	const int ret = fetch_attr(id, &attr, &mask);

	if (ret)
		return ret;
	if (accepted) {
		attr.max_dest_rd_atomic = accepted->responder_resources;
		attr.max_rd_atomic = accepted->initiator_depth;
	}
	return modify(id, qp, &attr, mask);
}

int qp_start(const struct id *id, struct ibv_qp *qp)
{
	int ret = move_as_told(id, qp, IBV_QPS_INIT, NULL);

	if (ret || !id_is_datagram(id))
		return ret;
	ret = move_plainly(id, qp, IBV_QPS_RTR, 0);
	return ret ? ret : move_plainly(id, qp, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

int qp_connect(const struct id *id, const struct ucma_abi_conn_param *accepted)
{
	/* INIT again, because the access flags are known only now. */
	static const enum ibv_qp_state steps[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(steps); i++)
		ret = move_as_told(id, id->pub.qp, steps[i], accepted);
	return ret;
}

int qp_fail(const struct id *id)
{
	return id->pub.qp ? move_plainly(id, id->pub.qp, IBV_QPS_ERR, 0) : 0;
}

int qp_stop_for_disconnect(const struct id *id)
{
	/* An iWARP driver takes SQD as the order to close gracefully. */
	if (id->pub.qp && id->device->is_iwarp)
		return move_plainly(id, id->pub.qp, IBV_QPS_SQD, 0);
	return qp_fail(id);
}

API int rdma_init_qp_attr(struct rdma_cm_id *pub, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct id *id = id_of(pub);

	if (!qp_attr || !qp_attr_mask)
		return id_result(id, -EINVAL);
	return id_result(id, id_locked(id, fetch_attr(id, qp_attr, qp_attr_mask)));
}
