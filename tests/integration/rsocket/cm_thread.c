// SPDX-License-Identifier: BSD-2-Clause
/* The background threads: no socket holds them up for the others, and they end with the program. */
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "injection.h"
#include "kernel_objects.h"

enum {
	STUCK = 20
};

static int open_tcp_listener(union address *address)
{
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address->sin);

	assert_ok(bind(fd, &address->sa, size));
	assert_ok(listen(fd, 8));
	assert_ok(getsockname(fd, &address->sa, &size));
	return fd;
}

static int start_connecting(union address address)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	assert_fails(rconnect(fd, &address.sa, sizeof(address.sin)), EINPROGRESS);
	return fd;
}

/* Takes the whole request, so that the connection becomes readable only when the client ends it. */
static int take_without_answer(int tcp_listener)
{
	const int fd = accept(tcp_listener, NULL, NULL);
	uint8_t header[20]; /* MPA's, which ends with the length of the rest */
	uint8_t rest[UINT8_MAX];

	ck_assert_int_eq(recv(fd, header, sizeof(header), MSG_WAITALL), sizeof(header));
	ck_assert_int_eq(recv(fd, rest, header[19], MSG_WAITALL), header[19]);
	return fd;
}

/* The kernel ends an unanswered request after 10 s. A call that waited for that would show. */
START_TEST(nothing_waits_for_a_silent_iwarp_peer)
{
	const int descriptors = count_all_descriptors();
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int limited = open_socket(AF_INET, SOCK_STREAM);
	union address silent = fabric_address(FIRST_DEVICE, AF_INET);
	const int tcp_listener = open_tcp_listener(&silent);
	const int closed = start_connecting(silent);
	const int peer = take_without_answer(tcp_listener);

	assert_ok(rclose(closed));
	set_number(limited, IPPROTO_TCP, TCP_USER_TIMEOUT, 300);
	assert_fails(rconnect(limited, &silent.sa, sizeof(silent.sin)), ETIMEDOUT);
	set_number(limited, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
	close_ends(connect_ends(limited, listener));
	ck_assert(!is_readable(peer, 0));

	assert_ok(close(peer));
	assert_ok(close(tcp_listener));
	assert_ok(rclose(listener));
	await_single_thread();
	ck_assert_int_eq(count_descriptors(""), descriptors);
	ck_assert_int_eq(count_kernel_ids(), 0);
}
END_TEST

START_TEST(a_removed_device_ends_an_unanswered_iwarp_request)
{
	union address silent = fabric_address(OTHER_DEVICE, AF_INET);
	const int tcp_listener = open_tcp_listener(&silent);
	const int fd = start_connecting(silent);
	const int peer = take_without_answer(tcp_listener);
	const pid_t removal = fabric_command_start("remove-device");

	await_events(fd, POLLOUT);
	ck_assert_int_eq(get_number(fd, SOL_SOCKET, SO_ERROR), ENODEV);
	assert_ok(rclose(fd));
	assert_ok(close(peer));
	assert_ok(close(tcp_listener));
	await_single_thread();
	rdma_free_devices(rdma_get_devices(NULL));
	await_clean_exit(removal);
	fabric_command("add-device");
}
END_TEST

static atomic_int connects;
static int gate[2];

/* As Soft-iWARP does when TCP gets no answer. */
static void block_first_connects(struct command *command)
{
	if (++connects > STUCK)
		return;
	is_readable(gate[0], WAIT_LIMIT_MS);
	command->result = -ETIMEDOUT;
}

START_TEST(iwarp_connects_that_are_stuck_do_not_hold_up_another)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	int stuck[STUCK];

	assert_ok(pipe(gate));
	inject_before(UCMA_CMD_CONNECT, block_first_connects);
	for (int i = 0; i < STUCK; i++)
		stuck[i] = start_connecting(local_address(listener));
	while (connects < STUCK)
		usleep(1000);
	assert_ok(rclose(stuck[0]));
	close_ends(connect_ends(open_socket(AF_INET, SOCK_STREAM), listener));
	assert_ok(close(gate[1]));
	for (int i = 1; i < STUCK; i++) {
		await_events(stuck[i], POLLOUT);
		ck_assert_int_eq(get_number(stuck[i], SOL_SOCKET, SO_ERROR), ETIMEDOUT);
		assert_ok(rclose(stuck[i]));
	}
	assert_ok(rclose(listener));
	await_single_thread();
	ck_assert_int_eq(count_kernel_ids(), 0);
}
END_TEST

START_TEST(the_channel_is_read_again_after_a_failure)
{
	inject_failure(UCMA_CMD_GET_EVENT, 1, ENOMEM);
	close_ends(open_ends());
	ck_assert(!failure_is_pending());
}
END_TEST

static int lasting_listener;
static struct ends lasting;
static int report[2];

static void connect_and_report(void)
{
	close_ends(connect_ends(open_socket(AF_INET, SOCK_STREAM), lasting_listener));
	assert_ok(write(report[1], "", 1) - 1);
}

static void connect_close_and_report(void)
{
	connect_and_report();
	assert_ends_work(lasting);
	close_ends(lasting);
	assert_ok(rclose(lasting_listener));
	assert_ok(write(report[1], "", 1) - 1);
}

static void report_and_pause(void)
{
	assert_ok(write(report[1], "", 1) - 1);
	pause();
}

static void *outlive_main_thread(void *unused)
{
	/* The library looks for the program's threads several times meanwhile. */
	usleep(300000);
	connect_and_report();
	return unused;
}

static pid_t listen_and_end_main_thread(void (*at_exit)(void), void *(*other_thread)(void *))
{
	pthread_t thread;
	pid_t child;

	assert_ok(pipe(report));
	child = fork();
	if (child) {
		assert_ok(close(report[1]));
		return child;
	}
	signal(SIGTERM, SIG_DFL);
	lasting_listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	lasting = connect_ends(open_socket(AF_INET, SOCK_STREAM), lasting_listener);
	if (at_exit)
		assert_ok(atexit(at_exit));
	if (other_thread)
		assert_ok(pthread_create(&thread, NULL, other_thread, NULL));
	pthread_exit(NULL);
}

static void expect_report(void)
{
	ck_assert_int_eq(read(report[0], &(char){ 0 }, 1), 1);
}

START_TEST(a_process_ends_with_its_last_thread_and_no_earlier)
{
	const pid_t child = listen_and_end_main_thread(NULL, outlive_main_thread);

	expect_report();
	await_clean_exit(child);
}
END_TEST

START_TEST(exit_handlers_can_use_rsockets_after_the_last_thread)
{
	const pid_t child = listen_and_end_main_thread(connect_close_and_report, NULL);

	expect_report();
	expect_report();
	await_clean_exit(child);
}
END_TEST

START_TEST(a_signal_ends_the_exit_that_follows_the_last_thread)
{
	const pid_t child = listen_and_end_main_thread(report_and_pause, NULL);
	int status;

	expect_report();
	assert_ok(kill(child, SIGTERM));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_channel_is_read_again_after_a_failure);
	if (fabric_has(FABRIC_IWARP)) {
		tcase_add_test(tests, nothing_waits_for_a_silent_iwarp_peer);
		tcase_add_test(tests, a_removed_device_ends_an_unanswered_iwarp_request);
		tcase_add_test(tests, iwarp_connects_that_are_stuck_do_not_hold_up_another);
	}
	/* LeakSanitizer needs the main thread. */
	if (is_instrumented())
		return;
	tcase_add_test(tests, a_process_ends_with_its_last_thread_and_no_earlier);
	tcase_add_test(tests, exit_handlers_can_use_rsockets_after_the_last_thread);
	tcase_add_test(tests, a_signal_ends_the_exit_that_follows_the_last_thread);
}

const struct test_suite cm_thread_suite = { "cm_thread", FABRIC_DEVICES, add_tests, true };
