// SPDX-License-Identifier: BSD-2-Clause
/* The attributes with which an id's QP goes to its next state. */
#include "sim/daemon/cm/internal.h"

/* The REP decides the RDMA read depths. Until it is sent, the REQ's values apply. */
static bool own_depths_count(const struct cm_id *id)
{
	return id->is_passive ? id->phase != PHASE_REQUEST_RECEIVED
			      : id->phase == PHASE_REQUEST_SENT;
}

static uint8_t responder_resources(const struct cm_id *id)
{
	return own_depths_count(id) ? id->own.responder_resources : id->theirs.initiator_depth;
}

static uint8_t initiator_depth(const struct cm_id *id)
{
	return own_depths_count(id) ? id->own.initiator_depth : id->theirs.responder_resources;
}

static int for_init(const struct cm_id *id, uint16_t pkey, struct ib_uverbs_qp_attr *attr)
{
	const int index = id->place.device->is_infiniband ? network_pkey_index(id->place, pkey) : 0;

	if (index < 0)
		return deny(ENOENT, "the port is not in partition %#x", pkey);
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			     (id_is_datagram(id) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	attr->pkey_index = (uint16_t)index;
	attr->port_num = sim_port_number(id->place);
	return 0;
}

static void for_receiving(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	attr->ah_attr = path_address_handle(id);
	attr->path_mtu = path_value(id->path.mtu);
	attr->dest_qp_num = id->theirs.qp_num;
	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_XRC_RECV)
		return;
	attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	attr->max_dest_rd_atomic = responder_resources(id);
}

static void for_sending(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	attr->sq_psn = id->theirs.psn;
	if (id->qp_type == IBV_QPT_UC)
		return;
	attr->qp_attr_mask |= IBV_QP_TIMEOUT;
	attr->timeout = id->options.has_ack_timeout ? id->options.ack_timeout : id->ack_timeout;
	if (id->qp_type == IBV_QPT_XRC_RECV)
		return;
	attr->qp_attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	attr->retry_cnt = id->is_passive ? id->theirs.retry_count : id->own.retry_count;
	attr->rnr_retry = id->theirs.rnr_retry_count;
	attr->max_rd_atomic = initiator_depth(id);
}

static int for_connection(const struct cm_id *id, enum ibv_qp_state state,
			  struct ib_uverbs_qp_attr *attr)
{
	/* Not traced: the library asks this to learn whether the id is still connected. */
	if (id->phase > PHASE_ESTABLISHED && state == IBV_QPS_RTS)
		return -EINVAL;
	if (id->phase > PHASE_ESTABLISHED ||
	    (id->phase == PHASE_REQUEST_SENT && state != IBV_QPS_INIT))
		return id_deny_stage(id, "a QP's attributes come from the peer's request or reply");
	switch (state) {
	case IBV_QPS_INIT:
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
		if (responder_resources(id))
			attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
		return for_init(id, be16toh(id->path.pkey), attr);
	case IBV_QPS_RTR:
		for_receiving(id, attr);
		return 0;
	case IBV_QPS_RTS:
		for_sending(id, attr);
		return 0;
	default:
		return deny(EINVAL, "there are attributes only for INIT, RTR and RTS");
	}
}

int qp_attr_for(struct cm_id *id, enum ibv_qp_state state, struct ib_uverbs_qp_attr *attr)
{
	int ret;

	attr->qp_state = state;
	if (state == IBV_QPS_RTR)
		attr->rq_psn = id->own.psn;
	if (id->phase && !id_is_datagram(id))
		return for_connection(id, state, attr);

	/* Without a connection, the kernel returns INIT's attributes for every state. */
	ret = for_init(id, id->pkey, attr);
	if (ret || !id_is_datagram(id))
		return ret;
	ret = sidr_reset_qkey(id);
	attr->qkey = id->qkey;
	return ret;
}
