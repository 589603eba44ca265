// SPDX-License-Identifier: BSD-2-Clause
/* What is not carried stays the kernel's. */
#include <spawn.h>

#include "sockets.h"
#include "suites.h"

START_TEST(any_call_may_be_the_first)
{
	char *arguments[] = { FIRST_CALLS, NULL };
	pid_t child;

	assert_ok(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ));
	await_success(child);
}
END_TEST

static int count_members(int set)
{
	char path[64];
	char text[1024];
	int count = 0;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", set);
	ck_assert(read_text_file(path, text, sizeof(text)));
	for (const char *line = text; (line = strstr(line, "tfd:")); line++)
		count++;
	return count;
}

/* The second time, the process has a connection on RDMA too, and another set that holds one. */
START_TEST(other_descriptors_cost_no_descriptor_or_thread)
{
	struct epoll_event event;
	int descriptors;
	int threads;
	int ends[2];
	int set;

	unsetenv("RDMACM_LOG");
	if (_i)
		new_set_with(new_link().server, EPOLLIN);
	descriptors = count_descriptors("");
	threads = count_threads();
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	new_socket(AF_UNIX, SOCK_STREAM);
	new_socket(AF_INET, SOCK_DGRAM);
	new_socket(AF_INET, SOCK_STREAM);
	set = new_set_with(ends[0], EPOLLIN);
	assert_talk(ends[0], ends[1]);
	put_text(ends[1], "x");
	for (int i = 0; i < WAITERS; i++)
		ck_assert_int_eq(waiters[i](ends[0], POLLIN, 0, NULL), 1);
	ck_assert_int_eq(count_members(set), 1);
	/* A move's set-up may still be letting go of its own. */
	ck_assert_int_le(count_descriptors(""), descriptors + 6);
	ck_assert_int_le(count_threads(), threads);
	ck_assert_int_eq(syscall(SYS_epoll_pwait, set, &event, 1, 0, NULL, 0), 1);
	ck_assert_int_eq(event.data.u32, ends[0]);
}
END_TEST

START_TEST(errors_and_errno_are_the_kernels)
{
	const struct link link = new_link();
	const int file = open("/dev/zero", O_RDONLY);
	char byte;

	assert_fails((int)recv(file, &byte, 1, 0), ENOTSOCK);
	assert_fails((int)write(file, "x", 1), EBADF);
	assert_fails(close(-1), EBADF);
	assert_fails(dup(900), EBADF);
	assert_fails(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
	errno = EDOM;
	require(read(file, &byte, 1) == 1 && errno == EDOM, "errno is %d", errno);

	assert_ok(close(link.client));
	ck_assert_int_eq(fcntl(file, F_DUPFD, link.client), link.client);
	ck_assert_int_eq(read(link.client, &byte, 1), 1);
}
END_TEST

START_TEST(a_number_closed_by_syscall_is_ordinary_again)
{
	const struct link link = new_link();
	const int file = open("/dev/null", O_WRONLY);

	assert_ok((int)syscall(SYS_close, link.client));
	ck_assert_int_eq(syscall(SYS_dup3, file, link.client, 0), link.client);
	put_text(link.client, "for the file");
	expect_end(link.server);
}
END_TEST

START_TEST(half_of_the_hidden_members_key_is_the_programs_data)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN);
	struct epoll_event event;
	int ends[2];

	put_text(link.client, "x");
	ck_assert_int_eq(syscall(SYS_epoll_pwait, set, &event, 1, WAIT_LIMIT_MS, NULL, 0), 1);
	watch(set, EPOLL_CTL_DEL, link.server, 0);
	assert_ok(pipe(ends));
	event.events = EPOLLOUT;
	event.data.fd = ends[1];
	assert_ok(epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &event));
	ck_assert_int_eq(epoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	ck_assert_int_eq(event.data.fd, ends[1]);
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_loop_test(tests, other_descriptors_cost_no_descriptor_or_thread, 0, 2);
	tcase_add_test(tests, errors_and_errno_are_the_kernels);
	tcase_add_test(tests, a_number_closed_by_syscall_is_ordinary_again);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, half_of_the_hidden_members_key_is_the_programs_data);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, any_call_may_be_the_first);
}

const struct test_suite direct_ordinary_suite = { "direct_ordinary", FABRIC_DEVICES,
						  add_direct_tests, true };
const struct test_suite ordinary_suite = { "ordinary", FABRIC_DEVICES, add_moved_tests, true };
