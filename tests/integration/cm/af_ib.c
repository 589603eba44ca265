// SPDX-License-Identifier: BSD-2-Clause
/* Native InfiniBand addresses, as far as they go on every fabric. */
#include <arpa/inet.h>

#include "suites.h"

#define GID  "fe80::1234"
#define PORT 7471

static uint64_t service_id(enum rdma_port_space ps, uint16_t port)
{
	return (uint64_t)ps << 16 | port;
}

static union address any_gid(enum rdma_port_space ps, uint16_t port)
{
	union address address = wildcard_address(AF_IB);

	address.sib.sib_pkey = 0xffff;
	address.sib.sib_sid = htobe64(service_id(ps, port));
	address.sib.sib_sid_mask = UINT64_MAX;
	return address;
}

static union address own_gid(void)
{
	union address address = any_gid(RDMA_PS_TCP, PORT);
	union ibv_gid gid;

	assert_ok(ibv_query_gid(listed_context(FIRST_DEVICE), 1, 0, &gid));
	memcpy(&address.sib.sib_addr, &gid, sizeof(gid));
	return address;
}

START_TEST(a_wildcard_bind_completes_the_service_id)
{
	struct rdma_cm_id *id = open_bound(RDMA_PS_IB, any_gid(RDMA_PS_IB, _i ? PORT : 0));
	const struct sockaddr_ib *bound = (const struct sockaddr_ib *)rdma_get_local_addr(id);
	uint16_t port = ntohs(rdma_get_src_port(id));

	ck_assert_ptr_null(id->verbs);
	ck_assert_int_eq(bound->sib_family, AF_IB);
	ck_assert(_i ? port == PORT : port != 0);
	ck_assert_uint_eq(be64toh(bound->sib_sid), service_id(RDMA_PS_IB, port));
	ck_assert_uint_eq(bound->sib_sid_mask, UINT64_MAX);
	close_id(id);
}
END_TEST

START_TEST(the_service_id_must_fit_the_port_space)
{
	union address address = any_gid(RDMA_PS_UDP, PORT);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails(rdma_bind_addr(id, &address.sa), EPROTONOSUPPORT);
	close_id(id);
}
END_TEST

START_TEST(the_families_of_both_ends_must_match)
{
	union address source = fabric_address(FIRST_DEVICE, AF_INET);
	union address destination = own_gid();
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails(rdma_resolve_addr(id, &source.sa, &destination.sa, RESOLVE_TIMEOUT_MS),
		     EINVAL);
	close_id(id);
}
END_TEST

START_TEST(roce_cannot_bind_or_route_a_gid)
{
	union address address = own_gid();
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails(rdma_bind_addr(id, &address.sa), ENODEV);
	close_id(id);

	id = open_id(RDMA_PS_TCP);
	resolve_address(id, address);
	ck_assert(same_host(rdma_get_peer_addr(id), &address.sa));
	ck_assert_int_eq(ntohs(rdma_get_dst_port(id)), PORT);
	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), ENODEV);
	close_id(id);
}
END_TEST

static int look_up_gid(const char *node, const char *service, int flags,
		       struct rdma_addrinfo **info)
{
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_FAMILY | RAI_NUMERICHOST | flags,
		.ai_family = AF_IB,
		.ai_port_space = RDMA_PS_TCP,
	};

	return rdma_getaddrinfo(node, service, &hints, info);
}

static void assert_names_gid(const struct sockaddr *address, uint16_t port, uint64_t mask)
{
	const struct sockaddr_ib *native = (const struct sockaddr_ib *)address;
	union address gid = parse_address(GID, 0);

	ck_assert_int_eq(native->sib_family, AF_IB);
	ck_assert_mem_eq(&native->sib_addr, &gid.sin6.sin6_addr, sizeof(native->sib_addr));
	ck_assert_int_eq(native->sib_pkey, 0xffff);
	ck_assert_uint_eq(be64toh(native->sib_sid), service_id(RDMA_PS_TCP, port));
	ck_assert_uint_eq(be64toh(native->sib_sid_mask), mask);
}

START_TEST(getaddrinfo_reads_a_gid_in_ipv6_notation)
{
	struct rdma_addrinfo *info;

	assert_ok(look_up_gid(GID, "7471", 0, &info));
	ck_assert_int_eq(info->ai_family, AF_IB);
	ck_assert_uint_eq(info->ai_dst_len, sizeof(struct sockaddr_ib));
	assert_names_gid(info->ai_dst_addr, PORT, RDMA_IB_IP_PS_MASK | RDMA_IB_IP_PORT_MASK);
	rdma_freeaddrinfo(info);

	assert_ok(look_up_gid(GID, "0", RAI_PASSIVE, &info));
	assert_names_gid(info->ai_src_addr, 0, RDMA_IB_IP_PS_MASK);
	rdma_freeaddrinfo(info);
}
END_TEST

START_TEST(an_ipv4_address_is_not_a_gid)
{
	struct rdma_addrinfo *info;

	ck_assert_int_lt(look_up_gid(fabric_address_text(FIRST_DEVICE, AF_INET), "1", 0, &info), 0);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_wildcard_bind_completes_the_service_id, 0, 2);
	tcase_add_test(tests, the_service_id_must_fit_the_port_space);
	tcase_add_test(tests, the_families_of_both_ends_must_match);
	tcase_add_test(tests, getaddrinfo_reads_a_gid_in_ipv6_notation);
	tcase_add_test(tests, an_ipv4_address_is_not_a_gid);
	if (fabric_has(FABRIC_ROCE))
		tcase_add_test(tests, roce_cannot_bind_or_route_a_gid);
}

const struct test_suite af_ib_suite = {
	.name = "af_ib",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
