// SPDX-License-Identifier: BSD-2-Clause
/* How SO_REUSEPORT spreads connections. tests/differential/tcp checks who may bind. */
#include <stdlib.h>
#include <unistd.h>

#include "common.h"
#include "kernel_objects.h"

static int open_sharing(int family)
{
	const int fd = open_socket(family, SOCK_STREAM | SOCK_NONBLOCK);

	set_number(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	return fd;
}

static int bind_sharing(union address address)
{
	const int fd = open_sharing(address.sa.sa_family);

	assert_ok(rbind(fd, &address.sa, address_size(&address.sa)));
	return fd;
}

static int listen_sharing(union address address)
{
	const int fd = bind_sharing(address);

	assert_ok(rlisten(fd, 8));
	return fd;
}

static void expect_one_connection_each(union address address, const int *listeners, int count)
{
	int clients[3];

	for (int i = 0; i < count; i++)
		clients[i] = connect_to(address);
	for (int i = 0; i < count; i++) {
		int server;

		await_events(listeners[i], POLLIN);
		server = raccept(listeners[i], NULL, NULL);
		send_pattern(server, 0, 10, 10);
		assert_ok(rclose(server));
	}
	for (int i = 0; i < count; i++) {
		expect_pattern(clients[i], 0, 10);
		assert_ok(rclose(clients[i]));
	}
}

START_TEST(listeners_take_turns_and_can_come_and_go)
{
	const union address host = fabric_address(FIRST_DEVICE, AF_INET);
	const int first = listen_sharing(_i ? wildcard_address(AF_INET6) : host);
	const union address shared = local_address(first);
	const union address address = with_port(&host.sa, address_port(&shared.sa));
	const int only_bound = bind_sharing(shared);
	int listeners[] = { listen_sharing(shared), listen_sharing(shared), first };

	expect_one_connection_each(address, listeners, 3);
	assert_ok(rclose(first));
	expect_one_connection_each(address, listeners, 2);
	assert_ok(rshutdown(listeners[1], SHUT_RDWR));
	expect_one_connection_each(address, (int[]){ listeners[0], listeners[0] }, 2);
	assert_ok(rclose(listeners[0]));
	assert_ok(rclose(listeners[1]));

	listeners[0] = open_socket(AF_INET, SOCK_STREAM);
	assert_fails(rconnect(listeners[0], &address.sa, sizeof(address.sin)), ECONNREFUSED);
	assert_ok(rclose(listeners[0]));
	assert_ok(rclose(only_bound));
	await_single_thread();
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), 0);
	ck_assert_int_eq(count_kernel_ids(), 0);
}
END_TEST

START_TEST(a_listener_that_never_bound_shares_its_port_too)
{
	const union address host = fabric_address(FIRST_DEVICE, AF_INET);
	int listeners[2] = { open_sharing(AF_INET) };
	union address shared;

	assert_ok(rlisten(listeners[0], 8));
	shared = local_address(listeners[0]);
	listeners[1] = listen_sharing(shared);
	expect_one_connection_each(with_port(&host.sa, address_port(&shared.sa)), listeners, 2);
	assert_ok(rclose(listeners[0]));
	assert_ok(rclose(listeners[1]));
}
END_TEST

START_TEST(another_process_is_refused_at_its_bind)
{
	const int listener = listen_sharing(fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = local_address(listener);
	const pid_t child = fork();

	if (!child) {
		assert_fails(rbind(open_sharing(AF_INET), &address.sa, sizeof(address.sin)),
			     EADDRINUSE);
		_exit(EXIT_SUCCESS);
	}
	await_clean_exit(child);
	expect_one_connection_each(address, &listener, 1);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(every_listener_hears_of_a_removed_device)
{
	const int first = listen_sharing(fabric_address(OTHER_DEVICE, AF_INET));
	const int listeners[] = { first, listen_sharing(local_address(first)) };
	const pid_t removal = fabric_command_start("remove-device");

	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
		await_events(listeners[i], POLLIN);
		assert_fails(raccept(listeners[i], NULL, NULL), ENODEV);
		assert_ok(rclose(listeners[i]));
	}
	await_single_thread();
	do
		rdma_free_devices(rdma_get_devices(NULL));
	while (count_descriptors(VERBS_NODES) > 1 && !usleep(10000));
	await_clean_exit(removal);
	fabric_command("add-device");
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, listeners_take_turns_and_can_come_and_go, 0, 2);
	tcase_add_test(tests, a_listener_that_never_bound_shares_its_port_too);
	if (fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests, every_listener_hears_of_a_removed_device);
	/* ASan does not survive a fork while other threads run. */
	if (!is_instrumented())
		tcase_add_test(tests, another_process_is_refused_at_its_bind);
}

const struct test_suite shared_port_suite = { "shared_port", FABRIC_DEVICES, add_tests, true };
