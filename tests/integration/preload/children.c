// SPDX-License-Identifier: BSD-2-Clause
#include <sys/wait.h>

#include "sockets.h"

static pid_t fork_or_fail(void)
{
	const pid_t child = fork();

	require(child >= 0, "fork: %s", strerror(errno));
	return child;
}

pid_t start_child(void (*run)(int fd), int fd)
{
	const pid_t child = fork_or_fail();

	if (child)
		return child;
	run(fd);
	exit(EXIT_SUCCESS);
}

void await_success(pid_t child)
{
	int status;

	require(waitpid(child, &status, 0) == child, "waitpid: %s", strerror(errno));
	require(!status, "the child ended with status %#x", status);
}

void signal_child(pid_t child, int number)
{
	int status;

	assert_ok(kill(child, number));
	require(waitpid(child, &status, WUNTRACED) == child, "waitpid: %s", strerror(errno));
	require(!WIFEXITED(status), "the child had exited with %d", WEXITSTATUS(status));
}

static _Noreturn void be_peer(void (*run)(int fd, int control), int control)
{
	union address address;
	char byte;
	int fd;

	require(read(control, &address, sizeof(address)) == sizeof(address), "no address");
	fd = new_client(address);
	while (read(fd, &byte, 1) == 1 && byte == '?')
		put_text(fd, "?");
	put_text(control, "ready");
	run(fd, control);
	exit(EXIT_SUCCESS);
}

struct peer start_peer(void (*run)(int fd, int control))
{
	union address address;
	struct peer peer;
	int listener;
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	peer.pid = fork_or_fail();
	assert_ok(close(ends[!!peer.pid]));
	peer.control = ends[!peer.pid];
	if (!peer.pid)
		be_peer(run, peer.control);

	listener = new_listener(first_address());
	address = name_of(listener);
	require(write(peer.control, &address, sizeof(address)) == sizeof(address), "no peer");
	peer.fd = accept_next(listener);
	assert_ok(close(listener));
	/* What a test has written must reach the peer before the test kills it. */
	set_option(peer.fd, IPPROTO_TCP, TCP_NODELAY, 1);
	exchange_until_moved(peer.fd);
	put_text(peer.fd, ".");
	expect_text(peer.control, "ready");
	return peer;
}

void wait_for_ever(int fd, int control)
{
	(void)fd;
	expect_end(control);
}
