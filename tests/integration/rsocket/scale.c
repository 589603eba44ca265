// SPDX-License-Identifier: BSD-2-Clause
/* Many connections, high descriptors, and what a wait among them costs. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

#define HIGH_FD 70000

static struct ends all[1000];

/* Unlike the guest, the simulator has to live with this machine's limit. */
static bool can_raise_limit(void)
{
	return !on_simulator() || sysconf(_SC_OPEN_MAX) >= HIGH_FD + 100;
}

static void raise_limit(void)
{
	const struct rlimit limit = { HIGH_FD + 100, HIGH_FD + 100 };

	if (can_raise_limit())
		assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

/* The CM thread looks after a stream for a few ticks after its last call, and then never again. */
static void await_quiet(const struct verb_counts *counts)
{
	long before;
	int rounds = 0;

	do {
		require(rounds++ < 100, "idle sockets are polled");
		before = counts->polls;
		usleep(60 * 1000);
	} while (counts->polls != before);
}

/* Each wake-up polls the CQ of the one socket, a few times, and no other. */
static void assert_cheap(const struct verb_counts *counts, long before)
{
	require(counts->polls - before < 20, "%ld polls of a CQ", counts->polls - before);
}

static void check_repoll(int count, const struct verb_counts *counts)
{
	const int set = repoll_create(0);
	struct epoll_event events[8];

	for (int i = 0; i < count; i++)
		assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, all[i].server,
				     &(struct epoll_event){ EPOLLIN, { .u64 = i } }));
	ck_assert_int_eq(repoll_wait(set, events, 8, 0), 0);
	for (int i = 0; i < count; i += count / 5) {
		long before;

		send_pattern(all[i].client, 0, 1, 1);
		await_quiet(counts);
		before = counts->polls;
		ck_assert_int_eq(repoll_wait(set, events, 8, WAIT_LIMIT_MS), 1);
		ck_assert_int_eq(events[0].data.u64, i);
		expect_pattern(all[i].server, 0, 1);
		assert_cheap(counts, before);
	}
	assert_ok(rclose(set));
}

static void check_rpoll(int count, const struct verb_counts *counts)
{
	static struct pollfd requests[ARRAY_SIZE(all)];

	for (int i = 0; i < count; i++)
		requests[i] = (struct pollfd){ all[i].server, POLLIN, 0 };
	ck_assert_int_eq(rpoll(requests, count, 0), 0);
	for (int i = 0; i < count; i += count / 5) {
		long before;

		send_pattern(all[i].client, 0, 1, 1);
		await_quiet(counts);
		before = counts->polls;
		ck_assert_int_eq(rpoll(requests, count, WAIT_LIMIT_MS), 1);
		ck_assert_int_eq(requests[i].revents, POLLIN);
		expect_pattern(all[i].server, 0, 1);
		assert_cheap(counts, before);
	}
}

/* A full thousand only on InfiniBand, the cheapest fabric, unless RDMA_TEST_CONNECTIONS says so. */
static int connection_count(void)
{
	const char *wanted = getenv("RDMA_TEST_CONNECTIONS");
	const long count = wanted ? strtol(wanted, NULL, 10) : 0;

	if (count >= 40 && count <= (long)ARRAY_SIZE(all))
		return (int)count;
	return fabric_has(FABRIC_INFINIBAND) && !is_instrumented() ? ARRAY_SIZE(all) : 40;
}

START_TEST(many_connections_work_and_idle_ones_cost_nothing)
{
	const struct verb_counts *counts = count_verbs();
	const int count = connection_count();
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));

	raise_limit();
	for (int i = 0; i < count; i++)
		all[i] = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);
	for (int i = 0; i < count; i++)
		send_pattern(all[i].client, i, 8, 8);
	for (int i = 0; i < count; i++)
		expect_pattern(all[i].server, i, 8);
	check_repoll(count, counts);
	check_rpoll(count, counts);
	for (int i = 0; i < count; i++)
		close_ends(all[i]);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(descriptors_above_65535_work)
{
	static unsigned long readable[(HIGH_FD + 100) / 64 + 1];
	struct epoll_event event = { .events = EPOLLIN };
	struct ends ends;
	int set;

	raise_limit();
	while (dup(STDIN_FILENO) < HIGH_FD)
		continue;
	ends = open_ends();
	set = repoll_create(0);
	ck_assert(ends.client > HIGH_FD && ends.server > HIGH_FD && set > HIGH_FD);
	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.server, &event));
	send_pattern(ends.client, 0, 1, 1);
	ck_assert_int_eq(repoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	ck_assert_int_eq(await_events(ends.server, POLLIN), POLLIN);
	readable[ends.server / 64] = 1UL << ends.server % 64;
	ck_assert_int_eq(rselect(ends.server + 1, (fd_set *)readable, NULL, NULL, NULL), 1);
	ck_assert_uint_eq(readable[ends.server / 64], 1UL << ends.server % 64);
	expect_pattern(ends.server, 0, 1);
	close_ends(ends);
	assert_ok(rclose(set));
}
END_TEST

/* Programs pass their descriptor limit with a set of the usual size, and may be in a chroot. */
START_TEST(a_select_reads_no_further_than_the_open_descriptors)
{
	const struct ends ends = open_ends();
	struct {
		fd_set writable;
		unsigned char beyond[1024];
	} memory;

	for (int hidden = 0; hidden < 2; hidden++) {
		memset(&memory, 0xff, sizeof(memory));
		FD_ZERO(&memory.writable);
		FD_SET(ends.client, &memory.writable);
		if (hidden)
			assert_ok(chroot("/run"));
		ck_assert_int_eq(rselect(8192, NULL, &memory.writable, NULL, NULL), 1);
		ck_assert_uint_eq(memory.beyond[0], 0xff);
	}
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, many_connections_work_and_idle_ones_cost_nothing);
	tcase_add_test(tests, a_select_reads_no_further_than_the_open_descriptors);
	if (can_raise_limit())
		tcase_add_test(tests, descriptors_above_65535_work);
}

const struct test_suite scale_suite = { "scale", FABRIC_DEVICES, add_tests, true };
