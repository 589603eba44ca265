// SPDX-License-Identifier: BSD-2-Clause
/* A new id's addresses, for every pairing of IP and AF_IB. */
#include <arpa/inet.h>

#include "peer.h"

#define FLOW_LABEL 0x5a5a5
#define GREETING   "\0\1hello"

enum client_style {
	CLIENT_IP,
	CLIENT_HEADER, /* AF_IB, with an IP header */
	CLIENT_NATIVE,
};

/* Where a request comes from and goes to. */
struct pairing {
	int from_port, to_port;
	bool from_peer, second_pkey;
	/* The RDMA_TEST_* variables that hold the two IP addresses. */
	const char *source, *destination;
};

static const struct pairing pairings[] = {
	{ 1, 1, false, false, "ADDR", "ADDR" },
	{ 2, 2, false, false, "PORT2_ADDR6", "PORT2_ADDR6" },
	{ 3, 3, false, false, "OTHER_ADDR", "OTHER_ADDR" },
	{ 3, 1, true, false, "PEER_ADDR", "ADDR" },
	{ 3, 1, true, false, "PEER_ADDR6", "ADDR6" },
	{ 3, 1, true, true, "PEER_PKEY2_ADDR", "PKEY2_ADDR" },
};

struct meeting {
	enum rdma_port_space ps;
	enum client_style style;
	const struct pairing *pairing;
	union address source_ip, destination_ip, source_gid, destination_gid;
	struct pair pair;
};

static struct meeting plan(enum rdma_port_space ps, enum client_style style,
			   const struct pairing *pairing)
{
	struct kind native = { ps, AF_IB };
	struct meeting meeting = {
		.ps = ps,
		.style = style,
		.pairing = pairing,
		.source_ip = parse_address(test_variable(pairing->source), 0),
		.destination_ip = parse_address(test_variable(pairing->destination), 0),
		.source_gid = port_address(native, pairing->from_port),
		.destination_gid = port_address(native, pairing->to_port),
	};

	if (pairing->second_pkey) {
		meeting.source_gid.sib.sib_pkey = htobe16(second_pkey());
		meeting.destination_gid.sib.sib_pkey = htobe16(second_pkey());
	}
	return meeting;
}

static uint16_t lid_of(int port)
{
	struct kind kind = { RDMA_PS_TCP, AF_IB };
	struct rdma_cm_id *id = open_bound(kind.ps, port_address(kind, port));
	struct ibv_port_attr attributes = { 0 };

	assert_ok(ibv_query_port(id->verbs, id->port_num, &attributes));
	close_id(id);
	return attributes.lid;
}

/* Only a path of the application's own has a flow label. */
static void install_labelled_path(const struct meeting *meeting)
{
	struct rdma_cm_id *client = meeting->pair.client;
	const struct rdma_ib_addr *ends = &client->route.addr.addr.ibaddr;
	const uint8_t exactly = 2 << 6;
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path.dgid = ends->dgid,
		.path.sgid = ends->sgid,
		.path.dlid = htobe16(lid_of(meeting->pairing->to_port)),
		.path.slid = htobe16(lid_of(meeting->pairing->from_port)),
		.path.flowlabel_hoplimit = htobe32(FLOW_LABEL << 8),
		.path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.path.pkey = ends->pkey,
		.path.mtu = exactly | IBV_MTU_1024,
		.path.rate = exactly | IBV_RATE_10_GBPS,
		.path.packetlifetime = exactly | 18,
	};

	assert_ok(
		rdma_set_option(client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data)));
	expect_event(client, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void send_request(struct meeting *meeting)
{
	bool ip = meeting->style == CLIENT_IP;
	union address *source = ip ? &meeting->source_ip : &meeting->source_gid;
	union address destination = towards(meeting->pair.listener, ip ? meeting->destination_ip
								       : meeting->destination_gid);
	struct rdma_cm_id *client =
		meeting->pairing->from_peer ? open_on_peer(meeting->ps) : open_id(meeting->ps);
	struct {
		struct wire_header header;
		char greeting[sizeof(GREETING)];
	} data = { .greeting = GREETING };
	struct rdma_conn_param param = { .private_data = data.greeting,
					 .private_data_len = sizeof(GREETING) };

	meeting->pair.client = client;
	assert_ok(rdma_resolve_addr(client, &source->sa, &destination.sa, RESOLVE_TIMEOUT_MS));
	expect_event(client, RDMA_CM_EVENT_ADDR_RESOLVED);
	install_labelled_path(meeting);
	create_qp(client);
	if (meeting->style == CLIENT_HEADER) {
		data.header =
			wire_header(towards(client, meeting->source_ip), meeting->destination_ip);
		param.private_data = &data;
		param.private_data_len = sizeof(data);
	}
	assert_ok(rdma_connect(client, &param));
}

static void check_private_data(const struct meeting *meeting, const struct rdma_cm_event *event)
{
	const char *data = event->param.conn.private_data;
	size_t length = event->param.conn.private_data_len;
	union address source, destination;

	if (meeting->style == CLIENT_NATIVE) {
		assert_fails(rdma_parse_ip_header(data, length, NULL, NULL), EAFNOSUPPORT);
	} else if (rdma_get_local_addr(event->listen_id)->sa_family == AF_IB) {
		assert_ok(
			rdma_parse_ip_header(data, length, &source.storage, &destination.storage));
		assert_host(&source.sa, meeting->source_ip);
		assert_host(&destination.sa, meeting->destination_ip);
		ck_assert_int_eq(address_port(&source.sa),
				 ntohs(rdma_get_src_port(meeting->pair.client)));
		data += RDMA_IP_HEADER_SIZE;
	}
	ck_assert_mem_eq(data, GREETING, sizeof(GREETING));
}

static void check_native_addresses(const struct meeting *meeting)
{
	struct rdma_cm_id *server = meeting->pair.server;
	const struct sockaddr_ib *local = as_native(rdma_get_local_addr(server));
	const struct sockaddr_ib *peer = as_native(rdma_get_peer_addr(server));
	const struct rdma_ib_addr *ends = &server->route.addr.addr.ibaddr;
	uint64_t space = (uint64_t)meeting->ps << 16;

	assert_host(rdma_get_local_addr(server), meeting->destination_gid);
	ck_assert_mem_eq(&ends->sgid, &local->sib_addr, sizeof(ends->sgid));
	ck_assert_mem_eq(&ends->dgid, &peer->sib_addr, sizeof(ends->dgid));
	ck_assert_uint_eq(local->sib_pkey, meeting->destination_gid.sib.sib_pkey);
	ck_assert_uint_eq(be64toh(local->sib_sid),
			  space | ntohs(rdma_get_src_port(meeting->pair.listener)));
	if (meeting->style != CLIENT_NATIVE)
		ck_assert_uint_eq(be64toh(peer->sib_sid) & RDMA_IB_IP_PS_MASK, space);
	if (meeting->ps == RDMA_PS_UDP) {
		assert_host(rdma_get_peer_addr(server),
			    any_address((struct kind){ meeting->ps, AF_IB }));
		return;
	}
	assert_host(rdma_get_peer_addr(server), meeting->source_gid);
	ck_assert_uint_eq(peer->sib_pkey, local->sib_pkey);
	ck_assert_uint_eq(be32toh(local->sib_flowinfo), FLOW_LABEL);
	ck_assert_uint_eq(be32toh(peer->sib_flowinfo), FLOW_LABEL);
}

static void meet(struct meeting *meeting, union address bound)
{
	struct pair *pair = &meeting->pair;
	struct rdma_cm_event *event;

	pair->listener = open_listener(meeting->ps, bound);
	send_request(meeting);
	event = take_event(pair->listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	pair->server = event->id;
	check_private_data(meeting, event);
	assert_ok(rdma_ack_cm_event(event));

	assert_on_port(pair->server, meeting->pairing->to_port);
	ck_assert_uint_eq(pair->server->route.addr.addr.ibaddr.pkey,
			  meeting->destination_gid.sib.sib_pkey);
	ck_assert_int_eq(rdma_get_src_port(pair->server), rdma_get_src_port(pair->listener));
	ck_assert_int_eq(rdma_get_dst_port(pair->server),
			 meeting->style == CLIENT_NATIVE ? 0 : rdma_get_src_port(pair->client));
	if (bound.sa.sa_family == AF_IB) {
		check_native_addresses(meeting);
	} else {
		assert_host(rdma_get_local_addr(pair->server), meeting->destination_ip);
		assert_host(rdma_get_peer_addr(pair->server), meeting->source_ip);
	}
	assert_host(rdma_get_local_addr(pair->listener), bound);
	create_qp(pair->server);
	finish_connection(pair);
	pair_close(pair);
}

/* The loop index counts through RC and UD, and then the pairings. */
#define PORT_SPACE (_i % 2 ? RDMA_PS_UDP : RDMA_PS_TCP)
#define PAIRING	   (&pairings[_i / 2])

START_TEST(an_ip_listener_sees_the_addresses_of_the_header)
{
	for (enum client_style style = CLIENT_IP; style <= CLIENT_HEADER; style++) {
		struct meeting meeting = plan(PORT_SPACE, style, PAIRING);

		meet(&meeting, meeting.destination_ip);
		meet(&meeting, wildcard_address(meeting.destination_ip.sa.sa_family));
	}
}
END_TEST

START_TEST(a_native_listener_sees_the_path_of_the_request)
{
	for (enum client_style style = CLIENT_IP; style <= CLIENT_NATIVE; style++) {
		struct meeting meeting = plan(PORT_SPACE, style, PAIRING);

		meet(&meeting, meeting.destination_gid);
		if (style != CLIENT_NATIVE || meeting.ps != RDMA_PS_UDP)
			meet(&meeting, any_address((struct kind){ meeting.ps, AF_IB }));
	}
}
END_TEST

/* A listener on one GID hears the IP requests of its whole device. */
START_TEST(the_listeners_own_port_and_pkey_do_not_count)
{
	union address first_port = port_address((struct kind){ PORT_SPACE, AF_IB }, 1);
	struct meeting other_port = plan(PORT_SPACE, CLIENT_IP, &pairings[1]);
	struct meeting other_pkey = plan(PORT_SPACE, CLIENT_IP, &pairings[5]);

	meet(&other_port, first_port);
	meet(&other_pkey, first_port);
}
END_TEST

START_TEST(a_native_request_on_another_pkey_shows_it_only_if_connected)
{
	struct meeting meeting = plan(PORT_SPACE, CLIENT_NATIVE, &pairings[5]);
	struct pair *pair = &meeting.pair;

	pair->listener =
		open_listener(meeting.ps, port_address((struct kind){ meeting.ps, AF_IB }, 1));
	send_request(&meeting);
	pair->server = take_request(pair->listener);
	ck_assert_uint_eq(be16toh(as_native(rdma_get_local_addr(pair->server))->sib_pkey),
			  meeting.ps == RDMA_PS_UDP ? DEFAULT_PKEY : second_pkey());
	pair_close(pair);
}
END_TEST

START_TEST(a_native_request_misses_ip_listeners_and_the_ud_wildcard)
{
	static const struct kind deaf[] = {
		{ RDMA_PS_TCP, AF_INET },
		{ RDMA_PS_UDP, AF_INET6 },
		{ RDMA_PS_UDP, AF_IB },
	};
	struct meeting meeting = plan(deaf[_i].ps, CLIENT_NATIVE, &pairings[0]);

	meeting.pair.listener = open_listener(meeting.ps, any_address(deaf[_i]));
	send_request(&meeting);
	expect_rejection(meeting.pair.client);
	assert_no_event(meeting.pair.listener->channel);
	pair_close(&meeting.pair);
}
END_TEST

START_TEST(without_a_source_a_gid_is_reached_from_the_first_port)
{
	struct kind kind = { RDMA_PS_TCP, AF_IB };
	struct rdma_cm_id *id = open_id(kind.ps);

	resolve_address(id, port_address(kind, port_count()));
	assert_on_port(id, 1);
	close_id(id);
}
END_TEST

START_TEST(a_remote_ip_client_shows_its_address_and_port)
{
	struct kind kind = kinds[_i / 2];
	struct pair pair = {
		.listener =
			open_listener(kind.ps, _i % 2 ? any_address(kind) : port_address(kind, 1)),
	};

	pair.client = open_peer_client(pair.listener, kind);
	pair_request(&pair, NULL);
	assert_on_port(pair.server, 1);
	assert_host(rdma_get_local_addr(pair.server), port_address(kind, 1));
	assert_host(rdma_get_peer_addr(pair.server), peer_address(kind));
	ck_assert_int_eq(rdma_get_src_port(pair.server), rdma_get_src_port(pair.listener));
	ck_assert_int_eq(rdma_get_dst_port(pair.server), rdma_get_src_port(pair.client));
	finish_connection(&pair);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	const int runs = 2 * ARRAY_SIZE(pairings);

	tcase_add_unchecked_fixture(tests, connect_peer, NULL);
	tcase_add_loop_test(tests, a_remote_ip_client_shows_its_address_and_port, 0,
			    2 * ip_kind_count());
	if (!fabric_has(FABRIC_INFINIBAND))
		return;
	tcase_add_loop_test(tests, an_ip_listener_sees_the_addresses_of_the_header, 0, runs);
	tcase_add_loop_test(tests, a_native_listener_sees_the_path_of_the_request, 0, runs);
	tcase_add_loop_test(tests, the_listeners_own_port_and_pkey_do_not_count, 0, 2);
	tcase_add_loop_test(tests, a_native_request_on_another_pkey_shows_it_only_if_connected, 0,
			    2);
	tcase_add_loop_test(tests, a_native_request_misses_ip_listeners_and_the_ud_wildcard, 0, 3);
	tcase_add_test(tests, without_a_source_a_gid_is_reached_from_the_first_port);
}

const struct test_suite addresses_suite = {
	.name = "addresses",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
