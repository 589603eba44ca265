// SPDX-License-Identifier: BSD-2-Clause
/* The probes of a stream that has no keepalives. They come once a minute, so this suite is slow. */
#include <netinet/tcp.h>
#include <unistd.h>

#include "common.h"

static void die_while_link_is_down(int fd)
{
	send_pattern(fd, 0, 10, 10);
	fabric_command("port-down 3");
}

START_TEST(a_probe_finds_a_lost_disconnect_and_spares_streams_in_an_outage)
{
	pid_t peer;
	const union address address =
		start_server(port_address(FIRST_DEVICE), die_while_link_is_down, &peer);
	const int listener = listen_on(port_address(SECOND_PORT));
	const struct ends idle = connect_ends(open_on_port(FIRST_DEVICE), listener);
	const struct ends kept_alive = connect_ends(open_on_port(FIRST_DEVICE), listener);
	const int fd = open_on_port(OTHER_DEVICE);

	set_number(kept_alive.client, IPPROTO_TCP, TCP_KEEPIDLE, 7200);
	set_number(kept_alive.client, SOL_SOCKET, SO_KEEPALIVE, 1);
	fabric_command("port-down 2");
	/* Any probe of those two streams then fails before the probe of the third. */
	sleep(3);

	assert_ok(rconnect(fd, &address.sa, address_size(&address.sa)));
	expect_pattern(fd, 0, 10);
	await_clean_exit(peer);
	sleep(1);
	fabric_command("port-up 3");
	assert_fails(rrecv(fd, &(char){ 0 }, 1, 0), ETIMEDOUT);
	assert_ok(rclose(fd));

	fabric_command("port-up 2");
	assert_ends_work(idle);
	assert_ends_work(kept_alive);
	close_ends(idle);
	close_ends(kept_alive);
	assert_ok(rclose(listener));
	await_single_thread();
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_probe_finds_a_lost_disconnect_and_spares_streams_in_an_outage);
}

const struct test_suite probes_suite = { "probes", FABRIC_INFINIBAND, add_tests, true };
