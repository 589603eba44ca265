// SPDX-License-Identifier: BSD-2-Clause
/* Debian's ibacm, in both its modes, when it is crowded or stopped. */
#include <stdlib.h>
#include <unistd.h>

#include "helpers.h"
#include "mock.h"
#include "suites.h"

#define PROCESSES 64
#define ROUTES	  200

#define DAEMON "$(cat /run/ibacm.process)"

static const char *const starts[] = {
	[UNIX_SOCKET] = "fabric acm start",
	[TCP_SOCKET] = "fabric acm start --tcp server_port=6127",
};

static const struct rdma_addrinfo no_hints;

/* The daemon answers for this host's own address at once. */
static bool daemon_answers(void)
{
	struct rdma_addrinfo *list;
	bool found;

	if (rdma_getaddrinfo(test_variable("ADDR"), SERVICE, NULL, &list))
		return false;
	found = list->ai_route;
	rdma_freeaddrinfo(list);
	return found;
}

static void look_up_in_many_processes(void)
{
	pid_t children[PROCESSES];
	int go[2];

	assert_ok(pipe(go));
	for (int i = 0; i < PROCESSES; i++) {
		children[i] = fork();
		if (children[i])
			continue;
		close(go[1]);
		_exit(read(go[0], &(char){ 0 }, 1) || !daemon_answers() || !daemon_answers());
	}
	close(go[0]);
	close(go[1]);
	for (int i = 0; i < PROCESSES; i++)
		await_clean_exit(children[i]);
}

static void resolve_many_routes(void)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *ids[ROUTES];
	long queries;

	for (int i = 0; i < ROUTES; i++) {
		ids[i] = create_id(channel, RDMA_PS_TCP);
		resolve_address(ids[i], fabric_address(FIRST_DEVICE, AF_INET));
	}
	queries = fabric_counter("path_queries");
	for (int i = 0; i < ROUTES; i++)
		assert_ok(rdma_resolve_route(ids[i], WAIT_LIMIT_MS));
	for (int i = 0; i < ROUTES; i++)
		assert_ok(rdma_ack_cm_event(take_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED)));
	ck_assert_int_eq(fabric_counter("path_queries"), queries);
	for (int i = 0; i < ROUTES; i++)
		destroy_id(ids[i]);
	rdma_destroy_event_channel(channel);
	await_single_thread();
}

/* The child ends with no clean-up, as exec() and a fatal signal would end it. */
static void time_out_in_child(const char *node, bool has_connection)
{
	const pid_t child = fork();

	if (!child) {
		if (has_connection) {
			ck_assert(daemon_answers());
			shell("kill -STOP " DAEMON "; until grep -q stopped /proc/" DAEMON
			      "/status; do :; done");
		}
		set_acm_timeout(100);
		expect_no_route(look_up(node, no_hints));
		_exit(0);
	}
	await_clean_exit(child);
}

START_TEST(the_daemon_serves_a_crowd_and_survives_a_stop)
{
	shell(starts[_i]);
	look_up_in_many_processes();
	resolve_many_routes();

	/* The daemon is still asking the fabric about this address when the child gives up. */
	time_out_in_child(test_variable("PEER_ADDR"), false);
	time_out_in_child(test_variable("ADDR"), true);
	time_out_in_child(test_variable("ADDR"), false);
	shell("kill -CONT " DAEMON);
	/* New connections are served after the abandoned ones. */
	look_up_in_many_processes();
}
END_TEST

static void set_up(void)
{
	setenv("RDMACM_LOOPBACK_PROT", "none", 1);
	set_acm_timeout(WAIT_LIMIT_MS);
}

static void tear_down(void)
{
	unsetenv("RDMACM_LOOPBACK_PROT");
	unsetenv("RDMACM_ACM_TIMEOUT_MS");
	shell("fabric acm stop");
}

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, set_up, tear_down);
	/* The simulator's ACM cannot be stopped, and forks are slow under the checkers. */
	if (!on_simulator() && !is_instrumented())
		tcase_add_loop_test(tests, the_daemon_serves_a_crowd_and_survives_a_stop, 0,
				    TRANSPORTS);
}

const struct test_suite load_suite = { "load", FABRIC_INFINIBAND, add_tests, false };
