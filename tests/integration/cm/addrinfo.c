// SPDX-License-Identifier: BSD-2-Clause
/* rdma_getaddrinfo, with no ibacm running. No test needs a name server. */
#include <netdb.h>
#include <stdlib.h>

#include "suites.h"

#define SERVICE "7471"
#define PORT	7471

static const char *host(int family)
{
	return fabric_address_text(FIRST_DEVICE, family);
}

static struct rdma_addrinfo *look_up(const char *node, const char *service,
				     const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *info;

	assert_ok(rdma_getaddrinfo(node, service, hints, &info));
	return info;
}

static void assert_address(const struct sockaddr *actual, socklen_t size, union address expected)
{
	require(actual, "the address is missing");
	ck_assert_uint_eq(size, address_size(&expected.sa));
	ck_assert(same_host(actual, &expected.sa));
	ck_assert_int_eq(address_port(actual), address_port(&expected.sa));
}

START_TEST(no_hints_give_one_reliable_destination)
{
	struct rdma_addrinfo *info = look_up(host(FAMILY), SERVICE, NULL);
	const bool is_local_route = fabric_has(FABRIC_INFINIBAND);

	ck_assert_int_eq(info->ai_flags, is_local_route ? RAI_LOCAL_ROUTE : 0);
	ck_assert_int_eq(info->ai_family, FAMILY);
	ck_assert_int_eq(info->ai_qp_type, IBV_QPT_RC);
	ck_assert_int_eq(info->ai_port_space, RDMA_PS_TCP);
	assert_address(info->ai_dst_addr, info->ai_dst_len, parse_address(host(FAMILY), PORT));
	if (is_local_route) {
		assert_address(info->ai_src_addr, info->ai_src_len,
			       fabric_address(FIRST_DEVICE, FAMILY));
		ck_assert_uint_eq(info->ai_route_len, sizeof(struct ibv_path_data));
		ck_assert(info->ai_next && info->ai_next->ai_family == AF_IB);
	} else {
		ck_assert(!info->ai_src_addr && !info->ai_src_len && !info->ai_next);
		ck_assert(!info->ai_route && !info->ai_route_len);
	}
	ck_assert(!info->ai_connect && !info->ai_connect_len);
	ck_assert(!info->ai_src_canonname && !info->ai_dst_canonname);
	rdma_freeaddrinfo(info);
}
END_TEST

START_TEST(a_passive_result_has_only_a_source)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE, .ai_family = FAMILY };
	struct rdma_addrinfo *any = look_up(NULL, SERVICE, &hints);
	struct rdma_addrinfo *named = look_up(host(FAMILY), NULL, &hints);
	union address wildcard = wildcard_address(FAMILY);

	ck_assert_int_eq(any->ai_flags, RAI_PASSIVE);
	assert_address(any->ai_src_addr, any->ai_src_len, with_port(&wildcard.sa, PORT));
	assert_address(named->ai_src_addr, named->ai_src_len, fabric_address(FIRST_DEVICE, FAMILY));
	ck_assert(!any->ai_dst_addr && !named->ai_dst_addr);
	rdma_freeaddrinfo(any);
	rdma_freeaddrinfo(named);
}
END_TEST

START_TEST(the_type_and_port_space_complete_each_other)
{
	static const struct {
		int hinted_type, hinted_space, type, space;
	} cases[] = {
		{ 0, 0, IBV_QPT_RC, RDMA_PS_TCP },
		{ IBV_QPT_UD, 0, IBV_QPT_UD, RDMA_PS_UDP },
		{ IBV_QPT_UC, 0, IBV_QPT_UC, RDMA_PS_TCP },
		{ 0, RDMA_PS_UDP, IBV_QPT_UD, RDMA_PS_UDP },
		{ 0, RDMA_PS_IPOIB, IBV_QPT_UD, RDMA_PS_IPOIB },
		{ 0, RDMA_PS_IB, IBV_QPT_RC, RDMA_PS_IB },
		{ IBV_QPT_UD, RDMA_PS_IB, IBV_QPT_UD, RDMA_PS_IB },
		{ IBV_QPT_XRC_SEND, RDMA_PS_IB, IBV_QPT_XRC_SEND, RDMA_PS_IB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rdma_addrinfo hints = {
			.ai_qp_type = cases[i].hinted_type,
			.ai_port_space = cases[i].hinted_space,
		};
		struct rdma_addrinfo *info = look_up(host(AF_INET), SERVICE, &hints);

		ck_assert_int_eq(info->ai_qp_type, cases[i].type);
		ck_assert_int_eq(info->ai_port_space, cases[i].space);
		rdma_freeaddrinfo(info);
	}
}
END_TEST

static void assert_resolver_fails(const char *node, const char *service,
				  const struct rdma_addrinfo *hints, int code, int error)
{
	struct rdma_addrinfo *info;
	int result, cause;

	errno = 0;
	result = rdma_getaddrinfo(node, service, hints, &info);
	cause = errno;
	ck_assert_int_eq(result, code);
	ck_assert_int_eq(cause, error);
}

START_TEST(resolver_failures_keep_their_codes_and_set_errno)
{
	struct rdma_addrinfo numeric = { .ai_flags = RAI_NUMERICHOST };
	struct rdma_addrinfo ipv4 = { .ai_flags = RAI_NUMERICHOST, .ai_family = AF_INET };
	struct rdma_addrinfo clash = { .ai_qp_type = IBV_QPT_UD, .ai_port_space = RDMA_PS_TCP };

	assert_resolver_fails("localhost", SERVICE, &numeric, EAI_NONAME, ENOENT);
	assert_resolver_fails(host(AF_INET), "no-such-service", NULL, EAI_SERVICE, ENOENT);
	assert_resolver_fails(host(AF_INET6), SERVICE, &ipv4, EAI_ADDRFAMILY, ENOENT);
	assert_resolver_fails(host(AF_INET), SERVICE, &clash, EAI_SOCKTYPE, EINVAL);
}
END_TEST

START_TEST(a_host_name_is_looked_up)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE, .ai_family = AF_INET };
	struct rdma_addrinfo *info = look_up("localhost", SERVICE, &hints);

	assert_address(info->ai_src_addr, info->ai_src_len, parse_address("127.0.0.1", PORT));
	rdma_freeaddrinfo(info);
}
END_TEST

START_TEST(a_hinted_source_is_copied_and_no_route_is_added)
{
	union address source = fabric_address(OTHER_DEVICE, AF_INET);
	char odd_route[5] = "";
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_NOROUTE | RAI_NUMERICHOST,
		.ai_src_addr = &source.sa,
		.ai_src_len = sizeof(source.sin),
		.ai_route = odd_route,
		.ai_route_len = sizeof(odd_route),
	};
	struct rdma_addrinfo *info = look_up(host(AF_INET), SERVICE, &hints);

	ck_assert_ptr_ne(info->ai_src_addr, &source.sa);
	assert_address(info->ai_src_addr, info->ai_src_len, source);
	ck_assert(!info->ai_route && !info->ai_route_len);
	ck_assert_int_eq(info->ai_flags, 0);
	rdma_freeaddrinfo(info);
}
END_TEST

START_TEST(with_neither_node_nor_service_the_hints_are_copied)
{
	union address source = fabric_address(FIRST_DEVICE, AF_INET6);
	union address destination = parse_address(host(AF_INET6), PORT);
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_NOROUTE,
		.ai_family = AF_INET6,
		.ai_qp_type = IBV_QPT_UD,
		.ai_port_space = RDMA_PS_UDP,
		.ai_src_addr = &source.sa,
		.ai_src_len = sizeof(source.sin6),
		.ai_dst_addr = &destination.sa,
		.ai_dst_len = sizeof(destination.sin6),
	};
	struct rdma_addrinfo *info = look_up(NULL, NULL, &hints);

	ck_assert_int_eq(info->ai_flags, RAI_NOROUTE);
	ck_assert_int_eq(info->ai_family, AF_INET6);
	ck_assert_int_eq(info->ai_qp_type, IBV_QPT_UD);
	ck_assert_int_eq(info->ai_port_space, RDMA_PS_UDP);
	assert_address(info->ai_src_addr, info->ai_src_len, source);
	assert_address(info->ai_dst_addr, info->ai_dst_len, destination);
	rdma_freeaddrinfo(info);
}
END_TEST

/* libfabric does this, so each node and each field must be an allocation of its own. */
START_TEST(lists_can_be_spliced_and_their_addresses_replaced)
{
	struct rdma_addrinfo *head = look_up(host(AF_INET), SERVICE, NULL);
	struct rdma_addrinfo *tail = head;

	while (tail->ai_next)
		tail = tail->ai_next;
	tail->ai_next = look_up(host(AF_INET6), SERVICE, NULL);
	free(head->ai_dst_addr);
	head->ai_dst_addr = NULL;
	free(head->ai_src_addr);
	head->ai_src_addr = calloc(1, sizeof(*head->ai_src_addr));
	ck_assert_int_eq(tail->ai_next->ai_dst_addr->sa_family, AF_INET6);
	rdma_freeaddrinfo(head);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_for_each_family(tests, no_hints_give_one_reliable_destination);
	add_for_each_family(tests, a_passive_result_has_only_a_source);
	tcase_add_test(tests, the_type_and_port_space_complete_each_other);
	tcase_add_test(tests, resolver_failures_keep_their_codes_and_set_errno);
	tcase_add_test(tests, a_host_name_is_looked_up);
	tcase_add_test(tests, a_hinted_source_is_copied_and_no_route_is_added);
	tcase_add_test(tests, with_neither_node_nor_service_the_hints_are_copied);
	tcase_add_test(tests, lists_can_be_spliced_and_their_addresses_replaced);
}

const struct test_suite addrinfo_suite = {
	.name = "addrinfo",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
