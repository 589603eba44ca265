// SPDX-License-Identifier: BSD-2-Clause
/* What rdma_getaddrinfo() asks, and what it makes of a sound answer. */
#include "helpers.h"
#include "mock.h"
#include "suites.h"

#define SOURCE "192.0.2.66"

static const struct {
	const char *source;
	const char *node;
} hosts[] = { { SOURCE, REMOTE_NODE }, { "2001:db8:1::66", "2001:db8:1::77" } };

static const struct rdma_addrinfo kinds[] = {
	{ .ai_port_space = RDMA_PS_TCP, .ai_qp_type = IBV_QPT_RC },
	{ .ai_port_space = RDMA_PS_UDP, .ai_qp_type = IBV_QPT_UD },
	{ .ai_port_space = RDMA_PS_IB, .ai_qp_type = IBV_QPT_RC },
	{ .ai_port_space = RDMA_PS_IB, .ai_qp_type = IBV_QPT_UD },
};

static struct message ask(struct lookup *lookup)
{
	mock_start(UNIX_SOCKET);
	lookup_start(lookup);
	return mock_take();
}

static struct rdma_addrinfo *answer_with_source(struct lookup *lookup,
						const struct message *request, const char *source)
{
	struct message reply = reply_to(request);

	add_path(&reply, PATH_FLAGS, numbered_path(1));
	add_source(&reply, parse_address(source, 0));
	mock_send(&reply);
	return lookup_finish(lookup);
}

static void expect_both_entries(struct lookup *lookup, union address source)
{
	const union address destination = parse_address(lookup->node, SERVICE_PORT);
	const struct ibv_path_record path = numbered_path(1);
	const struct rdma_addrinfo *ip = lookup->list->ai_next;

	assert_native_entry(lookup->list, &path, address_port(&source.sa));
	assert_ip_header(lookup->list, source, destination);
	require(ip && !ip->ai_next, "there are not two entries");
	ck_assert_int_eq(ip->ai_family, destination.sa.sa_family);
	assert_address(ip->ai_src_addr, ip->ai_src_len, source);
	assert_address(ip->ai_dst_addr, ip->ai_dst_len, destination);
	ck_assert(!ip->ai_connect && !ip->ai_connect_len);
	for (const struct rdma_addrinfo *entry = lookup->list; entry; entry = entry->ai_next) {
		ck_assert_int_eq(entry->ai_flags, 0);
		ck_assert_int_eq(entry->ai_port_space, lookup->hints.ai_port_space);
		ck_assert_int_eq(entry->ai_qp_type, lookup->hints.ai_qp_type);
		ck_assert_mem_eq(path_of(entry), &path, sizeof(path));
	}
	rdma_freeaddrinfo(lookup->list);
}

START_TEST(the_native_entry_precedes_the_ip_entry)
{
	struct lookup lookup = { .node = hosts[_i % 2].node, .hints = kinds[_i / 2] };
	const struct message request = ask(&lookup);

	ck_assert_uint_eq(request.length, HEADER_SIZE + sizeof(struct entry));
	assert_entry_names(&request.entries[0], ENTRY_DESTINATION, parse_address(lookup.node, 0));
	answer_with_source(&lookup, &request, hosts[_i % 2].source);
	expect_both_entries(&lookup, parse_address(hosts[_i % 2].source, 0));
}
END_TEST

/* The second half hints only the port, and leaves the address to the daemon. */
START_TEST(a_hinted_source_port_reaches_the_header)
{
	const union address source = parse_address(hosts[_i % 2].source, 0x1234);
	const union address any = wildcard_address(source.sa.sa_family);
	union address hinted = _i < 2 ? source : with_port(&any.sa, 0x1234);
	struct lookup lookup = { .node = hosts[_i % 2].node, .hints = kinds[0] };
	struct message request;

	lookup.hints.ai_src_addr = &hinted.sa;
	lookup.hints.ai_src_len = address_size(&hinted.sa);
	request = ask(&lookup);
	assert_entry_names(&request.entries[_i < 2], ENTRY_DESTINATION,
			   parse_address(lookup.node, 0));
	if (_i < 2) {
		assert_entry_names(&request.entries[0], ENTRY_SOURCE, source);
		mock_answer(&request, numbered_path(1));
		lookup_finish(&lookup);
	} else {
		answer_with_source(&lookup, &request, hosts[_i % 2].source);
	}
	expect_both_entries(&lookup, source);
}
END_TEST

/* With _i 0 the reply stops short of the primary outbound path. */
START_TEST(only_a_primary_outbound_path_makes_a_native_entry)
{
	static const uint32_t flags[] = {
		IBV_PATH_FLAG_ALTERNATE | IBV_PATH_FLAG_OUTBOUND,
		IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_INBOUND,
		IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_OUTBOUND,
		PATH_FLAGS,
	};
	const size_t count = _i ? 4 : 2;
	struct ibv_path_data route[4];
	struct lookup lookup = { .node = REMOTE_NODE };
	const struct message request = ask(&lookup);
	struct message reply = reply_to(&request);
	const struct rdma_addrinfo *entry;

	add_source(&reply, parse_address(SOURCE, 0));
	for (size_t i = 0; i < count; i++) {
		route[i] = (struct ibv_path_data){ .flags = flags[i], .path = numbered_path(i) };
		add_path(&reply, flags[i], route[i].path);
	}
	mock_send(&reply);
	for (entry = lookup_finish(&lookup); entry; entry = entry->ai_next) {
		ck_assert_uint_eq(entry->ai_route_len, count * sizeof(route[0]));
		ck_assert_mem_eq(entry->ai_route, route, entry->ai_route_len);
	}
	entry = lookup.list;
	if (_i) {
		assert_native_entry(entry, &route[2].path, 0);
		entry = entry->ai_next;
	}
	ck_assert(entry && entry->ai_family == AF_INET && !entry->ai_next);
	rdma_freeaddrinfo(lookup.list);
}
END_TEST

/* The kernel cannot bind in that port space; no listener takes a header of two families. */
START_TEST(an_unusable_native_entry_is_left_out)
{
	struct lookup lookup = { .node = REMOTE_NODE,
				 .hints.ai_port_space = _i ? RDMA_PS_IPOIB : 0 };
	const struct message request = ask(&lookup);
	struct rdma_addrinfo *list = answer_with_source(&lookup, &request, hosts[!_i].source);

	ck_assert(list->ai_family == AF_INET && !list->ai_next);
	ck_assert_int_eq(list->ai_src_addr != NULL, _i);
	expect_route(list, numbered_path(1));
}
END_TEST

START_TEST(a_gid_gains_a_source_and_a_route)
{
	struct lookup lookup = { .node = "fe80::77",
				 .hints = { .ai_family = AF_IB, .ai_flags = GID_FLAGS } };
	const struct message request = ask(&lookup);
	const union address gid = parse_address(lookup.node, 0);
	struct ibv_path_record path = numbered_path(1);

	copy_host(&path.dgid, &gid);
	path.pkey = htobe16(0xffff);
	path.flowlabel_hoplimit = 0;
	ck_assert(request.entries[0].type == ENTRY_PATH && request.entries[0].flags == 0);
	ck_assert_mem_eq(&request.entries[0].path.dgid, &path.dgid, sizeof(path.dgid));
	mock_answer(&request, path);
	assert_native_entry(lookup_finish(&lookup), &path, 0);
	ck_assert(!lookup.list->ai_next && !lookup.list->ai_connect);
	expect_route(lookup.list, path);
}
END_TEST

START_TEST(a_path_that_leads_nowhere_is_no_route)
{
	struct lookup lookup = { .node = REMOTE_NODE };
	const struct message request = ask(&lookup);
	struct message reply = reply_to(&request);
	struct ibv_path_record bad[5];

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = numbered_path(1);
	bad[0].sgid = bad[1].dgid = (union ibv_gid){ 0 };
	bad[2].slid = bad[3].dlid = 0;
	bad[4].mtu = 0x80;
	add_path(&reply, PATH_FLAGS, bad[_i]);
	add_source(&reply, parse_address(SOURCE, 0));
	mock_send(&reply);
	expect_no_route(lookup_finish(&lookup));
}
END_TEST

START_TEST(a_path_to_another_gid_is_no_route)
{
	struct lookup lookup = { .node = "fe80::77",
				 .hints = { .ai_family = AF_IB, .ai_flags = GID_FLAGS } };
	const struct message request = ask(&lookup);

	mock_answer(&request, numbered_path(1));
	expect_no_route(lookup_finish(&lookup));
}
END_TEST

START_TEST(a_source_gid_decides_the_partition_that_is_asked_for)
{
	union address source = fabric_address(FIRST_DEVICE, AF_IB);
	struct lookup lookup = { .node = "fe80::77",
				 .hints = { .ai_family = AF_IB,
					    .ai_flags = GID_FLAGS,
					    .ai_src_addr = &source.sa,
					    .ai_src_len = sizeof(source.sib) } };
	struct message request;

	source.sib.sib_pkey = htobe16(0x8001);
	request = ask(&lookup);
	ck_assert_uint_eq(be16toh(request.entries[0].path.pkey), 0x8001);
	mock_refuse(&request);
	expect_no_route(lookup_finish(&lookup));
}
END_TEST

START_TEST(a_link_local_source_gets_the_scope_of_the_destination)
{
	struct lookup lookup = { .node = "fe80::77%7" };
	const struct message request = ask(&lookup);
	const struct rdma_addrinfo *ip = answer_with_source(&lookup, &request, "fe80::66")->ai_next;
	union address source = parse_address("fe80::66", 0);

	source.sin6.sin6_scope_id = 7;
	require(ip, "there are not two entries");
	assert_address(ip->ai_src_addr, ip->ai_src_len, source);
	rdma_freeaddrinfo(lookup.list);
}
END_TEST

START_TEST(hasty_flags_ask_only_the_cache)
{
	struct lookup lookup = { .node = REMOTE_NODE,
				 .hints.ai_flags = _i ? RAI_NOROUTE : RAI_NUMERICHOST };
	const struct message request = ask(&lookup);

	assert_entry_names(&request.entries[0], ENTRY_DESTINATION | ENTRY_NO_DELAY,
			   parse_address(REMOTE_NODE, 0));
	mock_refuse(&request);
	expect_no_route(lookup_finish(&lookup));
}
END_TEST

START_TEST(a_hinted_route_is_sent_only_if_its_size_is_known)
{
	static const size_t sizes[] = { 64, 72, 63 };
	struct ibv_path_data hint = { .flags = PATH_FLAGS, .path = numbered_path(2) };
	struct lookup lookup = { .node = REMOTE_NODE, .hints.ai_route_len = sizes[_i] };
	struct message request;

	lookup.hints.ai_route = sizes[_i] == 72 ? (void *)&hint : &hint.path;
	request = ask(&lookup);
	ck_assert_uint_eq(request.length, HEADER_SIZE + (_i < 2 ? 2 : 1) * sizeof(struct entry));
	if (_i < 2)
		ck_assert_mem_eq(&request.entries[1].path, &hint.path, sizeof(hint.path));
	mock_refuse(&request);
	expect_no_route(lookup_finish(&lookup));
}
END_TEST

static void add_tests(TCase *tests)
{
	add_mock_fixture(tests);
	tcase_add_loop_test(tests, the_native_entry_precedes_the_ip_entry, 0,
			    2 * ARRAY_SIZE(kinds));
	tcase_add_loop_test(tests, a_hinted_source_port_reaches_the_header, 0, 4);
	tcase_add_loop_test(tests, only_a_primary_outbound_path_makes_a_native_entry, 0, 2);
	tcase_add_loop_test(tests, an_unusable_native_entry_is_left_out, 0, 2);
	tcase_add_test(tests, a_gid_gains_a_source_and_a_route);
	tcase_add_loop_test(tests, a_path_that_leads_nowhere_is_no_route, 0, 5);
	tcase_add_test(tests, a_path_to_another_gid_is_no_route);
	tcase_add_test(tests, a_source_gid_decides_the_partition_that_is_asked_for);
	tcase_add_test(tests, a_link_local_source_gets_the_scope_of_the_destination);
	tcase_add_loop_test(tests, hasty_flags_ask_only_the_cache, 0, 2);
	tcase_add_loop_test(tests, a_hinted_route_is_sent_only_if_its_size_is_known, 0, 3);
}

const struct test_suite entries_suite = { "entries", FABRIC_INFINIBAND, add_tests, false };
