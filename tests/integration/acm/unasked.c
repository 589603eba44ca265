// SPDX-License-Identifier: BSD-2-Clause
/* The cases in which the library does not ask the daemon, on every fabric. */
#include <stdlib.h>

#include "helpers.h"
#include "mock.h"
#include "suites.h"

/* The timeout is short, so that an unwanted request fails the test soon. */
static void start_unwanted_daemon(void)
{
	mock_start(UNIX_SOCKET);
	set_acm_timeout(1000);
}

START_TEST(a_listener_never_connects)
{
	const struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE };
	struct rdma_addrinfo *list;
	struct rdma_cm_id *listener;

	start_unwanted_daemon();
	list = look_up(fabric_address_text(FIRST_DEVICE, AF_INET), hints);
	assert_ok(rdma_create_ep(&listener, list, NULL, NULL));
	assert_ok(rdma_listen(listener, 0));
	rdma_destroy_ep(listener);
	expect_no_route(list);
	ck_assert(mock_is_idle());
}
END_TEST

/*
 * Local routes are turned off except on InfiniBand, where an id without them would ask the daemon.
 */
START_TEST(neither_ethernet_nor_a_local_route_needs_the_daemon)
{
	struct pair pair;

	start_unwanted_daemon();
	setenv("RDMACM_LOOPBACK_PROT", fabric_has(FABRIC_INFINIBAND) ? "local" : "none", 1);
	pair = pair_connect(AF_INET);
	unsetenv("RDMACM_LOOPBACK_PROT");
	pair_close(&pair);
	ck_assert(mock_is_idle());
}
END_TEST

START_TEST(loopback_and_wildcard_addresses_are_not_asked_about)
{
	static const char *const nodes[] = { "127.0.0.2", "::1", "0.0.0.0", "::" };

	start_unwanted_daemon();
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		expect_no_route(look_up(nodes[i], (struct rdma_addrinfo){ 0 }));
	ck_assert(mock_is_idle());
}
END_TEST

START_TEST(getaddrinfo_asks_unless_the_limit_is_0)
{
	mock_start(UNIX_SOCKET);
	set_acm_timeout(0);
	expect_no_route(look_up(REMOTE_NODE, (struct rdma_addrinfo){ 0 }));
	ck_assert(mock_is_idle());
	assert_lookup_works();
}
END_TEST

static void add_tests(TCase *tests)
{
	add_mock_fixture(tests);
	tcase_add_test(tests, a_listener_never_connects);
	tcase_add_test(tests, neither_ethernet_nor_a_local_route_needs_the_daemon);
	tcase_add_test(tests, loopback_and_wildcard_addresses_are_not_asked_about);
	tcase_add_test(tests, getaddrinfo_asks_unless_the_limit_is_0);
}

const struct test_suite unasked_suite = { "unasked", FABRIC_DEVICES, add_tests, false };
