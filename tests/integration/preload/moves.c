// SPDX-License-Identifier: BSD-2-Clause
/* When a connection moves to RDMA and back, with default settings unless a test says otherwise. */
#include "kernel_objects.h"
#include "sockets.h"
#include "suites.h"

#define PIECE ((size_t)16 * 1024)

static void pass_pattern(int from, int to, size_t size)
{
	for (size_t done = 0; done < size; done += PIECE) {
		put_pattern(from, done, PIECE);
		expect_pattern(to, done, PIECE);
	}
}

/* In one direction only, as a download is. */
static void stream_until_moved(int from, int to)
{
	for (int waited_ms = 0;; waited_ms += 2) {
		const int64_t before = tcp_bytes(to);

		pass_pattern(from, to, 4 * PIECE);
		if (tcp_bytes(to) == before)
			return;
		require(waited_ms < WAIT_LIMIT_MS, "the connection does not move to RDMA");
		usleep(2000);
	}
}

START_TEST(a_busy_connection_moves)
{
	const struct link link = link_at(fabric_address(FIRST_DEVICE, _i ? AF_INET6 : AF_INET));

	if (_i)
		stream_until_moved(link.client, link.server);
	else
		stream_until_moved(link.server, link.client);
	ck_assert_int_ge(tcp_bytes(link.client), MIB / 2);
	assert_traced("fd %d uses RDMA", link.client);
	assert_traced("fd %d uses RDMA", link.server);
}
END_TEST

START_TEST(many_small_messages_move)
{
	const struct link link = link_at(first_address());

	assert_talk_by_rdma(link.client, link.server);
	ck_assert_int_lt(tcp_bytes(link.client), MIB / 2);
}
END_TEST

static union address peer_of(int fd)
{
	union address address = { 0 };

	assert_ok(getpeername(fd, &address.sa, &(socklen_t){ sizeof(address) }));
	return address;
}

/* redis, for one, trusts only a loopback address. */
START_TEST(a_loopback_connection_moves_and_keeps_its_addresses)
{
	static const char *const cases[][3] = {
		/* The listener, whom the client dials, and whom the server sees. */
		{ "127.0.0.1", "127.0.0.1", "127.0.0.1" },
		{ "0.0.0.0", "127.0.0.1", "127.0.0.1" },
		{ "::1", "::1", "::1" },
		{ "::", "127.0.0.1", "::ffff:127.0.0.1" },
	};
	const int listener = new_listener(parse_address(cases[_i][0], 0));
	const union address bound = name_of(listener);
	const union address dialled = parse_address(cases[_i][1], address_port(&bound.sa));
	const union address expected = parse_address(cases[_i][2], 0);
	const int client = new_client(dialled);
	const int server = accept_next(listener);
	union address seen;
	union address own;

	assert_talk_by_rdma(client, server);
	seen = peer_of(server);
	own = name_of(client);
	ck_assert(same_host(&seen.sa, &expected.sa));
	ck_assert_uint_eq(address_port(&seen.sa), address_port(&own.sa));
	seen = peer_of(client);
	ck_assert_mem_eq(&seen, &dialled, address_size(&dialled.sa));
}
END_TEST

/* The connection on the first device keeps the background thread, and its channels, in use. */
START_TEST(a_device_can_be_removed_once_its_connections_are_closed)
{
	const struct link staying = new_link();
	const struct link link = link_at(fabric_address(OTHER_DEVICE, AF_INET));

	assert_talk_by_rdma(link.client, link.server);
	assert_ok(close(link.client));
	expect_end(link.server);
	assert_ok(close(link.server));
	assert_ok(close(link.listener));
	/* A connection that the command inherited would return to TCP. */
	assert_ok(fcntl(staying.client, F_SETFD, FD_CLOEXEC));
	assert_ok(fcntl(staying.server, F_SETFD, FD_CLOEXEC));
	fabric_command("remove-device");
	assert_talk_by_rdma(staying.client, staying.server);
	/* A removal that does not wait for the context is noticed at the thread's next check. */
	for (int waited_ms = 0; count_threads_named(WATCH_THREAD); waited_ms += 10) {
		require(waited_ms < WAIT_LIMIT_MS, "the device's context is never released");
		usleep(10 * 1000);
	}
	fabric_command("add-device");
}
END_TEST

static long pinned_kib(void)
{
	char text[4096];
	const char *field;

	require(read_text_file("/proc/self/status", text, sizeof(text)), "no status");
	field = strstr(text, "VmPin:");
	require(field, "the status has no VmPin");
	return strtol(field + strlen("VmPin:"), NULL, 10);
}

static long count_queue_pairs_and_ids(void)
{
	return on_simulator() ? count_descriptors(CHANNEL_NODE) : count_kernel_resources();
}

static void assert_no_rdma_set_up(long resources_before)
{
	ck_assert_int_eq(count_threads(), 1);
	ck_assert_int_eq(count_descriptors("/dev/infiniband"), 0);
	ck_assert_int_eq(pinned_kib(), 0);
	/* An earlier test's may still be going away. */
	ck_assert_int_le(count_queue_pairs_and_ids(), resources_before);
}

START_TEST(short_and_idle_connections_cost_no_rdma)
{
	const long resources = count_queue_pairs_and_ids();
	const int descriptors = count_descriptors("");
	const struct link idle = link_at(first_address());

	assert_talk(idle.client, idle.server);
	/* Together they carry more than the threshold. */
	for (int i = 0; i < 50; i++) {
		const struct link link = join(new_socket(AF_INET, SOCK_STREAM), idle.listener);

		assert_talk(link.client, link.server);
		pass_pattern(link.server, link.client, 2 * PIECE);
		assert_ok(close(link.server));
		expect_end(link.client);
		assert_ok(close(link.client));
	}
	assert_no_rdma_set_up(resources);
	/* One more is the trace's. */
	ck_assert_int_le(count_descriptors(""), descriptors + 4);
}
END_TEST

START_TEST(a_variable_sets_the_threshold)
{
	const long resources = count_queue_pairs_and_ids();
	struct link link;

	setenv("RDMACM_PRELOAD_AFTER_BYTES", "8000000", 1);
	link = link_at(first_address());
	pass_pattern(link.client, link.server, 3 * MIB);
	assert_no_rdma_set_up(resources);
	stream_until_moved(link.client, link.server);
}
END_TEST

START_TEST(an_idle_connection_gives_its_memory_back_and_moves_again)
{
	const struct link link = new_link();
	const long pinned = pinned_kib();
	const int64_t before = tcp_bytes(link.server);

	put_text(link.client, "unread");
	assert_traced("fd %d uses TCP", link.server);
	/* The simulator pins nothing. */
	require(pinned || on_simulator(), "a moved connection has no pinned memory");
	for (int waited_ms = 0; pinned_kib(); waited_ms += 10) {
		require(waited_ms < WAIT_LIMIT_MS, "%ld of %ld KiB stay pinned", pinned_kib(),
			pinned);
		usleep(10000);
	}
	expect_text(link.server, "unread");
	assert_talk(link.client, link.server);
	ck_assert_int_gt(tcp_bytes(link.server), before);
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

START_TEST(a_connection_moves_again_after_each_return)
{
	const struct link link = new_link();

	for (int round = 0; round < 4; round++) {
		const int64_t before = tcp_bytes(link.server);

		put_pattern(link.client, 0, PIECE);
		put_pattern(link.server, 1, PIECE);
		assert_ok(close(dup(round % 2 ? link.client : link.server)));
		expect_pattern(link.server, 0, PIECE);
		expect_pattern(link.client, 1, PIECE);
		assert_talk(link.client, link.server);
		ck_assert_int_gt(tcp_bytes(link.server), before);
		assert_talk_by_rdma(link.client, link.server);
	}
}
END_TEST

static atomic_bool is_finished;
static atomic_long pieces_written;

static int write_until_finished(void *fd)
{
	size_t done = 0;

	for (; !is_finished; done += PIECE) {
		put_pattern(*(int *)fd, done, PIECE);
		pieces_written++;
		/* Leaves a single processor some time for the moves. */
		usleep(200);
	}
	assert_ok(shutdown(*(int *)fd, SHUT_WR));
	return (int)(done / PIECE);
}

static int read_to_the_end(void *fd)
{
	const size_t size = take_pattern(*(int *)fd, 0, SIZE_MAX);

	return errno ? -1 : (int)(size / PIECE);
}

/* Until the writers have written more than both rings hold, and TCP has carried none of it. */
static void await_streaming_by_rdma(int fd)
{
	for (int waited_ms = 0;;) {
		const int64_t before = tcp_bytes(fd);
		const long first = pieces_written;

		for (; pieces_written < first + 40; waited_ms++) {
			if (waited_ms == WAIT_LIMIT_MS)
				fail_with_trace("the streams do not go by RDMA");
			usleep(1000);
		}
		if (tcp_bytes(fd) == before)
			return;
	}
}

START_TEST(threads_stream_both_ways_while_another_forces_returns)
{
	const struct link link = link_at(first_address());
	int ends[] = { link.client, link.server };
	struct background writers[2];
	struct background readers[2];

	for (int i = 0; i < 2; i++) {
		background_start(&writers[i], write_until_finished, &ends[i]);
		background_start(&readers[i], read_to_the_end, &ends[!i]);
	}
	for (int round = 0; round < 4; round++) {
		await_streaming_by_rdma(link.server);
		assert_ok(close(dup(ends[round % 2])));
	}
	is_finished = true;
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(background_finish(&writers[i]), background_finish(&readers[i]));
}
END_TEST

static void add_tests(TCase *tests)
{
	use_default_settings(tests);
	tcase_add_loop_test(tests, a_busy_connection_moves, 0, 2);
	tcase_add_test(tests, many_small_messages_move);
	tcase_add_loop_test(tests, a_loopback_connection_moves_and_keeps_its_addresses, 0, 4);
	tcase_add_test(tests, a_device_can_be_removed_once_its_connections_are_closed);
	tcase_add_test(tests, short_and_idle_connections_cost_no_rdma);
	tcase_add_test(tests, a_variable_sets_the_threshold);
	/* It has to sit through the idle time, so one fabric is enough. */
	if (fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests, an_idle_connection_gives_its_memory_back_and_moves_again);
	tcase_add_test(tests, a_connection_moves_again_after_each_return);
	tcase_add_test(tests, threads_stream_both_ways_while_another_forces_returns);
}

const struct test_suite moves_suite = { "moves", FABRIC_DEVICES, add_tests, true };
