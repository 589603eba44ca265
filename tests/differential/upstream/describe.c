// SPDX-License-Identifier: BSD-2-Clause
#include "describe.h"

#include <arpa/inet.h>
#include <infiniband/ib.h>
#include <inttypes.h>

#include "transcript.h"

#define FIRST_EPHEMERAL_PORT 32768
#define FLOW_LABEL_BITS	     0xfffff

#define NUMBER(owner, field)  note(#field, "%ld", (long)(owner)->field)
#define POINTER(owner, field) note(#field, "object %u", object((owner)->field))

static void describe_gid(const char *label, const void *gid)
{
	char text[INET6_ADDRSTRLEN];

	note(label, "%s", inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

static void describe_bytes(const char *label, const void *data, size_t length)
{
	const uint8_t *bytes = data;
	char text[2 * UINT8_MAX + 1] = "";
	size_t used = length;

	if (!data) {
		note(label, "NULL, length %zu", length);
		return;
	}
	REQUIRE(length <= UINT8_MAX);
	while (used && !bytes[used - 1])
		used--;
	for (size_t i = 0; i < used; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	note(label, "[%s] and %zu zeros", text, length - used);
}

/* Ports that the kernel picks all show as -1. */
static int stable_port(uint16_t port)
{
	return port >= FIRST_EPHEMERAL_PORT ? -1 : port;
}

void describe_address(const char *label, const struct sockaddr *address)
{
	const struct sockaddr_in *in = (const void *)address;
	const struct sockaddr_in6 *in6 = (const void *)address;
	const struct sockaddr_ib *ib = (const void *)address;
	char host[INET6_ADDRSTRLEN];

	if (!address) {
		note(label, "NULL");
	} else if (address->sa_family == AF_INET) {
		note(label, "%s port %d", inet_ntop(AF_INET, &in->sin_addr, host, sizeof(host)),
		     stable_port(ntohs(in->sin_port)));
	} else if (address->sa_family == AF_INET6) {
		note(label, "%s port %d flow %u scope %u",
		     inet_ntop(AF_INET6, &in6->sin6_addr, host, sizeof(host)),
		     stable_port(ntohs(in6->sin6_port)), in6->sin6_flowinfo, in6->sin6_scope_id);
	} else if (address->sa_family == AF_IB) {
		note(label, "GID %s pkey %#x space %#" PRIx64 " port %d mask %#" PRIx64,
		     inet_ntop(AF_INET6, &ib->sib_addr, host, sizeof(host)), be16toh(ib->sib_pkey),
		     be64toh(ib->sib_sid) >> 16, stable_port((uint16_t)be64toh(ib->sib_sid)),
		     be64toh(ib->sib_sid_mask));
	} else {
		note(label, "family %d", address->sa_family);
	}
}

static void describe_path(const struct ibv_sa_path_rec *path)
{
	describe_gid("path sgid", &path->sgid);
	describe_gid("path dgid", &path->dgid);
	/* The mask hides the difference `flow-label`, which depends on the link's random MAC. */
	note("path flow_label", "flow %u",
	     alias(ALIAS_FLOW, be32toh(path->flow_label) & FLOW_LABEL_BITS));
	NUMBER(path, dlid);
	NUMBER(path, slid);
	NUMBER(path, raw_traffic);
	NUMBER(path, hop_limit);
	NUMBER(path, traffic_class);
	NUMBER(path, reversible);
	NUMBER(path, numb_path);
	NUMBER(path, pkey);
	NUMBER(path, sl);
	NUMBER(path, mtu_selector);
	NUMBER(path, mtu);
	NUMBER(path, rate_selector);
	NUMBER(path, rate);
	NUMBER(path, packet_life_time_selector);
	NUMBER(path, packet_life_time);
	NUMBER(path, preference);
}

static void describe_route(const struct rdma_route *route)
{
	describe_address("src_addr", &route->addr.src_addr);
	describe_address("dst_addr", &route->addr.dst_addr);
	describe_gid("sgid", &route->addr.addr.ibaddr.sgid);
	describe_gid("dgid", &route->addr.addr.ibaddr.dgid);
	NUMBER(route, addr.addr.ibaddr.pkey);
	NUMBER(route, num_paths);
	FACT(route->path_rec);
	for (int i = 0; route->path_rec && i < route->num_paths; i++)
		describe_path(&route->path_rec[i]);
}

static void describe_cq(const char *label, const struct ibv_cq *cq, const struct rdma_cm_id *id)
{
	unsigned int name = object(cq);

	if (cq)
		note(label, "object %u, %d entries, channel %u, context %s", name, cq->cqe,
		     object(cq->channel), cq->cq_context == id ? "is the id" : "is not the id");
	else
		note(label, "NULL");
}

void describe_id(const char *name, struct rdma_cm_id *id)
{
	note("state of", "%s", name);
	note("device", "%s", id->verbs ? ibv_get_device_name(id->verbs->device) : "none");
	POINTER(id, verbs);
	POINTER(id, channel);
	POINTER(id, context);
	POINTER(id, pd);
	POINTER(id, qp);
	POINTER(id, srq);
	POINTER(id, send_cq_channel);
	POINTER(id, recv_cq_channel);
	describe_cq("send_cq", id->send_cq, id);
	describe_cq("recv_cq", id->recv_cq, id);
	NUMBER(id, ps);
	NUMBER(id, port_num);
	NUMBER(id, qp_type);
	note("rdma_get_src_port", "%d", stable_port(ntohs(rdma_get_src_port(id))));
	note("rdma_get_dst_port", "%d", stable_port(ntohs(rdma_get_dst_port(id))));
	describe_route(&id->route);
	FACT(id->event);
	if (id->event)
		describe_event(id->event);
	if (id->qp)
		describe_qp(id->qp);
}

static void describe_ah_attr(const struct ibv_ah_attr *ah)
{
	describe_gid("grh.dgid", &ah->grh.dgid);
	note("grh.flow_label", "flow %u", alias(ALIAS_FLOW, ah->grh.flow_label));
	NUMBER(ah, grh.sgid_index);
	NUMBER(ah, grh.hop_limit);
	NUMBER(ah, grh.traffic_class);
	NUMBER(ah, dlid);
	NUMBER(ah, sl);
	NUMBER(ah, src_path_bits);
	NUMBER(ah, static_rate);
	NUMBER(ah, is_global);
	NUMBER(ah, port_num);
}

static void describe_masked(int selected, const char *label, unsigned int value)
{
	if (selected)
		note(label, "%u", value);
}

void describe_qp_attr(const struct ibv_qp_attr *attr, int mask)
{
#define MASKED(bit, field) describe_masked(mask &IBV_QP_##bit, #field, attr->field)
	MASKED(STATE, qp_state);
	MASKED(ACCESS_FLAGS, qp_access_flags);
	MASKED(PKEY_INDEX, pkey_index);
	MASKED(PORT, port_num);
	MASKED(QKEY, qkey);
	MASKED(PATH_MTU, path_mtu);
	MASKED(TIMEOUT, timeout);
	MASKED(RETRY_CNT, retry_cnt);
	MASKED(RNR_RETRY, rnr_retry);
	MASKED(MAX_QP_RD_ATOMIC, max_rd_atomic);
	MASKED(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	MASKED(MIN_RNR_TIMER, min_rnr_timer);
	MASKED(PATH_MIG_STATE, path_mig_state);
#undef MASKED
	if (mask & IBV_QP_RQ_PSN)
		note("rq_psn", "psn %u", alias(ALIAS_PSN, attr->rq_psn));
	if (mask & IBV_QP_SQ_PSN)
		note("sq_psn", "psn %u", alias(ALIAS_PSN, attr->sq_psn));
	if (mask & IBV_QP_DEST_QPN)
		note("dest_qp_num", "qpn %u", alias(ALIAS_QPN, attr->dest_qp_num));
	if (mask & IBV_QP_AV)
		describe_ah_attr(&attr->ah_attr);
}

void describe_qp_init_attr(const struct ibv_qp_init_attr *attr)
{
	POINTER(attr, qp_context);
	POINTER(attr, send_cq);
	POINTER(attr, recv_cq);
	POINTER(attr, srq);
	NUMBER(attr, cap.max_send_wr);
	NUMBER(attr, cap.max_send_sge);
	/* With an SRQ, a query on Soft-RoCE returns whatever was in the kernel's memory. */
	if (!attr->srq) {
		NUMBER(attr, cap.max_recv_wr);
		NUMBER(attr, cap.max_recv_sge);
	}
	NUMBER(attr, cap.max_inline_data);
	NUMBER(attr, qp_type);
}

void describe_qp(struct ibv_qp *qp)
{
	const int everything = (IBV_QP_DEST_QPN << 1) - 1;
	struct ibv_qp_init_attr init_attr = { 0 };
	struct ibv_qp_attr attr = { 0 };

	REQUIRE(ibv_query_qp(qp, &attr, everything, &init_attr) == 0);
	note("qp_num", "qpn %u", alias(ALIAS_QPN, qp->qp_num));
	POINTER(qp, pd);
	describe_qp_init_attr(&init_attr);
	/* For the fields that siw does not fill in, the kernel returns leftover memory. */
	if (qp->context->device->transport_type == IBV_TRANSPORT_IWARP) {
		describe_qp_attr(&attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MTU |
						IBV_QP_MAX_QP_RD_ATOMIC |
						IBV_QP_MAX_DEST_RD_ATOMIC);
		return;
	}
	NUMBER(&init_attr, sq_sig_all);
	describe_qp_attr(&attr, everything);
}

void describe_qp_state(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr = { 0 };

	REQUIRE(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init_attr) == 0);
	describe_qp_attr(&attr, IBV_QP_STATE);
}

static void describe_conn_param(const struct rdma_conn_param *param)
{
	describe_bytes("private_data", param->private_data, param->private_data_len);
	NUMBER(param, responder_resources);
	NUMBER(param, initiator_depth);
	NUMBER(param, flow_control);
	NUMBER(param, retry_count);
	NUMBER(param, rnr_retry_count);
	NUMBER(param, srq);
	note("qp_num", "qpn %u", alias(ALIAS_QPN, param->qp_num));
}

static void describe_ud_param(const struct rdma_ud_param *param, bool multicast)
{
	if (multicast) {
		POINTER(param, private_data);
		NUMBER(param, private_data_len);
		NUMBER(param, qp_num);
	} else {
		describe_bytes("private_data", param->private_data, param->private_data_len);
		note("qp_num", "qpn %u", alias(ALIAS_QPN, param->qp_num));
	}
	NUMBER(param, qkey);
	describe_ah_attr(&param->ah_attr);
}

void describe_event(const struct rdma_cm_event *event)
{
	note("event", "%s", rdma_event_str(event->event));
	NUMBER(event, status);
	POINTER(event, id);
	POINTER(event, listen_id);
	if (event->id->qp_type == IBV_QPT_UD)
		describe_ud_param(&event->param.ud,
				  event->event == RDMA_CM_EVENT_MULTICAST_JOIN ||
					  event->event == RDMA_CM_EVENT_MULTICAST_ERROR);
	else
		describe_conn_param(&event->param.conn);
}

void describe_addrinfo(const struct rdma_addrinfo *list)
{
	for (const struct rdma_addrinfo *info = list; info; info = info->ai_next) {
		NUMBER(info, ai_flags);
		NUMBER(info, ai_family);
		NUMBER(info, ai_qp_type);
		NUMBER(info, ai_port_space);
		NUMBER(info, ai_src_len);
		NUMBER(info, ai_dst_len);
		describe_address("ai_src_addr", info->ai_src_addr);
		describe_address("ai_dst_addr", info->ai_dst_addr);
		FACT(info->ai_src_canonname);
		FACT(info->ai_dst_canonname);
		describe_bytes("ai_route", info->ai_route, info->ai_route_len);
		describe_bytes("ai_connect", info->ai_connect, info->ai_connect_len);
		FACT(info->ai_next);
	}
}
