// SPDX-License-Identifier: BSD-2-Clause
/* Several threads on one socket. No wait here has a time-out, so a lost wake-up hangs the test. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

enum style {
	BLOCKING,
	RPOLL,
	LEVEL,
	EDGE,
	STYLES,
};

enum {
	BYTES_EACH = 20000
};

struct worker {
	struct background job;
	int fd;
	enum style style;
	int set;
	unsigned int seed;
	uint64_t sum;
	uint64_t count;
};

static void prepare(struct worker *worker, uint32_t events)
{
	struct epoll_event event = { .events = events | (worker->style == EDGE ? EPOLLET : 0) };

	worker->set = repoll_create(0);
	if (worker->style >= LEVEL)
		assert_ok(repoll_ctl(worker->set, EPOLL_CTL_ADD, worker->fd, &event));
}

static void wait_in_style(const struct worker *worker, short events)
{
	struct epoll_event event;

	require(errno == EAGAIN, "a transfer failed: %s", strerror(errno));
	if (worker->style == RPOLL)
		require(rpoll(&(struct pollfd){ worker->fd, events, 0 }, 1, -1) == 1, "rpoll");
	else
		require(repoll_wait(worker->set, &event, 1, -1) == 1, "repoll_wait");
}

static int flags_of(const struct worker *worker)
{
	return worker->style == BLOCKING ? 0 : MSG_DONTWAIT;
}

static void tally(struct worker *worker, const uint8_t *bytes, ssize_t size)
{
	for (ssize_t i = 0; i < size; i++)
		worker->sum += bytes[i];
	worker->count += size;
}

static int write_share(void *argument)
{
	struct worker *worker = argument;
	uint8_t bytes[1000];

	prepare(worker, EPOLLOUT);
	while (worker->count < BYTES_EACH) {
		const size_t size = 1 + rand_r(&worker->seed) % (worker->seed % 2 ? 40 : 1000);
		ssize_t sent;

		fill_pattern(bytes, size, worker->seed);
		sent = rsend(worker->fd, bytes, size, flags_of(worker));
		if (sent < 0)
			wait_in_style(worker, POLLOUT);
		else
			tally(worker, bytes, sent);
	}
	return rclose(worker->set);
}

static int read_to_end(void *argument)
{
	struct worker *worker = argument;
	uint8_t bytes[1000];
	ssize_t got;

	prepare(worker, EPOLLIN);
	while ((got = rrecv(worker->fd, bytes, 1 + rand_r(&worker->seed) % 1000, flags_of(worker))))
		if (got < 0)
			wait_in_style(worker, POLLIN);
		else
			tally(worker, bytes, got);
	return rclose(worker->set);
}

struct crew {
	struct worker workers[STYLES];
	unsigned int styles;
};

static void start_crew(struct crew *crew, int (*work)(void *), int fd, unsigned int styles)
{
	crew->styles = styles;
	for (enum style style = 0; style < STYLES; style++) {
		struct worker *worker = &crew->workers[style];

		*worker = (struct worker){ .fd = fd, .style = style, .seed = fd * STYLES + style };
		if (styles & 1U << style)
			background_start(&worker->job, work, worker);
	}
}

static uint64_t finish_crew(struct crew *crew)
{
	uint64_t digest = 0;

	for (enum style style = 0; style < STYLES; style++)
		if (crew->styles & 1U << style) {
			assert_ok(background_finish(&crew->workers[style].job));
			digest += crew->workers[style].count << 32 | crew->workers[style].sum;
		}
	return digest;
}

/*
 * All styles at once; then each alone, where no other thread's completion can hide a lost wake-up.
 */
START_TEST(readers_and_writers_share_both_ends)
{
	const unsigned int styles = _i == STYLES ? (1U << STYLES) - 1 : 1U << _i;
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM);
	struct crew writers[2];
	struct crew readers[2];
	int fds[2];

	set_number(listener, SOL_SOCKET, SO_RCVBUF, 0);
	set_number(client, SOL_RDMA, RDMA_RQSIZE, 0);
	set_number(client, SOL_SOCKET, SO_SNDBUF, 0);
	fds[0] = client;
	fds[1] = connect_ends(client, listener).server;
	for (int i = 0; i < 2; i++) {
		start_crew(&writers[i], write_share, fds[i], styles);
		start_crew(&readers[i], read_to_end, fds[!i], styles);
	}
	for (int i = 0; i < 2; i++) {
		const uint64_t sent = finish_crew(&writers[i]);

		assert_ok(rshutdown(fds[i], SHUT_WR));
		ck_assert_uint_eq(finish_crew(&readers[i]), sent);
	}
	close_ends((struct ends){ fds[0], fds[1] });
	assert_ok(rclose(listener));
}
END_TEST

static int poll_for_input(void *fd)
{
	return rpoll(&(struct pollfd){ *(int *)fd, POLLIN, 0 }, 1, -1);
}

static int accept_one(void *fd)
{
	return raccept(*(int *)fd, NULL, NULL);
}

START_TEST(closing_ends_the_calls_that_wait)
{
	struct ends ends = open_ends();
	int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	int datagram = open_socket(AF_INET, SOCK_DGRAM);
	struct background jobs[4];

	background_start(&jobs[0], receive_one_byte, &ends.client);
	background_await_sleep(&jobs[0], SYS_read);
	background_start(&jobs[1], receive_one_byte, &ends.client);
	background_start(&jobs[2], accept_one, &listener);
	background_start(&jobs[3], receive_one_byte, &datagram);
	for (int i = 1; i < 4; i++)
		background_await_sleep(&jobs[i], SYS_futex);
	assert_ok(rclose(ends.client));
	assert_ok(rclose(listener));
	assert_ok(rclose(datagram));
	for (int i = 0; i < 4; i++)
		assert_fails(background_finish(&jobs[i]), EBADF);
	assert_ok(rclose(ends.server));
}
END_TEST

static long count_wake_ups(const struct background *job)
{
	static const char label[] = "\nvoluntary_ctxt_switches:";
	char path[64];
	char text[4096];

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", job->task);
	ck_assert(read_text_file(path, text, sizeof(text)) && strstr(text, label));
	return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

/* Upstream's rpoll() wakes twice a second. */
START_TEST(an_idle_wait_stays_asleep)
{
	struct ends ends = open_ends();
	struct background job;
	long before;

	assert_ends_work(ends);
	background_start(&job, poll_for_input, &ends.server);
	background_await_sleep(&job, SYS_ppoll);
	before = count_wake_ups(&job);
	usleep(1200000);
	/* The thread may have been just about to sleep. */
	ck_assert_int_le(count_wake_ups(&job), before + 1);
	send_pattern(ends.client, 0, 1, 1);
	ck_assert_int_eq(background_finish(&job), 1);
	close_ends(ends);
}
END_TEST

static int use_whatever_has_that_number(void *stop)
{
	while (!*(atomic_bool *)stop)
		for (int fd = 3; fd < 20; fd++) {
			const int ret = rgetsockopt(fd, SOL_RDMA, RDMA_SQSIZE, &(int){ 0 },
						    &(socklen_t){ sizeof(int) });

			require(!ret || errno == EBADF, "rgetsockopt: %s", strerror(errno));
			sched_yield();
		}
	return 0;
}

START_TEST(a_close_can_race_with_a_lookup)
{
	const int keeper = open_socket(AF_INET, SOCK_STREAM);
	atomic_bool stop = false;
	struct background job;

	background_start(&job, use_whatever_has_that_number, &stop);
	for (int i = 0; i < 300; i++)
		assert_ok(rclose(open_socket(AF_INET, i % 2 ? SOCK_STREAM : SOCK_DGRAM)));
	stop = true;
	assert_ok(background_finish(&job));
	assert_ok(rclose(keeper));
}
END_TEST

enum {
	RECORD_SIZE = 200,
	RECORDS_EACH = 500,
	RECORD_SENDERS = 4,
};

static int send_records(void *argument)
{
	const struct worker *worker = argument;
	char record[RECORD_SIZE];

	memset(record, (int)worker->seed, sizeof(record));
	for (int i = 0; i < RECORDS_EACH; i++)
		require(rsend(worker->fd, record, sizeof(record), 0) == sizeof(record),
			"rsend: %m");
	return 0;
}

/* The records cross the ends of the peer's buffers, and outgrow its first ring. */
START_TEST(the_sends_of_several_threads_stay_in_one_piece)
{
	const struct ends ends = open_ends();
	struct worker workers[RECORD_SENDERS];
	char record[RECORD_SIZE];

	for (unsigned int i = 0; i < RECORD_SENDERS; i++) {
		workers[i] = (struct worker){ .fd = ends.client, .seed = i };
		background_start(&workers[i].job, send_records, &workers[i]);
	}
	for (int i = 0; i < RECORD_SENDERS * RECORDS_EACH; i++) {
		require(rrecv(ends.server, record, sizeof(record), MSG_WAITALL) == sizeof(record),
			"rrecv: %m");
		require(!memcmp(record, record + 1, sizeof(record) - 1), "record %d is torn", i);
	}
	for (int i = 0; i < RECORD_SENDERS; i++)
		assert_ok(background_finish(&workers[i].job));
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, readers_and_writers_share_both_ends, 0, STYLES + 1);
	tcase_add_loop_test(tests, the_sends_of_several_threads_stay_in_one_piece, 0, 5);
	tcase_add_test(tests, closing_ends_the_calls_that_wait);
	tcase_add_test(tests, an_idle_wait_stays_asleep);
	tcase_add_test(tests, a_close_can_race_with_a_lookup);
}

const struct test_suite threads_suite = { "threads", FABRIC_DEVICES, add_tests, false };
