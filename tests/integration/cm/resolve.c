// SPDX-License-Identifier: BSD-2-Clause
/* Address and route resolution. */
#include <arpa/inet.h>

#include "suites.h"

#define PORT 7471

static union address service_on(enum fabric_device device, int family)
{
	union address host = fabric_address(device, family);

	return with_port(&host.sa, PORT);
}

START_TEST(resolving_fills_in_the_addresses_and_the_device)
{
	for (enum fabric_device device = FIRST_DEVICE; device <= OTHER_DEVICE; device++) {
		union address destination = service_on(device, FAMILY);
		struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

		assert_ok(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS));
		ck_assert(same_host(rdma_get_peer_addr(id), &destination.sa));
		ck_assert_int_eq(ntohs(rdma_get_dst_port(id)), PORT);
		expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
		assert_on_device(id, device);
		ck_assert(same_host(rdma_get_local_addr(id), &destination.sa));
		ck_assert_int_ne(rdma_get_src_port(id), 0);
		ck_assert_ptr_null(id->route.path_rec);
		close_id(id);
	}
}
END_TEST

START_TEST(a_given_source_is_bound)
{
	union address destination = service_on(FIRST_DEVICE, FAMILY);
	union address source = with_port(&destination.sa, PORT + 1);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, &source.sa, &destination.sa, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	ck_assert(same_host(rdma_get_local_addr(id), &source.sa));
	ck_assert_int_eq(ntohs(rdma_get_src_port(id)), PORT + 1);
	close_id(id);
}
END_TEST

START_TEST(a_bound_id_keeps_its_port_and_pd)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	__be16 port = rdma_get_src_port(id);
	struct ibv_pd *pd = id->pd;

	resolve_route(id, service_on(FIRST_DEVICE, AF_INET));
	ck_assert_int_eq(rdma_get_src_port(id), port);
	ck_assert_ptr_eq(id->pd, pd);
	close_id(id);
}
END_TEST

START_TEST(a_missing_ip_route_is_reported)
{
	union address unrouted = parse_address(UNROUTED_ADDRESS, PORT);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails(rdma_resolve_addr(id, NULL, &unrouted.sa, RESOLVE_TIMEOUT_MS), ENETUNREACH);
	assert_no_event(id->channel);
	resolve_route(id, service_on(FIRST_DEVICE, AF_INET));
	close_id(id);
}
END_TEST

START_TEST(a_route_has_one_exact_path)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	const struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;
	const struct ibv_sa_path_rec *path;

	resolve_route(id, service_on(FIRST_DEVICE, FAMILY));
	path = id->route.path_rec;
	ck_assert_int_eq(id->route.num_paths, 1);
	assert_port_has_gid(id, &ends->sgid);
	ck_assert_mem_eq(&path->sgid, &ends->sgid, sizeof(path->sgid));
	ck_assert_mem_eq(&path->dgid, &ends->dgid, sizeof(path->dgid));
	ck_assert_int_eq(ntohs(path->pkey), 0xffff);
	ck_assert_int_eq(path->mtu_selector, 2);
	ck_assert_int_eq(path->rate_selector, 2);
	ck_assert_int_eq(path->packet_life_time_selector, 2);
	ck_assert_int_eq(path->numb_path, 1);
	ck_assert_int_eq(path->raw_traffic, 0);
	ck_assert_int_eq(path->preference, USABLE_PATH_FLAGS);
	ck_assert(path->reversible);
	ck_assert(path->mtu >= IBV_MTU_256 && path->mtu <= IBV_MTU_4096);
	close_id(id);
}
END_TEST

START_TEST(an_iwarp_route_has_no_path)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	resolve_route(id, service_on(FIRST_DEVICE, AF_INET));
	ck_assert_int_eq(id->route.num_paths, 0);
	ck_assert_ptr_null(id->route.path_rec);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_for_each_family(tests, resolving_fills_in_the_addresses_and_the_device);
	add_for_each_family(tests, a_given_source_is_bound);
	tcase_add_test(tests, a_bound_id_keeps_its_port_and_pd);
	tcase_add_test(tests, a_missing_ip_route_is_reported);
	if (fabric_has(FABRIC_IB_CM))
		add_for_ip_and_gid(tests, a_route_has_one_exact_path);
	if (fabric_has(FABRIC_IWARP))
		tcase_add_test(tests, an_iwarp_route_has_no_path);
}

const struct test_suite resolve_suite = {
	.name = "resolve",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
