// SPDX-License-Identifier: BSD-2-Clause
/* Binding and listening. */
#include <arpa/inet.h>

#include "suites.h"

START_TEST(a_specific_bind_gives_a_device_and_a_port)
{
	union address address = fabric_address(FIRST_DEVICE, FAMILY);
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, address);

	assert_on_device(id, FIRST_DEVICE);
	ck_assert(same_host(rdma_get_local_addr(id), &address.sa));
	ck_assert_int_ne(rdma_get_src_port(id), 0);
	ck_assert_int_eq(ntohs(rdma_get_src_port(id)), address_port(rdma_get_local_addr(id)));
	ck_assert_int_eq(rdma_get_dst_port(id), 0);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

START_TEST(a_specific_bind_gives_the_source_gid)
{
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, FAMILY));

	assert_port_has_gid(id, &id->route.addr.addr.ibaddr.sgid);
	close_id(id);
}
END_TEST

START_TEST(a_wildcard_bind_gives_a_port_but_no_device)
{
	union address wildcard = wildcard_address(FAMILY);
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, wildcard);

	ck_assert(!id->verbs && !id->pd);
	ck_assert(same_host(rdma_get_local_addr(id), &wildcard.sa));
	ck_assert_int_ne(rdma_get_src_port(id), 0);
	close_id(id);
}
END_TEST

START_TEST(a_port_has_one_owner_until_that_is_destroyed)
{
	struct rdma_cm_id *owner = open_bound(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, FAMILY));
	union address same = listener_address(owner);
	union address wildcard = wildcard_address(FAMILY);
	struct rdma_cm_id *rival = open_id(RDMA_PS_TCP);

	wildcard = with_port(&wildcard.sa, address_port(&same.sa));
	assert_fails(rdma_bind_addr(rival, &same.sa), EADDRINUSE);
	assert_fails(rdma_bind_addr(rival, &wildcard.sa), EADDRNOTAVAIL);
	close_id(owner);
	assert_ok(rdma_bind_addr(rival, &same.sa));
	ck_assert_int_eq(ntohs(rdma_get_src_port(rival)), address_port(&same.sa));
	close_id(rival);
}
END_TEST

START_TEST(port_spaces_do_not_share_ports)
{
	struct rdma_cm_id *stream = open_on_device(RDMA_PS_TCP);
	struct rdma_cm_id *datagram = open_bound(RDMA_PS_UDP, listener_address(stream));

	ck_assert_int_eq(rdma_get_src_port(datagram), rdma_get_src_port(stream));
	close_id(stream);
	close_id(datagram);
}
END_TEST

START_TEST(an_address_of_no_interface_is_refused)
{
	union address foreign = parse_address(UNROUTED_ADDRESS, 0);
	union address unscoped = parse_address("fe80::1", 0);
	union address own = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails(rdma_bind_addr(id, &foreign.sa), EADDRNOTAVAIL);
	assert_fails(rdma_bind_addr(id, &unscoped.sa), EINVAL);
	ck_assert_ptr_null(id->verbs);
	assert_ok(rdma_bind_addr(id, &own.sa));
	close_id(id);
}
END_TEST

START_TEST(listening_unbound_takes_an_ipv4_wildcard_port)
{
	union address wildcard = wildcard_address(AF_INET);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_ok(rdma_listen(id, 1));
	ck_assert(same_host(rdma_get_local_addr(id), &wildcard.sa));
	ck_assert_int_ne(rdma_get_src_port(id), 0);
	ck_assert_ptr_null(id->verbs);
	close_id(id);
}
END_TEST

START_TEST(a_wildcard_listener_serves_every_device)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, wildcard_address(FAMILY));

	assert_connects_through(listener, FIRST_DEVICE);
	assert_connects_through(listener, OTHER_DEVICE);
	ck_assert_ptr_null(listener->verbs);
	close_id(listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_for_ip_and_gid(tests, a_specific_bind_gives_a_device_and_a_port);
	add_for_ip_and_gid(tests, a_wildcard_bind_gives_a_port_but_no_device);
	add_for_ip_and_gid(tests, a_port_has_one_owner_until_that_is_destroyed);
	tcase_add_test(tests, an_address_of_no_interface_is_refused);
	tcase_add_test(tests, listening_unbound_takes_an_ipv4_wildcard_port);
	add_for_each_family(tests, a_wildcard_listener_serves_every_device);
	if (fabric_has(FABRIC_IB_CM)) {
		add_for_ip_and_gid(tests, a_specific_bind_gives_the_source_gid);
		tcase_add_test(tests, port_spaces_do_not_share_ports);
	}
}

const struct test_suite bind_suite = {
	.name = "bind",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
