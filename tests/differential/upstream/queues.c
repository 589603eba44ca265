// SPDX-License-Identifier: BSD-2-Clause
/* QPs, CQs and SRQs, whether the library or the application owns them. */
#include <rdma/rdma_verbs.h>

#include "scenario.h"

/* The bits of the variant say which of the PD, send CQ and receive CQ the application supplies. */
static void qp_resources(int variant)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_RC);
	struct ibv_pd *pd = variant & 1 ? new_pd(id) : NULL;
	struct ibv_cq *send_cq = variant & 2 ? new_cq(id) : NULL;
	struct ibv_cq *recv_cq = variant & 4 ? new_cq(id) : NULL;

	describe_id("before", id);
	attr.qp_context = &attr;
	attr.send_cq = send_cq;
	attr.recv_cq = recv_cq;
	MUST(rdma_create_qp(id, pd, &attr));
	describe_qp_init_attr(&attr);
	describe_id("with a QP", id);
	CALL(rdma_create_qp(id, pd, &attr));
	rdma_destroy_qp(id);
	/* lone_send_cq covers the case that differs. */
	if (send_cq || !recv_cq)
		describe_id("after", id);
	CALL(rdma_destroy_id(id));
	if (send_cq)
		CALL(ibv_destroy_cq(send_cq));
	if (recv_cq)
		CALL(ibv_destroy_cq(recv_cq));
	if (pd)
		CALL(ibv_dealloc_pd(pd));
}

static void extended_qp(int variant)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);
	struct ibv_qp_init_attr_ex attr = { .cap = qp_template(IBV_QPT_RC).cap,
					    .qp_type = IBV_QPT_RC };

	if (variant) {
		attr.comp_mask = IBV_QP_INIT_ATTR_PD;
		attr.pd = new_pd(id);
	}
	MUST(rdma_create_qp_ex(id, &attr));
	describe_qp_init_attr((struct ibv_qp_init_attr *)&attr);
	note("comp_mask", "%#x", attr.comp_mask);
	note("pd", "object %u", object(attr.pd));
	describe_id("with a QP", id);
}

static void qp_refused(int variant UNUSED)
{
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_RC);
	struct rdma_cm_id *elsewhere = new_id(RDMA_PS_TCP);
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);

	MUST(rdma_bind_addr(elsewhere, address(other_host(), 0)));
	CALL(rdma_create_qp(id, elsewhere->pd, &attr));
	attr.cap.max_send_sge = 100000;
	CALL(rdma_create_qp(id, NULL, &attr));
	describe_id("after failures", id);
	add_qp(id);
	describe_id("with a QP", id);
}

static void shared_default_pd(int variant UNUSED)
{
	struct rdma_cm_id *first = bound_id(RDMA_PS_TCP);
	struct rdma_cm_id *second = bound_id(RDMA_PS_TCP);

	FACT(first->pd == second->pd);
	FACT(first->verbs == second->verbs);
	MUST(rdma_destroy_id(first));
	add_qp(second);
	describe_id("survivor", second);
}

static void add_srq(struct rdma_cm_id *id, struct ibv_pd *pd)
{
	struct ibv_srq_init_attr attr = { .srq_context = id,
					  .attr = { .max_wr = 6, .max_sge = 1 } };

	MUST(rdma_create_srq(id, pd, &attr));
	note("srq", "max_wr %u max_sge %u", attr.attr.max_wr, attr.attr.max_sge);
	FACT(id->srq->srq_context == id);
	FACT(id->srq->pd == id->pd);
	describe_id("with an SRQ", id);
}

static void srq_connection(int variant)
{
	struct connection pair = { .listener = listening_id(RDMA_PS_TCP, own_host(0)) };
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_RC);
	struct ibv_pd *pd;

	pair.client = routed_id(RDMA_PS_TCP, own_host(0));
	pd = variant ? new_pd(pair.client) : NULL;
	add_srq(pair.client, pd);
	MUST(rdma_create_qp(pair.client, pd, &attr));
	describe_qp_init_attr(&attr);
	request_connection(&pair, NULL);
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
	send_message(pair.client, pair.server);
	send_message(pair.server, pair.client);
	rdma_destroy_qp(pair.client);
	describe_id("without the QP", pair.client);
	rdma_destroy_srq(pair.client);
	describe_id("without the SRQ", pair.client);
}

static void note_attributes(struct rdma_cm_id *id, enum ibv_qp_state state, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask = 0;

	if (CALL(rdma_init_qp_attr(id, &attr, &mask)))
		return;
	note("mask", "%#x", mask);
	describe_qp_attr(&attr, mask);
	if (qp)
		MUST(ibv_modify_qp(qp, &attr, mask));
}

static void attributes_by_state(int variant)
{
	struct rdma_cm_id *id = new_id(variant ? RDMA_PS_UDP : RDMA_PS_TCP);

	note_attributes(id, IBV_QPS_INIT, NULL);
	resolve_address(id, own_host(0));
	resolve_route(id);
	for (int state = IBV_QPS_RESET; state <= IBV_QPS_ERR; state++)
		note_attributes(id, state, NULL);
}

static struct ibv_qp *own_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_RC);
	struct ibv_qp *qp;

	attr.send_cq = attr.recv_cq = new_cq(id);
	qp = ibv_create_qp(id->pd, &attr);
	REQUIRE(qp);
	note_attributes(id, IBV_QPS_INIT, qp);
	return qp;
}

static void make_ready(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	note_attributes(id, IBV_QPS_INIT, qp);
	note_attributes(id, IBV_QPS_RTR, qp);
	note_attributes(id, IBV_QPS_RTS, qp);
}

static void exchange_ece(struct rdma_cm_id *id, uint32_t options)
{
	struct ibv_ece local = { .vendor_id = 0xabcdef, .options = options };
	struct ibv_ece remote = { 1, 1, 1 };

	CALL(rdma_get_remote_ece(id, &remote));
	note("remote ECE", "vendor %#x options %#x mask %#x", remote.vendor_id, remote.options,
	     remote.comp_mask);
	if (options)
		CALL(rdma_set_local_ece(id, &local));
}

/* Variant 1 also exchanges ECE. */
static void application_qps(int variant)
{
	struct rdma_conn_param param = { .private_data = pattern(),
					 .private_data_len = 4,
					 .responder_resources = 2,
					 .initiator_depth = 2,
					 .retry_count = 6,
					 .rnr_retry_count = 6,
					 .srq = 1 };
	struct connection pair = { .listener = listening_id(RDMA_PS_TCP, own_host(0)) };
	struct ibv_qp *client_qp, *server_qp;

	pair.client = routed_id(RDMA_PS_TCP, own_host(0));
	client_qp = own_qp(pair.client);
	exchange_ece(pair.client, variant * 0x11);
	param.qp_num = client_qp->qp_num;
	MUST(rdma_connect(pair.client, &param));

	pair.server = pass_event(pair.listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	server_qp = own_qp(pair.server);
	exchange_ece(pair.server, variant * 0x22);
	make_ready(pair.server, server_qp);
	param.qp_num = server_qp->qp_num;
	MUST(rdma_accept(pair.server, &param));

	if (on_iwarp()) {
		pass_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	} else {
		pass_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
		make_ready(pair.client, client_qp);
		MUST(rdma_establish(pair.client));
	}
	exchange_ece(pair.client, 0);
	pass_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	note_whether_event_waits(pair.client->channel);
	describe_id("client", pair.client);
	describe_qp(client_qp);
	describe_qp(server_qp);
	CALL(rdma_disconnect(pair.client));
	pass_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	if (!on_iwarp())
		describe_qp_state(client_qp);
}

static void ece_refused(int variant UNUSED)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);
	struct ibv_ece no_vendor = { .options = 1 };
	struct ibv_ece masked = { .vendor_id = 1, .comp_mask = 1 };
	struct ibv_ece valid = { .vendor_id = 1 };

	CALL(rdma_set_local_ece(id, &no_vendor));
	CALL(rdma_set_local_ece(id, &masked));
	CALL(rdma_set_local_ece(id, NULL));
	CALL(rdma_get_remote_ece(id, NULL));
	CALL(rdma_set_local_ece(NULL, &valid));
	CALL(rdma_get_remote_ece(NULL, &valid));
	add_qp(id);
	CALL(rdma_set_local_ece(id, &valid));
	CALL(rdma_get_remote_ece(id, &valid));
}

const struct scenario queue_scenarios[] = {
	SCENARIO(qp_resources, 8, ON_ALL),
	SCENARIO(extended_qp, 2, ON_ALL),
	SCENARIO(qp_refused, 1, ON_ALL),
	SCENARIO(shared_default_pd, 1, ON_ALL),
	SCENARIO(srq_connection, 2, ON_ALL),
	SCENARIO(attributes_by_state, 2, ON_ALL),
	SCENARIO(application_qps, 2, ON_ALL),
	SCENARIO(ece_refused, 1, ON_ALL),
	{ 0 },
};
