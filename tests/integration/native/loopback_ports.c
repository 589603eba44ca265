// SPDX-License-Identifier: BSD-2-Clause
/* Loopback when a port is down or lacks an address. Each test puts the fabric back as it was. */
#include <stdio.h>
#include <unistd.h>

#include "helpers.h"

static void assert_unusable(struct kind kind, uint32_t index, int error)
{
	union address destination = loopback_address(kind, index);
	struct rdma_cm_id *id = open_id(kind.ps);

	assert_fails(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS), error);
	assert_no_event(id->channel);
	close_id(id);
}

static void assert_reaches(struct kind kind, uint32_t index, int port)
{
	struct rdma_cm_id *listener = open_wide_listener(kind, port);

	assert_loops_back(listener, open_towards(listener, NULL, loopback_address(kind, index)),
			  port);
	close_id(listener);
}

/* RoCE enters an address in its GID table some time after the interface has it. */
static void await_addresses(int port)
{
	for (int i = 0; i < 2; i++) {
		union address address = port_address(kinds[i], port);

		for (int waited_ms = 0;; waited_ms += 10) {
			struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
			int result = rdma_bind_addr(id, &address.sa);

			close_id(id);
			if (result == 0)
				break;
			require(waited_ms < WAIT_LIMIT_MS, "port %d lacks its address", port);
			usleep(10000);
		}
	}
}

static void set_port(int port, bool up)
{
	const char number[] = { (char)('0' + port), '\0' };

	run_program("fabric", up ? "port-up" : "port-down", number);
	if (up)
		await_addresses(port);
}

START_TEST(a_port_that_is_down_keeps_its_number_and_is_passed_over)
{
	set_port(1, false);
	for (int i = 0; i < kind_count(); i++) {
		assert_unusable(kinds[i], 1, ENETDOWN);
		assert_reaches(kinds[i], 0, 2);
		assert_reaches(kinds[i], port_count() + 1, 2);
		assert_reaches(kinds[i], port_count(), port_count());
	}
	for (int port = 2; port <= port_count(); port++)
		set_port(port, false);
	for (int i = 0; i < kind_count(); i++)
		assert_unusable(kinds[i], 0, ENETDOWN);

	for (int port = 1; port <= port_count(); port++)
		set_port(port, true);
	assert_reaches(kinds[0], 0, 1);
}
END_TEST

/* The action is "add" or "delete". */
static void change_address(const char *action, int port, int family)
{
	int length = fabric_has(FABRIC_INFINIBAND) && port == 2 ? 25 : 24;
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "%s/%d",
		 port_variable(port, family == AF_INET ? "ADDR" : "ADDR6"),
		 family == AF_INET ? length : 64);
	run_program("ip", "address", action, prefix, "dev", port_variable(port, "NETDEV"));
}

START_TEST(a_port_without_an_address_serves_the_other_families)
{
	change_address("delete", 2, AF_INET);
	set_port(1, false);
	for (int i = 0; i < kind_count(); i++) {
		if (kinds[i].family != AF_INET) {
			assert_reaches(kinds[i], 0, 2);
			continue;
		}
		assert_unusable(kinds[i], 2, EADDRNOTAVAIL);
		if (port_count() > 2)
			assert_reaches(kinds[i], 0, 3);
		else
			assert_unusable(kinds[i], 0, EADDRNOTAVAIL);
	}
	change_address("add", 2, AF_INET);
	set_port(1, true);
	await_addresses(2);
}
END_TEST

START_TEST(a_link_local_address_will_do)
{
	change_address("delete", 2, AF_INET6);
	for (int i = 1; i < ip_kind_count(); i += 2) {
		struct rdma_cm_id *listener =
			open_listener(kinds[i].ps, loopback_address(kinds[i], 0));
		struct rdma_cm_id *client =
			open_towards(listener, NULL, loopback_address(kinds[i], 2));

		ck_assert(IN6_IS_ADDR_LINKLOCAL(&client->route.addr.src_sin6.sin6_addr));
		assert_loops_back(listener, client, 2);
		close_id(listener);
	}
	change_address("add", 2, AF_INET6);
	await_addresses(2);
}
END_TEST

/* An InfiniBand port stays active when its IPoIB interface is down, which keeps its addresses. */
START_TEST(an_ipoib_interface_that_is_down_is_no_use)
{
	const char *netdev = port_variable(2, "NETDEV");

	run_program("ip", "link", "set", netdev, "down");
	set_port(1, false);
	for (int i = 0; i < kind_count(); i++) {
		if (kinds[i].family != AF_IB)
			assert_unusable(kinds[i], 2, EADDRNOTAVAIL);
		assert_reaches(kinds[i], 0, kinds[i].family == AF_IB ? 2 : 3);
	}
	run_program("ip", "link", "set", netdev, "up");
	set_port(1, true);
	set_port(2, true);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_link_local_address_will_do);
	tcase_add_test(tests, a_port_that_is_down_keeps_its_number_and_is_passed_over);
	tcase_add_test(tests, a_port_without_an_address_serves_the_other_families);
	/* The simulator's interfaces go down only with their ports. */
	if (fabric_has(FABRIC_INFINIBAND) && !on_simulator())
		tcase_add_test(tests, an_ipoib_interface_that_is_down_is_no_use);
}

const struct test_suite loopback_ports_suite = {
	.name = "loopback_ports",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
