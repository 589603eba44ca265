// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

uint32_t qkey_current(const struct id *id)
{
	return id->qkey.chosen ? id->qkey.chosen : RDMA_UDP_QKEY;
}

static int update_qp(struct id *id)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .qkey = qkey_current(id) };
	int ret;

	if (!qkey_applies(id) || !id->pub.qp || attr.qkey == id->qkey.in_qp)
		return 0;
	ret = verbs_error(ibv_modify_qp(id->pub.qp, &attr, IBV_QP_STATE | IBV_QP_QKEY));
	if (ret)
		trace_error(id, "the QP refuses the qkey %#x: %s%s", attr.qkey, trace_result(ret),
			    ret == -EPERM ? " (one with its top bit set needs CAP_NET_RAW)" : "");
	else
		id->qkey.in_qp = attr.qkey;
	return ret;
}

int qkey_choose(struct id *id, uint32_t qkey)
{
	const uint32_t before = id->qkey.chosen;
	int ret;

	if (qkey && before && qkey != before)
		return refuse(id, EINVAL, "the id has the qkey %#x already, not %#x", before, qkey);
	if (id->qkey.is_final)
		return 0;
	id->qkey.chosen = qkey;
	ret = update_qp(id);
	if (ret)
		id->qkey.chosen = before;
	return ret;
}

int qkey_fill_qp_attr(const struct id *id, struct ibv_qp_attr *attr, int *mask)
{
	const __be16 pkey = id->pub.route.addr.addr.ibaddr.pkey;
	const int index = port_pkey_index(id->pub.verbs, id->pub.port_num, pkey);

	if ((unsigned int)attr->qp_state > IBV_QPS_ERR)
		return -EINVAL;
	if (is_exhaustion(index))
		return index;
	if (index < 0)
		return refuse(id, -index, "the port is not in partition %#06x", be16toh(pkey));
	*attr = (struct ibv_qp_attr){
		.qp_state = attr->qp_state,
		.pkey_index = (uint16_t)index,
		.port_num = id->pub.port_num,
		.qkey = qkey_current(id),
	};
	*mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	return 0;
}

void qkey_note_qp(struct id *id)
{
	id->qkey.in_qp = qkey_current(id);
}

void qkey_note_connect(struct id *id)
{
	id->qkey.is_final = id->qkey.chosen != 0;
}

int qkey_check_join(const struct id *id)
{
	if (qkey_applies(id) && qkey_current(id) != RDMA_UDP_QKEY)
		return refuse(id, EINVAL, "groups use the default qkey, but the id has %#x",
			      id->qkey.chosen);
	return 0;
}

void qkey_finalize(struct id *id)
{
	if (qkey_applies(id)) {
		id->qkey.chosen = qkey_current(id);
		id->qkey.is_final = true;
	}
}

int qkey_adopt(struct id *id, uint32_t qkey)
{
	if (!qkey_applies(id))
		return 0;
	if (id->qkey.chosen && id->qkey.chosen != qkey)
		return refuse(id, EINVAL, "the service has the qkey %#x, not the expected %#x",
			      qkey, id->qkey.chosen);
	id->qkey.chosen = qkey;
	id->qkey.is_final = true;
	return update_qp(id);
}
