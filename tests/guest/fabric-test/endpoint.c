// SPDX-License-Identifier: BSD-2-Clause
#include "endpoint.h"

#include <check.h>
#include <string.h>

#define PORTS	      3
#define DEPTH	      16
#define MULTICAST_LID 0xc100
#define MULTICAST_QPN 0xffffff

static const char message[] = "over the fabric";
static struct port ports[PORTS];

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	ck_assert_ptr_nonnull(devices);
	for (size_t i = 0; devices[i]; i++) {
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			context = ibv_open_device(devices[i]);
	}
	ibv_free_device_list(devices);
	ck_assert_ptr_nonnull(context);
	return context;
}

struct port *open_port(int index)
{
	struct port *port = &ports[index - 1];

	port->context = open_device(index == PORTS ? "memib1" : "memib0");
	port->number = index == PORTS ? 1 : (uint8_t)index;
	port->pd = ibv_alloc_pd(port->context);
	port->cq = ibv_create_cq(port->context, DEPTH, NULL, NULL, 0);
	ck_assert(port->pd && port->cq);
	port->mr = ibv_reg_mr(port->pd, port->buffer, sizeof(port->buffer), IBV_ACCESS_LOCAL_WRITE);
	ck_assert_ptr_nonnull(port->mr);
	return port;
}

uint16_t port_lid(const struct port *port)
{
	struct ibv_port_attr attr;

	ck_assert_int_eq(ibv_query_port(port->context, port->number, &attr), 0);
	return attr.lid;
}

static void move(struct ibv_qp *qp, enum ibv_qp_state state, struct ibv_qp_attr *attr, int mask)
{
	attr->qp_state = state;
	ck_assert_int_eq(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask), 0);
}

static struct ibv_qp *new_qp(struct port *port, enum ibv_qp_type type, uint16_t pkey_index,
			     struct ibv_srq *srq)
{
	struct ibv_qp_init_attr init = {
		.qp_context = port,
		.qp_type = type,
		.send_cq = port->cq,
		.recv_cq = port->cq,
		.srq = srq,
		.cap = { DEPTH, DEPTH, 1, 1, sizeof(message) },
	};
	struct ibv_qp_attr attr = { .port_num = port->number,
				    .pkey_index = pkey_index,
				    .qkey = QKEY };
	struct ibv_qp *qp = ibv_create_qp(port->pd, &init);

	ck_assert_ptr_nonnull(qp);
	move(qp, IBV_QPS_INIT, &attr,
	     IBV_QP_PORT | IBV_QP_PKEY_INDEX |
		     (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
	return qp;
}

struct ibv_qp *datagram_qp(struct port *port, uint16_t pkey_index)
{
	struct ibv_qp *qp = new_qp(port, IBV_QPT_UD, pkey_index, NULL);
	struct ibv_qp_attr attr = { 0 };

	move(qp, IBV_QPS_RTR, &attr, 0);
	move(qp, IBV_QPS_RTS, &attr, IBV_QP_SQ_PSN);
	return qp;
}

struct ibv_qp *reliable_qp(struct port *port, uint16_t pkey_index, struct ibv_srq *srq)
{
	return new_qp(port, IBV_QPT_RC, pkey_index, srq);
}

static void aim(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	const struct port *port = qp->qp_context;
	struct ibv_qp_attr attr = {
		.ah_attr = { .dlid = port_lid(peer->qp_context), .port_num = port->number },
		.dest_qp_num = peer->qp_num,
		.path_mtu = IBV_MTU_2048,
		.timeout = 1,
		.rnr_retry = 7,
	};

	move(qp, IBV_QPS_RTR, &attr,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move(qp, IBV_QPS_RTS, &attr,
	     IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		     IBV_QP_MAX_QP_RD_ATOMIC);
}

void connect_qps(struct ibv_qp *a, struct ibv_qp *b)
{
	aim(a, b);
	aim(b, a);
}

void post_receive(struct ibv_qp *qp)
{
	struct port *port = qp->qp_context;
	struct ibv_sge sge = { (uintptr_t)port->buffer, sizeof(port->buffer), port->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	memset(port->buffer, 0, sizeof(port->buffer));
	ck_assert_int_eq(
		qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad), 0);
}

bool has_received(struct ibv_qp *qp)
{
	const struct port *port = qp->qp_context;
	size_t offset = qp->qp_type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0;
	struct ibv_wc wc;

	if (ibv_poll_cq(port->cq, 1, &wc) == 0)
		return false;
	ck_assert_int_eq(wc.status, IBV_WC_SUCCESS);
	ck_assert_uint_eq(wc.qp_num, qp->qp_num);
	ck_assert_uint_eq(wc.byte_len, offset + sizeof(message));
	ck_assert_str_eq(port->buffer + offset, message);
	return true;
}

static bool arrives(struct ibv_qp *from, struct ibv_qp *to, struct ibv_send_wr wr)
{
	struct ibv_sge sge = { .addr = (uintptr_t)message, .length = sizeof(message) };
	struct ibv_send_wr *bad;

	wr.opcode = IBV_WR_SEND;
	wr.send_flags = IBV_SEND_INLINE;
	wr.sg_list = &sge;
	wr.num_sge = 1;
	ck_assert_int_eq(ibv_post_send(from, &wr, &bad), 0);
	return has_received(to);
}

bool message_arrives(struct ibv_qp *from, struct ibv_qp *to)
{
	return arrives(from, to, (struct ibv_send_wr){ 0 });
}

static bool arrives_by(struct ibv_qp *from, struct ibv_qp *to, struct ibv_ah_attr *route,
		       uint32_t qpn, uint32_t qkey)
{
	const struct port *port = from->qp_context;
	struct ibv_ah *ah;
	bool arrived;

	route->port_num = port->number;
	ah = ibv_create_ah(port->pd, route);
	ck_assert_ptr_nonnull(ah);
	post_receive(to);
	arrived = arrives(from, to, (struct ibv_send_wr){ .wr.ud = { ah, qpn, qkey } });
	ck_assert_int_eq(ibv_destroy_ah(ah), 0);
	return arrived;
}

bool datagram_arrives(struct ibv_qp *from, struct ibv_qp *to, uint32_t qkey)
{
	struct ibv_ah_attr route = { .dlid = port_lid(to->qp_context) };

	return arrives_by(from, to, &route, to->qp_num, qkey);
}

bool multicast_arrives(struct ibv_qp *from, struct ibv_qp *to)
{
	struct ibv_ah_attr route = {
		.dlid = MULTICAST_LID,
		.is_global = 1,
		.grh.dgid.raw = { 0xff, 0x12, 0x34 },
	};
	bool arrived;

	ck_assert_int_eq(ibv_attach_mcast(to, &route.grh.dgid, route.dlid), 0);
	arrived = arrives_by(from, to, &route, MULTICAST_QPN, QKEY);
	ck_assert_int_eq(ibv_detach_mcast(to, &route.grh.dgid, route.dlid), 0);
	return arrived;
}
