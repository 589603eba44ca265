// SPDX-License-Identifier: BSD-2-Clause
/* One client misbehaves. Other clients must go on working, and nothing may leak. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz.h"
#include "session.h"
#include "sim/common/cm_protocol.h"
#include "sim/common/protocol.h"
#include "sim/common/random.h"
#include "sim/common/sockets.h"
#include "suites.h"

#define SERVICE 7471

static struct pair bystander;
static pid_t fabric;
static int fabrics_descriptors;

static int count_fabrics_descriptors(void)
{
	char path[32];
	int count = 0;
	DIR *directory;

	/*
	 * Once the daemon has answered this command, it has seen every earlier close. It then
	 * closes the descriptors that it has sent.
	 */
	assert_fails(rdma_notify(bystander.server, IBV_EVENT_COMM_EST), EISCONN);
	snprintf(path, sizeof(path), "/proc/%d/fd", fabric);
	directory = opendir(path);
	require(directory, "the fabric is gone");
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void assert_others_are_served(void)
{
	struct pair pair = { .listener = bystander.listener };

	assert_no_event(bystander.client->channel);
	assert_no_event(bystander.listener->channel);
	assert_message_passes(bystander.client, bystander.server);
	pair.client = open_client(pair.listener);
	create_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	pair.listener = NULL;
	pair_close(&pair);
}

static void set_up(void)
{
	struct ucred maker = { 0 };

	bystander = pair_connect(AF_INET);
	assert_ok(getsockopt(bystander.client->channel->fd, SOL_SOCKET, SO_PEERCRED, &maker,
			     &(socklen_t){ sizeof(maker) }));
	fabric = maker.pid;
	assert_others_are_served();
	fabrics_descriptors = count_fabrics_descriptors();
}

static void tear_down(void)
{
	assert_others_are_served();
	ck_assert_int_eq(count_fabrics_descriptors(), fabrics_descriptors);
	require(strstr(fabric_control("status"), "\nids 3\n"), "ids are left over");
	pair_close(&bystander);
}

/* Returns once the child has misbehaved. The child then stops, and keeps all that it holds. */
static pid_t start_child(void (*misbehave)(int variant), int variant)
{
	const pid_t child = fork();
	int status;

	ck_assert_int_ge(child, 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		misbehave(variant);
		for (;;)
			raise(SIGSTOP);
	}
	ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
	require(WIFSTOPPED(status), "the child ended with wait status %#x", status);
	return child;
}

static void kill_child(pid_t child)
{
	int status;

	assert_ok(kill(child, SIGKILL));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "wait status %#x", status);
}

static void withstand(void (*misbehave)(int variant), int variant)
{
	const pid_t child = start_child(misbehave, variant);

	assert_others_are_served();
	kill_child(child);
}

static void send_random_commands(int unused)
{
	/* These events depend on how much time passes, or on the fabric. */
	const uint32_t optional = 1 << RDMA_CM_EVENT_TIMEWAIT_EXIT |
				  1 << RDMA_CM_EVENT_CONNECT_ERROR |
				  1 << RDMA_CM_EVENT_MULTICAST_ERROR;
	const uint32_t all = (2 << RDMA_CM_EVENT_TIMEWAIT_EXIT) - 1;
	const uint32_t seen = fuzz_commands(numeric_variable("RDMA_TEST_SEED", 1),
					    numeric_variable("RDMA_TEST_STEPS", 30000));

	(void)unused;
	require((seen | optional) == all, "the events %#x never came", all & ~(seen | optional));
}

START_TEST(random_and_malformed_commands)
{
	withstand(send_random_commands, 0);
}
END_TEST

static void send_random_packets(int unused)
{
	const unsigned int steps = numeric_variable("RDMA_TEST_STEPS", 30000) / 10;

	(void)unused;
	require(fuzz_packets(numeric_variable("RDMA_TEST_SEED", 1), steps) > steps / 2,
		"too few answers");
}

START_TEST(random_and_malformed_calls)
{
	withstand(send_random_packets, 0);
}
END_TEST

/* The fabric has to hang up, since it can neither wait for room nor keep the replies. */
static void call_without_reading(int call)
{
	const int session = open_session();
	const struct sim_message message = { .word = call, .fd = -1 };
	int ret = 0;

	while (!ret)
		ret = sim_send(session, &message);
	require(ret == -EPIPE || ret == -ECONNRESET, "sending gave %s", strerror(-ret));
	open_session();
}

START_TEST(a_client_that_reads_no_replies)
{
	withstand(call_without_reading, _i ? SIM_CALL_CM_OPEN : SIM_CALL_CM_COMMAND);
}
END_TEST

static void pile_up_events(int unused)
{
	const union address address = fabric_address(OTHER_DEVICE, AF_INET);
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, with_port(&address.sa, SERVICE));

	(void)unused;
	/* Queue more events than a socket could hold. */
	for (int i = 0; i < 1000; i++)
		start_resolving(create_id(listener->channel, RDMA_PS_TCP));
	for (int i = 0; i < 300; i++)
		fabric_control("port down %1$s; port up %1$s", fabric_device_name(OTHER_DEVICE));
}

START_TEST(a_server_that_reads_no_events)
{
	const pid_t child = start_child(pile_up_events, 0);
	const union address address = fabric_address(OTHER_DEVICE, AF_INET);
	struct rdma_cm_id *client = open_id(RDMA_PS_TCP);
	struct rdma_conn_param param = { .qp_num = 0xfff000 };

	resolve_route(client, with_port(&address.sa, SERVICE));
	assert_ok(rdma_connect(client, &param));
	assert_others_are_served();
	assert_no_event(client->channel);
	kill_child(child);
	expect_rejection(client);
	close_id(client);
	/* The library keeps the second device open. */
	fabrics_descriptors += count_descriptors(VERBS_NODES) - 1;
}
END_TEST

static void hoard_channels(int unused)
{
	int count = 0;

	(void)unused;
	while (rdma_create_event_channel())
		count++;
	require(errno == ENFILE && count > 0, "errno %d after %d channels", errno, count);
}

START_TEST(a_client_that_hoards_channels)
{
	struct rlimit before;

	assert_ok(prlimit(fabric, RLIMIT_NOFILE, NULL, &before));
	/*
	 * The limit must be no lower, since it also bounds the descriptors in flight on all of a
	 * user's sockets.
	 */
	assert_ok(prlimit(fabric, RLIMIT_NOFILE, &(struct rlimit){ 2048, before.rlim_max }, NULL));
	withstand(hoard_channels, 0);
	assert_ok(prlimit(fabric, RLIMIT_NOFILE, &before, NULL));
}
END_TEST

static void connect_for_ever(int unused)
{
	(void)unused;
	raise(SIGSTOP);
	for (;;) {
		struct pair pair = pair_connect(AF_INET);

		pair_disconnect(&pair);
		pair_close(&pair);
	}
}

START_TEST(clients_that_are_killed_at_any_point)
{
	uint64_t random_state = numeric_variable("RDMA_TEST_SEED", 1);

	for (int i = 0; i < 20; i++) {
		const pid_t child = start_child(connect_for_ever, 0);

		assert_ok(kill(child, SIGCONT));
		usleep(random_next(&random_state) % 5000);
		kill_child(child);
	}
}
END_TEST

static int read_event_type(void *channel)
{
	struct rdma_cm_event *event;

	return rdma_get_cm_event(channel, &event) ? -1 : (int)event->event;
}

/* True once the reader is in pause(), where the simulator parks it; false if it returns instead. */
static bool await_parked(const struct background *reader)
{
	for (int waited_ms = 0; !reader->returned; waited_ms++) {
		if (background_sleeps_in(reader, SYS_pause))
			return true;
		require(waited_ms < WAIT_LIMIT_MS, "the reader neither returned nor was parked");
		usleep(1000);
	}
	return false;
}

/*
 * rping closes its channel like this. The request wakes the reader, which then either receives it
 * or waits for a signal, as on a kernel channel without ids. It must see no other error.
 */
START_TEST(a_channel_that_is_closed_under_its_reader)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct background reader;

	background_start(&reader, read_event_type, pair.listener->channel);
	background_await_sleep(&reader, SYS_write);
	assert_ok(close(pair.listener->channel->fd));
	assert_ok(rdma_connect(pair.client, NULL));
	expect_rejection(pair.client);
	close_id(pair.client);
	assert_others_are_served();
	if (await_parked(&reader)) {
		assert_ok(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore_signal },
				    NULL));
		assert_ok(pthread_kill(reader.thread, SIGUSR1));
		assert_fails(background_finish(&reader), EINTR);
	} else {
		ck_assert_int_eq(background_finish(&reader), RDMA_CM_EVENT_CONNECT_REQUEST);
	}
}
END_TEST

/* perftest's server does this. */
START_TEST(a_server_that_listens_again_just_after_its_clients_next_request)
{
	struct pair pair = pair_connect(AF_INET);
	union address address = listener_address(pair.listener);
	struct rdma_event_channel *channel = pair.listener->channel;
	struct rdma_cm_id *next = open_client(pair.listener);

	create_qp(next);
	destroy_id(pair.listener);
	pair.listener = create_id(channel, RDMA_PS_TCP);
	assert_ok(rdma_bind_addr(pair.listener, &address.sa));
	assert_ok(rdma_connect(next, NULL));
	assert_ok(rdma_listen(pair.listener, 1));
	destroy_id(take_request(pair.listener));
	expect_rejection(next);
	close_id(next);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, random_and_malformed_commands);
	tcase_add_test(tests, random_and_malformed_calls);
	tcase_add_loop_test(tests, a_client_that_reads_no_replies, 0, 2);
	tcase_add_test(tests, a_server_that_reads_no_events);
	tcase_add_test(tests, a_client_that_hoards_channels);
	tcase_add_test(tests, clients_that_are_killed_at_any_point);
	tcase_add_test(tests, a_channel_that_is_closed_under_its_reader);
	tcase_add_test(tests, a_server_that_listens_again_just_after_its_clients_next_request);
}

const struct test_suite clients_suite = { "clients", FABRIC_DEVICES, add_tests, true };
