// SPDX-License-Identifier: BSD-2-Clause
/* Reliable connections between asynchronous ids. */
#include <net/if.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "scenario.h"
#include "simulator.h"

#define MAX_CONNECT_DATA 56
#define MAX_ACCEPT_DATA	 196
#define MAX_REJECT_DATA	 148

static void connect_and_disconnect(int variant)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(variant % 2));
	struct rdma_cm_id *closer, *closed;

	describe_id("client with a QP", pair.client);
	request_connection(&pair, NULL);
	describe_id("server with a QP", pair.server);
	FACT(rdma_get_dst_port(pair.server) == rdma_get_src_port(pair.client));
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
	send_message(pair.client, pair.server);
	send_message(pair.server, pair.client);

	closer = variant / 2 ? pair.server : pair.client;
	closed = variant / 2 ? pair.client : pair.server;
	CALL(rdma_disconnect(closer));
	pass_event(closed, RDMA_CM_EVENT_DISCONNECTED);
	/* An iWARP driver moves the QP in its own time. */
	if (!on_iwarp()) {
		describe_qp_state(closer->qp);
		describe_qp_state(closed->qp);
		CALL(rdma_disconnect(closed));
		describe_qp_state(closed->qp);
	}
	pass_event(closer, RDMA_CM_EVENT_DISCONNECTED);
	rdma_destroy_qp(closer);
	describe_id("without its QP", closer);
	CALL(rdma_destroy_id(closer));
	CALL(rdma_destroy_id(pair.listener));
}

static void wildcard_listener(int variant)
{
	struct connection pair = { .listener =
					   listening_id(RDMA_PS_TCP, variant ? "::" : "0.0.0.0") };

	pair.client = routed_id(RDMA_PS_TCP, variant ? own_host(1) : other_host());
	add_qp(pair.client);
	request_connection(&pair, NULL);
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
	describe_id("listener", pair.listener);
}

static const struct {
	struct rdma_conn_param connect, accept;
} parameters[] = {
	{ { 0 }, { 0 } },
	{ { .private_data_len = 1 }, { .private_data_len = 3 } },
	{ { .private_data_len = MAX_CONNECT_DATA }, { .private_data_len = MAX_ACCEPT_DATA } },
	{ { .responder_resources = 2, .initiator_depth = 5 },
	  { .responder_resources = 4, .initiator_depth = 1 } },
	{ { .responder_resources = 2, .initiator_depth = 3 },
	  { .responder_resources = RDMA_MAX_RESP_RES, .initiator_depth = RDMA_MAX_INIT_DEPTH } },
	{ { .responder_resources = RDMA_MAX_RESP_RES, .initiator_depth = RDMA_MAX_INIT_DEPTH },
	  { .responder_resources = 6, .initiator_depth = 7 } },
	{ { .responder_resources = 4, .initiator_depth = 4 }, { 0 } },
	{ { .flow_control = 1, .retry_count = 3, .rnr_retry_count = 4 },
	  { .flow_control = 1, .retry_count = 5, .rnr_retry_count = 6 } },
	{ { .retry_count = 200, .rnr_retry_count = 9, .srq = 1, .qp_num = 77 },
	  { .rnr_retry_count = 200, .srq = 1, .qp_num = 78 } },
};

static void connect_parameters(int variant)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_conn_param connect = parameters[variant].connect;
	struct rdma_conn_param accept = parameters[variant].accept;

	connect.private_data = pattern();
	accept.private_data = pattern() + 16;
	request_connection(&pair, &connect);
	MUST(rdma_accept(pair.server, &accept));
	await_established(&pair);
}

/* The common idiom of answering with the request's own parameters, or with none. */
static void accept_while_holding_request(int variant)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_conn_param param = { .private_data = pattern(),
					 .private_data_len = 8,
					 .responder_resources = 2,
					 .initiator_depth = 3,
					 .flow_control = 1,
					 .retry_count = 4,
					 .rnr_retry_count = 5 };
	struct rdma_cm_event *request;

	MUST(rdma_connect(pair.client, &param));
	request = take_event(pair.listener);
	pair.server = request->id;
	describe_id("child", pair.server);
	add_qp(pair.server);
	MUST(rdma_accept(pair.server, variant ? &request->param.conn : NULL));
	describe_event(request);
	MUST(rdma_ack_cm_event(request));
	await_established(&pair);
}

static void ib_port_space(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_IB, own_host(0));
	struct rdma_conn_param param = { .responder_resources = 1, .initiator_depth = 1 };

	request_connection(&pair, &param);
	MUST(rdma_accept(pair.server, &param));
	await_established(&pair);
}

static void tos_and_ack_timeout(int variant UNUSED)
{
	struct connection pair = { .listener = listening_id(RDMA_PS_TCP, own_host(0)) };
	uint8_t tos = 0x68, timeout = 19;

	pair.client = new_id(RDMA_PS_TCP);
	CALL(rdma_set_option(pair.client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1));
	CALL(rdma_set_option(pair.client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	resolve_address(pair.client, own_host(0));
	resolve_route(pair.client);
	add_qp(pair.client);
	request_connection(&pair, NULL);
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
}

/* On RoCE, the kernel's path record keeps this bit of the MAC address in its raw-traffic flag. */
static bool mac_sets_raw_traffic(void)
{
	struct ifreq link = { 0 };
	const char *name = getenv("RDMA_TEST_NETDEV");
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	REQUIRE(name && fd >= 0);
	snprintf(link.ifr_name, sizeof(link.ifr_name), "%s", name);
	REQUIRE(ioctl(fd, SIOCGIFHWADDR, &link) == 0);
	return !on_simulator() && link.ifr_hwaddr.sa_family == ARPHRD_ETHER &&
	       link.ifr_hwaddr.sa_data[3] & 1;
}

static void given_path(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .dlid = htobe16(0x102),
			  .slid = htobe16(0x304),
			  .flowlabel_hoplimit = htobe32(0x12345 << 8 | 9),
			  .tclass = 0x20,
			  .reversible_numpath = 0x81,
			  .pkey = htobe16(0xffff),
			  .qosclass_sl = htobe16(3),
			  .mtu = 0x80 | IBV_MTU_1024,
			  .rate = 0x80 | IBV_RATE_10_GBPS,
			  .packetlifetime = 0x80 | 17 },
	};

	resolve_address(id, own_host(0));
	data.path.sgid = id->route.addr.addr.ibaddr.sgid;
	data.path.dgid = id->route.addr.addr.ibaddr.dgid;
	MUST(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data)));
	pass_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	describe_id("with the path", id);
	REQUIRE(id->route.path_rec);
	if (mac_sets_raw_traffic())
		differs("flow-label", "0x12345");
	note("flow label", "%#x", be32toh(id->route.path_rec->flow_label));
}

static void await_rejection(struct rdma_cm_id *client)
{
	pass_event(client, RDMA_CM_EVENT_REJECTED);
	describe_id("rejected", client);
}

static void reject(int variant)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));

	request_connection(&pair, NULL);
	if (variant == 0)
		MUST(rdma_reject(pair.server, NULL, 0));
	else if (variant == 1)
		MUST(rdma_reject(pair.server, pattern(), MAX_REJECT_DATA));
	else
		MUST(rdma_reject_ece(pair.server, pattern(), 4));
	await_rejection(pair.client);
	describe_qp_state(pair.server->qp);
}

static void destroy_request(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_cm_event *request;

	MUST(rdma_connect(pair.client, NULL));
	request = take_event(pair.listener);
	CALL(rdma_destroy_id(request->id));
	CALL(rdma_ack_cm_event(request));
	forget_objects();
	await_rejection(pair.client);
}

static void no_listener(int variant)
{
	struct rdma_cm_id *client = routed_id(RDMA_PS_TCP, own_host(variant));

	add_qp(client);
	/* siw connects within the call. */
	if (!CALL(rdma_connect(client, NULL)))
		await_rejection(client);
}

static void excess_private_data(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_cm_id *greedy = routed_id(RDMA_PS_TCP, own_host(0));
	struct rdma_conn_param param = { .private_data = pattern(),
					 .private_data_len = MAX_CONNECT_DATA + 1 };

	add_qp(greedy);
	CALL(rdma_connect(greedy, &param));
	describe_qp_state(greedy->qp);

	request_connection(&pair, NULL);
	CALL(rdma_reject(pair.server, pattern(), MAX_REJECT_DATA + 1));
	MUST(rdma_reject(pair.server, NULL, 0));
	await_rejection(pair.client);
}

static void long_iwarp_private_data(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_conn_param param = { .private_data = pattern(), .private_data_len = 240 };

	request_connection(&pair, &param);
	MUST(rdma_accept(pair.server, &param));
	await_established(&pair);
}

static void excess_read_depths(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_conn_param responder = { .responder_resources = RDMA_MAX_RESP_RES - 1 };
	struct rdma_conn_param initiator = { .initiator_depth = RDMA_MAX_INIT_DEPTH - 1 };

	CALL(rdma_connect(pair.client, &responder));
	CALL(rdma_connect(pair.client, &initiator));
	request_connection(&pair, NULL);
	CALL(rdma_accept(pair.server, &responder));
	CALL(rdma_accept(pair.server, &initiator));
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
}

static void peer_destroyed(int variant UNUSED)
{
	struct connection pair = established_connection();

	rdma_destroy_qp(pair.client);
	CALL(rdma_destroy_id(pair.client));
	pass_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
}

static void notify_before_ready(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));

	request_connection(&pair, NULL);
	MUST(rdma_accept(pair.server, NULL));
	describe_id("accepted", pair.server);
	CALL(rdma_notify(pair.server, IBV_EVENT_QP_FATAL));
	MUST(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	pass_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	CALL(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	pass_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
}

static void migrate_child(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct rdma_event_channel *channel = rdma_create_event_channel();

	REQUIRE(channel);
	request_connection(&pair, NULL);
	MUST(rdma_migrate_id(pair.server, channel));
	MUST(rdma_accept(pair.server, NULL));
	await_established(&pair);
	note_whether_event_waits(pair.listener->channel);
}

const struct scenario connection_scenarios[] = {
	SCENARIO(connect_and_disconnect, 4, ON_ALL),
	SCENARIO(wildcard_listener, 2, ON_ALL),
	SCENARIO(connect_parameters, COUNT(parameters), ON_ALL),
	SCENARIO(accept_while_holding_request, 2, ON_ALL),
	SCENARIO(ib_port_space, 1, ON_IB_CM),
	SCENARIO(tos_and_ack_timeout, 1, ON_ALL),
	SCENARIO(given_path, 1, ON_IB_CM),
	SCENARIO(reject, 3, ON_ALL),
	SCENARIO(destroy_request, 1, ON_ALL),
	SCENARIO(no_listener, 2, ON_ALL),
	SCENARIO(excess_private_data, 1, ON_IB_CM),
	SCENARIO(long_iwarp_private_data, 1, ON_IWARP),
	SCENARIO(excess_read_depths, 1, ON_ALL),
	SCENARIO(peer_destroyed, 1, ON_ALL),
	SCENARIO(notify_before_ready, 1, ON_IB_CM),
	SCENARIO(migrate_child, 1, ON_ALL),
	{ 0 },
};
