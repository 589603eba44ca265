// SPDX-License-Identifier: BSD-2-Clause
/*
 * Every port's first pkey is 0x7fff. The second device also has 0xffff, but the first is only a
 * limited member of the default partition.
 */
#include "helpers.h"

#define PORT_SPACE (_i % 2 ? RDMA_PS_UDP : RDMA_PS_TCP)

static uint16_t pkey_at(const struct rdma_cm_id *id, int index)
{
	__be16 pkey;

	assert_ok(ibv_query_pkey(id->verbs, id->port_num, index, &pkey));
	return be16toh(pkey);
}

static uint16_t pkey_of_qp(const struct rdma_cm_id *id)
{
	return pkey_at(id, query_qp(id->qp).pkey_index);
}

START_TEST(a_limited_member_reaches_only_full_members)
{
	struct rdma_cm_id *limited = open_datagram_qp(fabric_address(FIRST_DEVICE, AF_INET));
	struct rdma_cm_id *sibling = open_datagram_qp(fabric_address(SECOND_PORT, AF_INET));
	struct rdma_cm_id *full = open_datagram_qp(fabric_address(OTHER_DEVICE, AF_INET));
	const struct ibv_ah_attr route = { 0 };

	ck_assert_uint_eq(pkey_at(full, 0), 0x7fff);
	ck_assert_uint_eq(pkey_of_qp(full), 0xffff);
	ck_assert_uint_eq(pkey_of_qp(limited), 0x7fff);
	ck_assert(datagram_arrives(limited, route, full));
	ck_assert(datagram_arrives(full, route, limited));
	ck_assert(!datagram_arrives(limited, route, sibling));
	ck_assert(!datagram_arrives(limited, route, limited));
	close_id(full);
	close_id(sibling);
	close_id(limited);
}
END_TEST

START_TEST(a_limited_and_a_full_member_connect_both_ways)
{
	const union address limited = fabric_address(FIRST_DEVICE, AF_IB);
	const union address full = fabric_address(OTHER_DEVICE, AF_IB);

	assert_pair_works(pair_between(PORT_SPACE, limited, full));
	assert_pair_works(pair_between(PORT_SPACE, full, limited));
}
END_TEST

/* A route that was built locally would lead to a connection request that only times out. */
START_TEST(the_administrator_decides_whether_a_limited_member_reaches_itself)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	const long queries = fabric_counter("path_queries");
	struct ibv_path_record path;

	ck_assert(!look_up_route(test_variable("ADDR"), &path));
	ck_assert(look_up_route(test_variable("PKEY2_ADDR"), &path));
	resolve_address(id, parse_address(test_variable("ADDR"), 7471));
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	assert_ok(rdma_ack_cm_event(take_event(id->channel, RDMA_CM_EVENT_ROUTE_ERROR)));
	ck_assert_int_gt(fabric_counter("path_queries"), queries);
	close_id(id);
}
END_TEST

static union address loopback_address(int family)
{
	union address address = wildcard_address(AF_IB);

	if (family != AF_IB)
		return parse_address(family == AF_INET ? "127.0.0.1" : "::1", 0);
	memcpy(&address.sib.sib_addr, &in6addr_loopback, sizeof(in6addr_loopback));
	return address;
}

START_TEST(loopback_uses_a_partition_of_which_the_port_is_a_full_member)
{
	const union address loopback = loopback_address(FAMILY);
	struct pair pair = { .listener = open_listener(RDMA_PS_TCP, loopback),
			     .client = open_id(RDMA_PS_TCP) };
	const struct sockaddr *bound = rdma_get_local_addr(pair.listener);

	resolve_route(pair.client, with_port(bound, address_port(bound)));
	create_qp(pair.client);
	assert_on_device(pair.client, FIRST_DEVICE);
	ck_assert_uint_eq(pkey_of_qp(pair.client), 0x8001);
	assert_pair_works(pair);
}
END_TEST

static void load(void)
{
	fabric_command("traits limited_pkey=1 only_limited=1");
}

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, load, NULL);
	tcase_add_test(tests, a_limited_member_reaches_only_full_members);
	tcase_add_loop_test(tests, a_limited_and_a_full_member_connect_both_ways, 0, 2);
	tcase_add_test(tests, the_administrator_decides_whether_a_limited_member_reaches_itself);
	add_for_ip_and_gid(tests, loopback_uses_a_partition_of_which_the_port_is_a_full_member);
}

const struct test_suite limited_suite = { "limited", FABRIC_INFINIBAND, add_tests, true };
