// SPDX-License-Identifier: BSD-2-Clause
/* Unreliable datagrams: service look-ups and multicast. */
#include <rdma/rdma_verbs.h>
#include <string.h>

#include "scenario.h"

#define MAX_REQUEST_DATA 180
#define MAX_REPLY_DATA	 136
#define GROUP		 "239.1.2.3"
#define BOTH_FIELDS	 (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS)

static char join_context;

static void datagram_service(int variant)
{
	struct connection pair = prepare_connection(RDMA_PS_UDP, own_host(variant % 2));
	struct rdma_conn_param request = { .private_data = pattern() };
	struct rdma_conn_param reply = { .private_data = pattern() + 16 };
	struct rdma_cm_event *established;

	request.private_data_len = variant / 2 ? MAX_REQUEST_DATA : 0;
	reply.private_data_len = variant / 2 ? MAX_REPLY_DATA : 0;
	request_connection(&pair, &request);
	MUST(rdma_accept(pair.server, &reply));
	established = take_event(pair.client);
	describe_id("client", pair.client);
	describe_id("server", pair.server);
	send_datagram(&pair, &established->param.ud);
	note_whether_event_waits(pair.listener->channel);
	CALL(rdma_disconnect(pair.client));
	describe_qp_state(pair.client->qp);
}

static void datagram_null_parameters(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_UDP, own_host(0));

	request_connection(&pair, NULL);
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
}

static void datagram_without_qps(int variant UNUSED)
{
	struct connection pair = { .listener = listening_id(RDMA_PS_UDP, own_host(0)) };
	struct rdma_conn_param param = { .qp_num = 0x1234 };

	pair.client = routed_id(RDMA_PS_UDP, own_host(0));
	MUST(rdma_connect(pair.client, NULL));
	pair.server = pass_event(pair.listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	MUST(rdma_accept(pair.server, &param));
	note("qp_num", "%#x", take_event(pair.client)->param.ud.qp_num);
}

static void datagram_refused(int variant UNUSED)
{
	struct rdma_conn_param excess = { .private_data = pattern(),
					  .private_data_len = MAX_REQUEST_DATA + 1 };
	struct rdma_cm_id *early = routed_id(RDMA_PS_UDP, own_host(0));
	struct connection pair;

	CALL(rdma_connect(routed_id(RDMA_PS_UDP, own_host(0)), &excess));
	MUST(rdma_connect(early, NULL));
	pass_event(early, RDMA_CM_EVENT_UNREACHABLE);

	pair = prepare_connection(RDMA_PS_UDP, own_host(0));
	request_connection(&pair, NULL);
	MUST(rdma_reject(pair.server, pattern(), 10));
	pass_event(pair.client, RDMA_CM_EVENT_UNREACHABLE);
	describe_id("refused", pair.client);
}

static int join(struct rdma_cm_id *id, uint32_t comp_mask, uint32_t flags)
{
	struct rdma_cm_join_mc_attr_ex attr = { comp_mask, flags, address(GROUP, 0) };

	return rdma_join_multicast_ex(id, &attr, &join_context);
}

static void multicast_membership(int variant)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP);
	struct rdma_cm_event *event;
	struct ibv_ah_attr group;

	add_qp(id);
	if (variant == 0)
		MUST(rdma_join_multicast(id, address(GROUP, 0), &join_context));
	else if (variant == 1)
		MUST(join(id, BOTH_FIELDS, RDMA_MC_JOIN_FLAG_FULLMEMBER));
	else
		MUST(join(id, BOTH_FIELDS, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER));
	event = take_event(id);
	FACT(event->param.ud.private_data == &join_context);
	group = event->param.ud.ah_attr;
	MUST(rdma_ack_cm_event(event));
	describe_id("member", id);

	/* Detaching succeeds only if the library had attached the QP. */
	if (!CALL(ibv_detach_mcast(id->qp, &group.grh.dgid, group.dlid)))
		MUST(ibv_attach_mcast(id->qp, &group.grh.dgid, group.dlid));
	CALL(rdma_leave_multicast(id, address(GROUP, 1)));
	CALL(rdma_leave_multicast(id, address(GROUP, 0)));
	CALL(ibv_detach_mcast(id->qp, &group.grh.dgid, group.dlid));
	CALL(rdma_leave_multicast(id, address(GROUP, 0)));
	rdma_destroy_qp(id);
	CALL(rdma_destroy_id(id));
}

static void multicast_synchronous(int variant UNUSED)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP));
	MUST(rdma_bind_addr(id, service_address()));
	CALL(rdma_join_multicast(id, address(GROUP, 0), &join_context));
	describe_id("member", id);
	CALL(rdma_destroy_id(id));
}

static void multicast_refused(int variant UNUSED)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP);
	struct sockaddr unknown = { .sa_family = AF_UNIX };

	CALL(join(id, RDMA_CM_JOIN_MC_ATTR_ADDRESS, 0));
	CALL(join(id, RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS, 0));
	CALL(join(id, BOTH_FIELDS | RDMA_CM_JOIN_MC_ATTR_RESERVED, 0));
	CALL(join(id, BOTH_FIELDS, RDMA_MC_JOIN_FLAG_RESERVED));
	CALL(rdma_join_multicast(id, &unknown, NULL));
	CALL(rdma_leave_multicast(id, &unknown));
	CALL(rdma_leave_multicast(id, address(GROUP, 0)));
	CALL(rdma_join_multicast(new_id(RDMA_PS_UDP), address(GROUP, 0), NULL));
	CALL(rdma_join_multicast(bound_id(RDMA_PS_TCP), address(GROUP, 0), NULL));
	CALL(rdma_join_multicast(routed_id(RDMA_PS_UDP, own_host(0)), address(GROUP, 0), NULL));
	if (!strcmp(setting("RDMA_TEST_FABRIC"), "roce"))
		differs("kernel-errno", "-1 EOPNOTSUPP");
	CALL(rdma_join_multicast(id, address("ff0e::1:2", 0), NULL));
}

static void datagrams_on_iwarp(int variant UNUSED)
{
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_UD);
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP);

	CALL(rdma_create_qp(id, NULL, &attr));
	CALL(rdma_join_multicast(id, address(GROUP, 0), NULL));
	describe_id("datagram id", id);
}

const struct scenario datagram_scenarios[] = {
	SCENARIO(datagram_service, 4, ON_IB_CM),
	SCENARIO(datagram_null_parameters, 1, ON_IB_CM),
	SCENARIO(datagram_without_qps, 1, ON_IB_CM),
	SCENARIO(datagram_refused, 1, ON_IB_CM),
	SCENARIO(multicast_membership, 3, ON_IB_CM),
	SCENARIO(multicast_synchronous, 1, ON_IB_CM),
	SCENARIO(multicast_refused, 1, ON_ALL),
	SCENARIO(datagrams_on_iwarp, 1, ON_IWARP),
	{ 0 },
};
