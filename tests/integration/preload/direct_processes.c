// SPDX-License-Identifier: BSD-2-Clause
/* fork(), vfork() and exec with direct connections, which belong to one process. */
#include <spawn.h>

#include "sockets.h"
#include "suites.h"

static void serve_one(int listener)
{
	const int fd = accept_next(listener);

	expect_text(fd, "question");
	ck_assert(is_direct(fd));
	put_text(fd, "answer");
}

static int claimed[2];

static void claim_and_serve(int listener)
{
	ck_assert(!is_readable(listener, 0));
	put_text(claimed[1], "!");
	serve_one(listener);
}

/* The parent keeps its copy the first time, as a master does, and closes it the second. */
START_TEST(a_child_takes_an_unused_listener_over)
{
	const int listener = new_listener(first_address());
	const union address address = name_of(listener);
	pid_t child;
	int client;

	assert_ok(pipe(claimed));
	child = start_child(claim_and_serve, listener);
	if (_i)
		assert_ok(close(listener));
	expect_text(claimed[0], "!");
	client = new_client(address);
	put_text(client, "question");
	expect_text(client, "answer");
	await_success(child);
	assert_traced("fd %d uses RDMA: this process has taken the listener over", listener);
}
END_TEST

static void find_no_client(int listener)
{
	ck_assert(!is_readable(listener, 0));
}

START_TEST(a_listener_in_use_stays_with_the_parent)
{
	const struct link link = new_link();
	int client;

	await_success(start_child(find_no_client, link.listener));
	assert_traced("only one process can accept by RDMA");
	client = new_client(name_of(link.listener));
	assert_talk_by_rdma(client, accept_next(link.listener));
}
END_TEST

static void fail_to_use(int fd)
{
	struct pollfd request = { fd, POLLIN, 0 };
	char byte;

	assert_fails((int)read(fd, &byte, 1), EACCES);
	assert_fails((int)write(fd, "x", 1), EACCES);
	ck_assert_int_eq(poll(&request, 1, WAIT_LIMIT_MS), 1);
	ck_assert(request.revents & POLLERR);
	assert_ok(close(fd));
	new_link();
}

START_TEST(a_child_is_told_why_it_cannot_use_a_connection)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN);

	await_success(start_child(fail_to_use, link.server));
	assert_traced("fd %d was on RDMA before a fork", link.server);
	assert_talk_by_rdma(link.client, link.server);
	put_text(link.client, "x");
	ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(a_spawned_program_is_told_why_it_cannot_use_a_connection)
{
	char *arguments[] = { "sh", "-c", "! read line 2>/dev/null", NULL };
	const struct link link = new_link();
	posix_spawn_file_actions_t actions;
	pid_t child;

	assert_ok(posix_spawn_file_actions_init(&actions));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, link.server, STDIN_FILENO));
	assert_ok(posix_spawn_file_actions_addclose(&actions, link.client));
	assert_ok(posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ));
	assert_ok(posix_spawn_file_actions_destroy(&actions));
	await_success(child);
	assert_traced("fd 0 was on RDMA, which does not survive exec");
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

/* What Python's subprocess does between vfork() and exec. */
static _Noreturn void rearrange_and_exit(const struct link *link)
{
	dup2(link->server, STDIN_FILENO);
	dup2(STDERR_FILENO, link->server);
	close(link->client);
	_exit(close_range(3, ~0U, 0));
}

static __attribute__((noinline)) pid_t start_by_vfork(const struct link *link)
{
	/* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
	const pid_t child = vfork();

	if (!child)
		rearrange_and_exit(link);
	/* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
	return child;
}

START_TEST(a_child_of_vfork_leaves_the_parent_alone)
{
	const struct link link = new_link();

	await_success(start_by_vfork(&link));
	assert_talk_by_rdma(link.client, link.server);
	assert_fails(
		getsockopt(STDIN_FILENO, SOL_RDMA, RDMA_SQSIZE, &(int){ 0 }, &(socklen_t){ 4 }),
		ENOTSOCK);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_direct_connections(tests);
	tcase_add_loop_test(tests, a_child_takes_an_unused_listener_over, 0, 2);
	tcase_add_test(tests, a_listener_in_use_stays_with_the_parent);
	tcase_add_test(tests, a_child_is_told_why_it_cannot_use_a_connection);
	tcase_add_test(tests, a_spawned_program_is_told_why_it_cannot_use_a_connection);
	tcase_add_test(tests, a_child_of_vfork_leaves_the_parent_alone);
}

const struct test_suite direct_processes_suite = { "direct_processes", FABRIC_DEVICES, add_tests,
						   true };
