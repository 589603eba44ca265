// SPDX-License-Identifier: BSD-2-Clause
/* Another program inherits a connection that is on RDMA, with a question unread. */
#include <spawn.h>

#include "sockets.h"
#include "suites.h"

static char number[16];
static char *arguments[] = { ANSWER, number, NULL };
static char *no_arguments[] = { ANSWER, NULL };
static char *no_variables[] = { NULL };

enum {
	EXEC_CALLS = 9
};

static void call_exec(int which)
{
	switch (which) {
	case 0:
		execv(ANSWER, arguments);
		break;
	case 1:
		/* The new program does not have the library. */
		execve(ANSWER, arguments, no_variables);
		break;
	case 2:
		execvp(ANSWER, arguments);
		break;
	case 3:
		execvpe(ANSWER, arguments, environ);
		break;
	case 4:
		execl(ANSWER, ANSWER, number, NULL);
		break;
	case 5:
		execlp(ANSWER, ANSWER, number, NULL);
		break;
	case 6:
		execle(ANSWER, ANSWER, number, NULL, environ);
		break;
	case 7:
		fexecve(open(ANSWER, O_RDONLY | O_CLOEXEC), arguments, environ);
		break;
	default:
		syscall(SYS_execve, ANSWER, arguments, environ);
	}
	fail_at(HERE, "exec: %m");
}

static int chosen_call;

static void exec_when_asked(int fd, int control)
{
	(void)control;
	snprintf(number, sizeof(number), "%d", fd);
	await_input(fd);
	call_exec(chosen_call);
}

START_TEST(the_process_that_has_it_on_rdma_calls_exec)
{
	struct peer peer;

	chosen_call = _i;
	peer = start_peer(exec_when_asked);
	put_text(peer.fd, "question");
	expect_text(peer.fd, "answer");
	expect_end(peer.fd);
	await_success(peer.pid);
}
END_TEST

static void by_fork(int fd)
{
	(void)fd;
	await_success(start_child(call_exec, 0));
}

static void exec_on_stdio(int fd)
{
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	execv(ANSWER, no_arguments);
	_exit(EXIT_FAILURE);
}

static void as_inetd(int fd)
{
	assert_ok(fcntl(fd, F_SETFD, FD_CLOEXEC));
	await_success(start_child(exec_on_stdio, fd));
}

/* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
static void by_vfork(int fd)
{
	const pid_t child = vfork();

	(void)fd;
	if (!child) {
		execv(ANSWER, arguments);
		_exit(EXIT_FAILURE);
	}
	await_success(child);
}

/* As Python's subprocess does. */
static void by_vfork_on_stdio(int fd)
{
	pid_t child;

	assert_ok(fcntl(fd, F_SETFD, FD_CLOEXEC));
	child = vfork();
	if (!child)
		exec_on_stdio(fd);
	await_success(child);
}
/* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */

static void by_spawn(int fd)
{
	pid_t child;

	(void)fd;
	assert_ok(posix_spawn(&child, ANSWER, NULL, NULL, arguments, environ));
	await_success(child);
}

static void by_spawn_on_stdio(int fd)
{
	posix_spawn_file_actions_t actions;
	pid_t child;

	assert_ok(fcntl(fd, F_SETFD, FD_CLOEXEC));
	assert_ok(posix_spawn_file_actions_init(&actions));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO));
	assert_ok(posix_spawnp(&child, ANSWER, &actions, NULL, no_arguments, environ));
	assert_ok(posix_spawn_file_actions_destroy(&actions));
	await_success(child);
}

static const char *shell_command(int fd)
{
	static char command[sizeof(ANSWER) + 32];

	snprintf(command, sizeof(command), "'%s' %d", ANSWER, fd);
	return command;
}

static void by_system(int fd)
{
	assert_ok(system(shell_command(fd))); /* NOLINT(cert-env33-c) */
}

static void by_popen(int fd)
{
	assert_ok(pclose(popen(shell_command(fd), "r"))); /* NOLINT(cert-env33-c) */
}

static void (*const launchers[])(int fd) = {
	by_fork,  as_inetd,	     by_vfork,	by_vfork_on_stdio,
	by_spawn, by_spawn_on_stdio, by_system, by_popen,
};

START_TEST(a_started_program_answers_and_its_parent_goes_on)
{
	const struct link link = new_link();

	snprintf(number, sizeof(number), "%d", link.server);
	assert_ok(fcntl(link.client, F_SETFD, FD_CLOEXEC));
	put_text(link.client, "question");
	await_input(link.server);
	launchers[_i](link.server);
	expect_text(link.client, "answer");
	assert_talk(link.client, link.server);
}
END_TEST

START_TEST(a_connection_that_is_not_inherited_stays_on_rdma)
{
	const struct link link = new_link();
	const int64_t before = tcp_bytes(link.server);
	int ends[2];

	assert_ok(fcntl(link.client, F_SETFD, FD_CLOEXEC));
	assert_ok(fcntl(link.server, F_SETFD, FD_CLOEXEC));
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	snprintf(number, sizeof(number), "%d", ends[1]);
	put_text(ends[0], "questionquestion");
	by_fork(ends[1]);
	by_spawn(ends[1]);
	assert_talk(link.client, link.server);
	assert_no_tcp_since(link.server, before);
}
END_TEST

static void send_and_exec(int fd, int control)
{
	assert_ok(fcntl(fd, F_SETFD, FD_CLOEXEC));
	put_pattern(fd, 0, 30000);
	snprintf(number, sizeof(number), "%d", control);
	call_exec(0);
}

START_TEST(exec_closes_a_connection_without_losing_what_was_sent)
{
	const struct peer peer = start_peer(send_and_exec);

	put_text(peer.control, "question");
	await_success(peer.pid);
	expect_pattern(peer.fd, 0, 30000);
	expect_end(peer.fd);
}
END_TEST

START_TEST(a_failed_exec_leaves_the_connection_usable)
{
	const struct link link = new_link();

	put_text(link.client, "unread");
	assert_fails(execv("/nonexistent", no_arguments), ENOENT);
	expect_text(link.server, "unread");
	assert_talk(link.client, link.server);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_loop_test(tests, the_process_that_has_it_on_rdma_calls_exec, 0, EXEC_CALLS);
	tcase_add_loop_test(tests, a_started_program_answers_and_its_parent_goes_on, 0,
			    ARRAY_SIZE(launchers));
	tcase_add_test(tests, a_connection_that_is_not_inherited_stays_on_rdma);
	tcase_add_test(tests, exec_closes_a_connection_without_losing_what_was_sent);
	tcase_add_test(tests, a_failed_exec_leaves_the_connection_usable);
}

const struct test_suite exec_suite = { "exec", FABRIC_DEVICES, add_tests, true };
