// SPDX-License-Identifier: BSD-2-Clause
/* Programs that make some of their system calls without the wrappers. */
#include <ctype.h>
#include <dlfcn.h>

#include "sockets.h"
#include "suites.h"

enum {
	MOST_OF_A_RING = 100000
};

static void *unwrapped(const char *name)
{
	void *function = dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), name);

	require(function, "libc has no %s", name);
	return function;
}

/* As either end, reading or writing, and with a threshold of 0 or the default. */
START_TEST(a_program_that_goes_round_the_wrappers_stays_on_tcp)
{
	ssize_t (*const raw_write)(int, const void *, size_t) = unwrapped("write");
	ssize_t (*const raw_read)(int, void *, size_t) = unwrapped("read");
	struct link link;
	char byte;
	int peer;
	int fd;

	if (_i / 4)
		unsetenv("RDMACM_PRELOAD_AFTER_BYTES");
	link = link_at(first_address());
	fd = _i % 2 ? link.client : link.server;
	peer = _i % 2 ? link.server : link.client;
	for (int round = 0; round < 2; round++) {
		if (_i / 2 % 2) {
			ck_assert_int_eq(raw_write(fd, "x", 1), 1);
			expect_text(peer, "x");
		} else {
			put_text(peer, "x");
			ck_assert_int_eq(raw_read(fd, &byte, 1), 1);
			ck_assert_int_eq(byte, 'x');
		}
		assert_talk_by_tcp(fd, peer);
	}
}
END_TEST

/* A pause makes the close abortive. */
static bool is_paused(int fd)
{
	struct linger linger = { 0 };

	assert_ok((int)syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_LINGER, &linger,
			       &(socklen_t){ sizeof(linger) }));
	return linger.l_onoff || checks_expectations();
}

static void send_a_by_rdma_and_b_by_tcp(int sender)
{
	ssize_t (*const raw_write)(int, const void *, size_t) = unwrapped("write");

	put_text(sender, "A");
	ck_assert_int_eq(raw_write(sender, "B", 1), 1);
}

static void send_a_b_and_c(int fd, int control)
{
	send_a_by_rdma_and_b_by_tcp(fd);
	put_text(control, ".");
	put_text(fd, "C");
}

START_TEST(a_later_send_round_the_wrappers_keeps_its_place)
{
	const struct peer peer = start_peer(send_a_b_and_c);

	expect_text(peer.control, ".");
	/* Time for "C" to overtake, if the library would let it. */
	let_other_threads_run(50);
	expect_text(peer.fd, "ABC");
	expect_end(peer.fd);
	await_success(peer.pid);
}
END_TEST

START_TEST(a_send_round_the_wrappers_arrives_with_no_further_call)
{
	const struct link link = new_link();

	send_a_by_rdma_and_b_by_tcp(_i ? link.client : link.server);
	expect_text(_i ? link.server : link.client, "AB");
	assert_talk_by_tcp(link.client, link.server);
}
END_TEST

/* "A" could be sent again only behind "B". */
START_TEST(a_return_that_would_reorder_the_bytes_is_a_reset)
{
	const struct link link = new_link();

	send_a_by_rdma_and_b_by_tcp(link.client);
	assert_ok(dup2(link.server, STDIN_FILENO));
	expect_reset(STDIN_FILENO);
}
END_TEST

static void send_most_of_a_ring_and_more(int fd, int control)
{
	ssize_t (*const raw_write)(int, const void *, size_t) = unwrapped("write");

	put_pattern(fd, 0, MOST_OF_A_RING);
	ck_assert_int_eq(raw_write(fd, "B", 1), 1);
	put_text(control, ".");
	put_text(fd, "C");
}

/* A ring that stays half full for 0.5 s is normally returned, which would need a reset here. */
START_TEST(a_reader_that_pauses_loses_nothing)
{
	const struct peer peer = start_peer(send_most_of_a_ring_and_more);

	expect_text(peer.control, ".");
	usleep(1200 * 1000);
	expect_pattern(peer.fd, 0, MOST_OF_A_RING);
	expect_text(peer.fd, "BC");
}
END_TEST

/* The client has not read, so the server's pause lasts, and holds "B" back while "C" goes by TCP.
 */
START_TEST(a_send_round_the_wrappers_during_the_move_overtakes_nothing)
{
	ssize_t (*const raw_write)(int, const void *, size_t) = unwrapped("write");
	char text[4] = "";
	struct link link;
	ssize_t got;

	setenv("RDMACM_PRELOAD_AFTER_BYTES", "1", 1);
	link = link_at(first_address());
	put_text(link.server, "A");
	put_text(link.client, "?");
	for (int waited_ms = 0; !is_paused(link.server); waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "the server does not pause");
		usleep(1000);
	}
	put_text(link.server, "B");
	let_other_threads_run(100);
	ck_assert_int_eq(raw_write(link.server, "C", 1), 1);
	do
		got = read(link.client, text + strlen(text), 3 - strlen(text));
	while (got > 0 && strlen(text) < 3);
	require(!strncmp(text, "ABC", strlen(text)) && (got > 0 || errno == ECONNRESET),
		"got \"%s\": %m", text);
}
END_TEST

static int read_answer(void *argument)
{
	ssize_t (*const raw_read)(int, void *, size_t) = unwrapped("read");
	char text[64] = "";

	ck_assert_int_eq(raw_read(*(int *)argument, text, sizeof(text)), strlen("answer"));
	ck_assert_str_eq(text, "answer");
	return 0;
}

static int await_and_read_answer(void *argument)
{
	int (*const raw_ppoll)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *) =
		unwrapped("ppoll");

	ck_assert_int_eq(raw_ppoll(&(struct pollfd){ *(int *)argument, POLLIN, 0 }, 1, NULL, NULL),
			 1);
	return read_answer(argument);
}

/* Until the answer comes, the byte counts agree and say nothing of the reader. */
START_TEST(a_reader_round_the_wrappers_gets_no_token)
{
	struct link link = link_at(first_address());
	int *const fd = _i % 2 ? &link.client : &link.server;
	const int peer = _i % 2 ? link.server : link.client;
	const bool polls = _i / 2;
	struct background reader;

	background_start(&reader, polls ? await_and_read_answer : read_answer, fd);
	background_await_sleep(&reader, polls ? SYS_ppoll : SYS_read);
	assert_fails((int)recv(peer, &(char){ 0 }, 1, MSG_DONTWAIT), EAGAIN);
	put_text(*fd, "question");
	expect_text(peer, "question");
	assert_traced("fd %d uses %s", *fd, polls ? "RDMA" : "TCP: the program uses it without");
	put_text(peer, "answer");
	assert_ok(background_finish(&reader));
}
END_TEST

static void read_answer_in_child(int fd)
{
	read_answer(&fd);
}

static void await_read(pid_t child)
{
	char path[64], call[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", child);
	for (int waited_ms = 0; !isdigit(call[0]) || strtol(call, NULL, 10) != SYS_read;
	     waited_ms++) {
		const int fd = open(path, O_RDONLY);

		require(waited_ms < WAIT_LIMIT_MS, "the child does not read");
		ck_assert_int_gt(read(fd, call, sizeof(call) - 1), 0);
		assert_ok(close(fd));
		usleep(1000);
	}
}

/* The library does not look for this reader in /proc. SO_RCVLOWAT keeps it asleep. */
START_TEST(a_childs_reader_round_the_wrappers_gets_no_token)
{
	const struct link link = link_at(first_address());
	const int fd = _i ? link.client : link.server;
	const int peer = _i ? link.server : link.client;
	const pid_t child = start_child(read_answer_in_child, fd);

	await_read(child);
	assert_fails((int)recv(peer, &(char){ 0 }, 1, MSG_DONTWAIT), EAGAIN);
	put_text(fd, "question");
	expect_text(peer, "question");
	assert_traced("fd %d uses RDMA", fd);
	put_text(peer, "answer");
	await_success(child);
}
END_TEST

/* The threshold is 0, so the connection does not return for being idle. */
START_TEST(a_later_receive_round_the_wrappers_gets_its_data)
{
	struct link link = new_link();

	put_text(link.client, "x");
	await_input(link.server);
	expect_text(link.server, "x");
	put_text(link.client, "answer");
	read_answer(&link.server);
}
END_TEST

/* The byte counts agree, so the connection moves, and has to come back. */
START_TEST(a_wait_round_the_wrappers_hears_of_every_request)
{
	int (*const raw_poll)(struct pollfd *, nfds_t, int) = unwrapped("poll");
	const struct link link = link_at(first_address());

	for (int round = 0; round < 200; round++) {
		put_text(link.client, "?");
		ck_assert_int_eq(
			raw_poll(&(struct pollfd){ link.server, POLLIN, 0 }, 1, WAIT_LIMIT_MS), 1);
		ck_assert_int_eq(read(link.server, &(char){ 0 }, 1), 1);
		put_text(link.server, "!");
		expect_text(link.client, "!");
		usleep(1000);
	}
	assert_traced("fd %d uses RDMA", link.server);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_loop_test(tests, a_program_that_goes_round_the_wrappers_stays_on_tcp, 0, 8);
	tcase_add_test(tests, a_later_send_round_the_wrappers_keeps_its_place);
	tcase_add_loop_test(tests, a_send_round_the_wrappers_arrives_with_no_further_call, 0, 2);
	tcase_add_test(tests, a_reader_that_pauses_loses_nothing);
	tcase_add_test(tests, a_send_round_the_wrappers_during_the_move_overtakes_nothing);
	if (!checks_expectations())
		tcase_add_test(tests, a_return_that_would_reorder_the_bytes_is_a_reset);
	tcase_add_loop_test(tests, a_reader_round_the_wrappers_gets_no_token, 0, 4);
	tcase_add_loop_test(tests, a_childs_reader_round_the_wrappers_gets_no_token, 0, 2);
	tcase_add_test(tests, a_later_receive_round_the_wrappers_gets_its_data);
	tcase_add_test(tests, a_wait_round_the_wrappers_hears_of_every_request);
}

const struct test_suite bypass_suite = { "bypass", FABRIC_DEVICES, add_tests, true };
