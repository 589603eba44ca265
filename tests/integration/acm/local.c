// SPDX-License-Identifier: BSD-2-Clause
/* Routes from a port to itself, with no daemon. */
#include <stdio.h>
#include <stdlib.h>

#include "helpers.h"
#include "suites.h"

static const struct own_address {
	const char *prefix; /* of the port's variables */
	const char *name;
	enum fabric_device device;
	uint8_t port;
	uint8_t pkey_index;
} own_addresses[] = {
	{ "", "ADDR", FIRST_DEVICE, 1, 0 },	   { "", "ADDR6", FIRST_DEVICE, 1, 0 },
	{ "", "PKEY2_ADDR", FIRST_DEVICE, 1, 1 },  { "PORT2_", "ADDR", FIRST_DEVICE, 2, 0 },
	{ "PORT2_", "ADDR6", FIRST_DEVICE, 2, 0 }, { "OTHER_", "ADDR", OTHER_DEVICE, 1, 0 },
	{ "OTHER_", "ADDR6", OTHER_DEVICE, 1, 0 },
};

static const struct own_address own_gids[] = {
	{ "", "GID", FIRST_DEVICE, 1, 0 },
	{ "PORT2_", "GID", FIRST_DEVICE, 2, 0 },
	{ "OTHER_", "GID", OTHER_DEVICE, 1, 0 },
};

static const struct rdma_addrinfo ip_hints;
static const struct rdma_addrinfo gid_hints = { .ai_family = AF_IB, .ai_flags = GID_FLAGS };

static long count_traffic(void)
{
	/* The simulator has no ARP. */
	return fabric_counter("path_queries") + fabric_counter("multicast_joins") +
	       (on_simulator() ? 0 : fabric_counter("multicast_sends"));
}

/* The rate comes from the kernel's own text, such as "10 Gb/sec (4X SDR)". */
static enum ibv_rate rate_of(const struct own_address *own)
{
	char path[128];
	char text[64];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%u/rate",
		 fabric_device_name(own->device), own->port);
	require(read_text_file(path, text, sizeof(text)), "cannot read %s", path);
	return mbps_to_ibv_rate((int)(strtod(text, NULL) * 1000));
}

static struct ibv_path_record expected_path(const struct own_address *own)
{
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, fabric_address(own->device, AF_INET));
	struct ibv_path_record path = { .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE };
	struct ibv_port_attr port = { 0 };

	assert_ok(ibv_query_port(id->verbs, own->port, &port));
	assert_ok(ibv_query_pkey(id->verbs, own->port, own->pkey_index, &path.pkey));
	close_id(id);
	/* A limited pkey in the table has its full twin further on. */
	path.pkey |= htobe16(0x8000);
	path.flowlabel_hoplimit = htobe32(port.flags & IBV_QPF_GRH_REQUIRED ? 1 : 0);
	path.sgid = path.dgid = gid_of(own->prefix);
	path.slid = path.dlid = htobe16(port.lid);
	path.mtu = 0x80 | port.active_mtu;
	path.rate = 0x80 | rate_of(own);
	path.packetlifetime = 0x80 | port.subnet_timeout;
	return path;
}

START_TEST(an_own_address_keeps_the_ip_entry_first)
{
	const struct own_address *own = &own_addresses[_i / 2];
	const enum rdma_port_space ps = _i % 2 ? RDMA_PS_UDP : RDMA_PS_TCP;
	const char *node = test_variable("%s%s", own->prefix, own->name);
	const union address source = parse_address(node, 0);
	const union address destination = parse_address(node, SERVICE_PORT);
	const struct ibv_path_record path = expected_path(own);
	struct rdma_cm_id *listener = open_listener(ps, destination);
	const long traffic = count_traffic();
	struct rdma_addrinfo *ip = look_up(node, (struct rdma_addrinfo){ .ai_port_space = ps });

	ck_assert_int_eq(ip->ai_family, source.sa.sa_family);
	assert_address(ip->ai_src_addr, ip->ai_src_len, source);
	assert_address(ip->ai_dst_addr, ip->ai_dst_len, destination);
	assert_native_entry(ip->ai_next, &path, 0);
	assert_ip_header(ip->ai_next, source, destination);
	ck_assert(!ip->ai_connect && !ip->ai_next->ai_next);
	for (struct rdma_addrinfo *entry = ip; entry; entry = entry->ai_next) {
		ck_assert_int_eq(entry->ai_flags, RAI_LOCAL_ROUTE);
		ck_assert_mem_eq(path_of(entry), &path, sizeof(path));
		assert_entry_reaches(entry, listener, source);
	}
	ck_assert_int_eq(count_traffic(), traffic);
	rdma_freeaddrinfo(ip);
	close_id(listener);
}
END_TEST

START_TEST(an_own_gid_connects_on_its_port)
{
	const struct own_address *own = &own_gids[_i];
	const struct ibv_path_record path = expected_path(own);
	const long traffic = count_traffic();
	struct rdma_addrinfo *list =
		look_up(test_variable("%s%s", own->prefix, own->name), gid_hints);
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct pair pair = { 0 };

	assert_native_entry(list, &path, 0);
	ck_assert(!list->ai_next && !list->ai_connect && list->ai_flags == RAI_LOCAL_ROUTE);
	pair.listener = open_listener(RDMA_PS_TCP, with_port(list->ai_dst_addr, SERVICE_PORT));
	assert_ok(rdma_create_ep(&pair.client, list, NULL, &attributes));
	assert_ok(rdma_migrate_id(pair.client, open_channel()));
	ck_assert_uint_eq(pair.client->port_num, own->port);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	ck_assert_int_eq(count_traffic(), traffic);
	pair_close(&pair);
	expect_route(list, path);
}
END_TEST

START_TEST(a_source_gid_decides_the_partition)
{
	const struct ibv_path_record path = expected_path(&own_addresses[2]);
	union address source = fabric_address(FIRST_DEVICE, AF_IB);
	struct rdma_addrinfo hints = gid_hints;

	source.sib.sib_pkey = path.pkey;
	hints.ai_src_addr = &source.sa;
	hints.ai_src_len = sizeof(source.sib);
	expect_route(look_up(test_variable("GID"), hints), path);
}
END_TEST

START_TEST(the_scope_of_a_link_local_address_decides_the_partition)
{
	char node[64];

	shell("for netdev in $RDMA_TEST_NETDEV $RDMA_TEST_PKEY2_NETDEV; do"
	      " ip address add fe80::66/64 dev $netdev; done");
	snprintf(node, sizeof(node), "fe80::66%%%s", test_variable("NETDEV"));
	expect_route(look_up(node, ip_hints), expected_path(&own_addresses[0]));
	snprintf(node, sizeof(node), "fe80::66%%%s", test_variable("PKEY2_NETDEV"));
	expect_route(look_up(node, ip_hints), expected_path(&own_addresses[2]));
	/* On another link, the same address is a neighbour's. */
	snprintf(node, sizeof(node), "fe80::66%%%s", test_variable("OTHER_NETDEV"));
	expect_no_route(look_up(node, ip_hints));
	shell("for netdev in $RDMA_TEST_NETDEV $RDMA_TEST_PKEY2_NETDEV; do"
	      " ip address delete fe80::66/64 dev $netdev; done");
}
END_TEST

START_TEST(resolve_route_builds_the_same_path)
{
	const struct own_address *own = &own_addresses[_i];
	const struct ibv_path_record path = expected_path(own);
	struct rdma_cm_id *id = create_id(_i % 2 ? open_channel() : NULL, RDMA_PS_TCP);
	const long traffic = count_traffic();
	const struct ibv_sa_path_rec *route;

	resolve_route(id,
		      parse_address(test_variable("%s%s", own->prefix, own->name), SERVICE_PORT));
	ck_assert_int_eq(count_traffic(), traffic);
	ck_assert_int_eq(id->route.num_paths, 1);
	route = id->route.path_rec;
	ck_assert_mem_eq(&route->sgid, &path.sgid, sizeof(path.sgid));
	ck_assert_mem_eq(&route->dgid, &path.dgid, sizeof(path.dgid));
	ck_assert(route->slid == path.slid && route->dlid == path.dlid && route->reversible);
	ck_assert_uint_eq(route->pkey, path.pkey);
	ck_assert_uint_eq(0x80 | route->mtu, path.mtu);
	ck_assert_uint_eq(0x80 | route->rate, path.rate);
	if (_i % 2)
		close_id(id);
	else
		destroy_id(id);
}
END_TEST

START_TEST(other_destinations_get_no_route)
{
	union address elsewhere = fabric_address(OTHER_DEVICE, AF_INET);
	const struct rdma_addrinfo from_elsewhere = { .ai_src_addr = &elsewhere.sa,
						      .ai_src_len = sizeof(elsewhere.sin) };
	union address sibling = parse_address(test_variable("PKEY2_ADDR"), 0);
	const struct rdma_addrinfo from_other_partition = { .ai_src_addr = &sibling.sa,
							    .ai_src_len = sizeof(sibling.sin) };

	expect_no_route(look_up(test_variable("PEER_ADDR"), ip_hints));
	expect_no_route(look_up("fe80::77", gid_hints));
	expect_no_route(look_up(test_variable("ADDR"), from_elsewhere));
	expect_no_route(look_up(test_variable("ADDR"), from_other_partition));
	expect_no_route(
		look_up(test_variable("ADDR"), (struct rdma_addrinfo){ .ai_flags = RAI_NOROUTE }));
}
END_TEST

START_TEST(the_setting_none_leaves_it_to_the_administrator)
{
	const long queries = fabric_counter("path_queries");
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	setenv("RDMACM_LOOPBACK_PROT", "none", 1);
	expect_no_route(look_up(test_variable("ADDR"), ip_hints));
	expect_no_route(look_up(test_variable("GID"), gid_hints));
	resolve_route(id, parse_address(test_variable("ADDR"), SERVICE_PORT));
	unsetenv("RDMACM_LOOPBACK_PROT");
	ck_assert_int_eq(fabric_counter("path_queries"), queries + 1);
	close_id(id);
}
END_TEST

/* The port comes back with a LID that it has not had, which a cached path would miss. */
START_TEST(a_port_that_is_down_or_has_no_lid_gives_no_route)
{
	static const char *const commands[][2] = {
		{ "fabric port-down 2", "fabric port-up 2" },
		{ "fabric set-lid 2 0", "fabric set-lid 2 $((0x100 + $$ % 0x1000))" },
	};
	const char *node = test_variable("PORT2_ADDR");
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	resolve_address(id, parse_address(node, SERVICE_PORT));
	shell(commands[_i][0]);
	expect_no_route(look_up(node, ip_hints));
	expect_no_route(look_up(test_variable("PORT2_GID"), gid_hints));
	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), ENETDOWN);
	assert_no_event(id->channel);

	shell(commands[_i][1]);
	expect_route(look_up(node, ip_hints), expected_path(&own_gids[1]));
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_own_address_keeps_the_ip_entry_first, 0,
			    2 * ARRAY_SIZE(own_addresses));
	tcase_add_loop_test(tests, an_own_gid_connects_on_its_port, 0, ARRAY_SIZE(own_gids));
	tcase_add_loop_test(tests, resolve_route_builds_the_same_path, 0,
			    ARRAY_SIZE(own_addresses));
	tcase_add_test(tests, a_source_gid_decides_the_partition);
	tcase_add_test(tests, other_destinations_get_no_route);
	tcase_add_test(tests, the_setting_none_leaves_it_to_the_administrator);
	tcase_add_loop_test(tests, a_port_that_is_down_or_has_no_lid_gives_no_route, 0, 2);
	/*
	 * This comes last, since a new address causes multicast traffic, which other tests count.
	 */
	tcase_add_test(tests, the_scope_of_a_link_local_address_decides_the_partition);
}

const struct test_suite local_suite = { "local", FABRIC_INFINIBAND, add_tests, false };
