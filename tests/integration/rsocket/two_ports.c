// SPDX-License-Identifier: BSD-2-Clause
/* Streams between two ports, whose link can lose a send and still carry the kernel's disconnect. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum {
	LONG_SEND = 100000,
	THREADS = 3,
	SENDS_PER_THREAD = 8,
};

static pid_t peer;
static int variant;

/* The peer is on the first device, whose sends swallow_sends() can lose. */
static int connect_across_link(void (*serve)(int fd))
{
	const union address address = start_server(port_address(FIRST_DEVICE), serve, &peer);
	const int fd = open_on_port(OTHER_DEVICE);

	assert_ok(rconnect(fd, &address.sa, address_size(&address.sa)));
	return fd;
}

static void expect_end_of_file(int fd)
{
	const ssize_t got = rrecv(fd, &(char){ 0 }, 1, 0);

	require(!got, "rrecv gave %zd: %m", got);
	assert_ok(rclose(fd));
}

static void send_and_die(int fd)
{
	send_pattern(fd, 0, 10, 10);
	send_pattern(fd, 10, LONG_SEND, LONG_SEND);
	if (variant == 1)
		raise(SIGKILL);
	if (variant == 2)
		exit(EXIT_SUCCESS);
}

START_TEST(an_orderly_death_gives_an_end_of_file)
{
	int fd, status;

	variant = _i;
	fd = connect_across_link(send_and_die);
	expect_pattern(fd, 0, 10 + LONG_SEND);
	expect_end_of_file(fd);
	ck_assert_int_eq(waitpid(peer, &status, 0), peer);
	ck_assert_int_eq(status, variant == 1 ? SIGKILL : 0);
}
END_TEST

static void send_on_stalled_link(int fd)
{
	const struct timeval soon = { .tv_usec = 300 * 1000 };

	send_pattern(fd, 0, 10, 10);
	swallow_sends();
	if (variant == 1)
		assert_ok(rsetsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &soon, sizeof(soon)));
	if (variant == 2) {
		assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal },
				    NULL));
		assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){ soon, soon }, NULL));
	}
	assert_fails(rsend(fd, "lost", 4, variant ? 0 : MSG_DONTWAIT),
		     variant == 2 ? EINTR : EAGAIN);
	ck_assert_int_eq(rpoll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0), 0);
}

/* The peer could not know of such bytes, and would read an end of file in their place. */
START_TEST(a_stalled_link_accepts_no_bytes)
{
	int fd;

	variant = _i;
	fd = connect_across_link(send_on_stalled_link);
	expect_pattern(fd, 0, 10);
	await_clean_exit(peer);
	expect_end_of_file(fd);
}
END_TEST

static const struct verb_counts *counts;
static long sends_before;

static void stall_after_first_request(void)
{
	if (counts->sends > sends_before)
		swallow_sends();
}

static void lose_accepted_bytes(int fd)
{
	send_pattern(fd, 0, 10, 10);
	counts = count_verbs();
	sends_before = counts->sends;
	run_at_each_poll(stall_after_first_request);
	send_pattern(fd, 10, 10, 10);
}

START_TEST(bytes_that_are_accepted_and_then_lost_give_a_reset)
{
	const int fd = connect_across_link(lose_accepted_bytes);

	expect_pattern(fd, 0, 10);
	await_clean_exit(peer);
	assert_fails(rrecv(fd, &(char){ 0 }, 1, 0), ECONNRESET);
	assert_ok(rclose(fd));
}
END_TEST

static int send_slowly(void *fd)
{
	for (unsigned int i = 0; i < SENDS_PER_THREAD; i++) {
		send_pattern(*(int *)fd, 0, 1000, 1000);
		usleep(i % 2 * 50 * 1000);
	}
	return 0;
}

/* Each send ends by taking back the warning that the other threads are waiting for. */
START_TEST(threads_share_a_stream_outside_a_burst)
{
	struct ends ends = open_across_link();
	struct background jobs[THREADS];

	for (int i = 0; i < THREADS; i++)
		background_start(&jobs[i], send_slowly, &ends.client);
	for (int i = 0; i < THREADS * SENDS_PER_THREAD; i++)
		expect_pattern(ends.server, 0, 1000);
	for (int i = 0; i < THREADS; i++)
		assert_ok(background_finish(&jobs[i]));
	close_ends(ends);
}
END_TEST

static int send_one_byte(void *fd)
{
	return (int)rsend(*(int *)fd, "x", 1, 0);
}

START_TEST(a_close_ends_a_send_on_a_stalled_link)
{
	struct ends ends = open_across_link();
	struct background job;

	assert_ok(rsetsockopt(ends.client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			      sizeof(struct linger)));
	swallow_sends();
	background_start(&job, send_one_byte, &ends.client);
	usleep(_i * 100 * 1000);
	assert_ok(rclose(ends.client));
	assert_fails(background_finish(&job), EBADF);
	assert_ok(rclose(ends.server));
}
END_TEST

/* The program comes back long after a burst would have ended, and must not be refused again. */
START_TEST(a_refused_send_succeeds_once_the_link_has_answered)
{
	const struct ends ends = open_across_link();
	struct epoll_event event = { .events = EPOLLOUT | EPOLLET };
	const int set = repoll_create(0);
	uint8_t bytes[10];

	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.client, &event));
	ck_assert_int_eq(repoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	fill_pattern(bytes, sizeof(bytes), 0);
	fabric_command(on_simulator() ? "control link latency 200ms" : "port-down 3");
	assert_fails(rsend(ends.client, bytes, sizeof(bytes), MSG_DONTWAIT), EAGAIN);
	if (!on_simulator())
		fabric_command("port-up 3");
	ck_assert_int_eq(repoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	usleep(100 * 1000);
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(rsend(ends.client, bytes + 5 * i, 5, MSG_DONTWAIT), 5);
	expect_pattern(ends.server, 0, sizeof(bytes));
	if (on_simulator())
		fabric_command("control link reset");
	assert_ok(rclose(set));
	close_ends(ends);
}
END_TEST

static void die_after_refusal(int fd)
{
	uint8_t bytes[10];
	int64_t start;

	fill_pattern(bytes, sizeof(bytes), 0);
	fabric_command("control link latency 100ms");
	assert_fails(rsend(fd, bytes, sizeof(bytes), MSG_DONTWAIT), EAGAIN);
	fabric_command("control link reset");
	await_events(fd, POLLOUT);
	start = now_ms();
	if (variant)
		ck_assert_int_eq(rsend(fd, bytes, sizeof(bytes), MSG_DONTWAIT), sizeof(bytes));
	/* An unused warning must expire first, and so must the burst that a late confirmation
	 * starts. */
	if (!variant || now_ms() - start >= 9)
		sleep(4);
}

START_TEST(a_refused_send_does_not_spoil_a_later_end_of_file)
{
	int fd;

	variant = _i;
	fd = connect_across_link(die_after_refusal);
	expect_pattern(fd, 0, variant ? 10 : 0);
	await_clean_exit(peer);
	expect_end_of_file(fd);
}
END_TEST

static void wire_ports(void)
{
	if (!on_simulator() && !fabric_has(FABRIC_INFINIBAND))
		connect_peer();
}

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, wire_ports, NULL);
	tcase_add_loop_test(tests, an_orderly_death_gives_an_end_of_file, 0, 3);
	tcase_add_loop_test(tests, a_stalled_link_accepts_no_bytes, 0, 3);
	tcase_add_test(tests, bytes_that_are_accepted_and_then_lost_give_a_reset);
	tcase_add_test(tests, threads_share_a_stream_outside_a_burst);
	tcase_add_loop_test(tests, a_close_ends_a_send_on_a_stalled_link, 0, 2);
	/* The guest's Ethernet wire does not outlast a port that goes down. */
	if (on_simulator() || fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests, a_refused_send_succeeds_once_the_link_has_answered);
	if (on_simulator())
		tcase_add_loop_test(tests, a_refused_send_does_not_spoil_a_later_end_of_file, 0, 2);
}

const struct test_suite two_ports_suite = { "two_ports", FABRIC_DEVICES, add_tests, true };
