// SPDX-License-Identifier: BSD-2-Clause
/* A peer in another process, which dies or exits without closing. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "scenario.h"

enum {
	LAST_WORDS = 20000
};

struct peer {
	pid_t process;
	int fd;
};

static _Noreturn void be_peer(int pipe_fd, void (*act)(int fd))
{
	const int fd = narrow_socket();
	union address address;
	char byte;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) ||
	    read(pipe_fd, &address, sizeof(address)) != sizeof(address) ||
	    connect_to(fd, address) || net->recv(fd, &byte, 1, 0) != 1 ||
	    net->send(fd, &byte, 1, 0) != 1)
		_exit(EXIT_FAILURE);
	act(fd);
	exit(EXIT_SUCCESS);
}

/* Forks first, so that the child has no copy of this end. */
static struct peer start_peer(void (*act)(int fd))
{
	const struct ends pipe = open_pipe();
	struct peer peer = { fork(), -1 };
	union address address;
	int listener;

	if (!peer.process)
		be_peer(pipe.server, act);
	require(peer.process > 0, "cannot fork");
	listener = narrow_listener();
	address = local_address(listener);
	see_true(write(pipe.client, &address, sizeof(address)) == sizeof(address));
	peer.fd = accept_from(listener);
	say(peer.fd, "?");
	see_recv(peer.fd, 1, 0);
	return peer;
}

static void reap(struct peer peer, int wanted_status)
{
	int status = -1;

	see_true(waitpid(peer.process, &status, 0) == peer.process);
	see_true(status == wanted_status);
}

static void kill_peer(struct peer peer)
{
	assert_ok(kill(peer.process, SIGKILL));
	reap(peer, SIGKILL);
}

static void idle(int fd)
{
	(void)fd;
	pause();
}

SCENARIO(killed_peer_wakes_readers)
{
	struct peer peer = start_peer(idle);
	int set = set_with(peer.fd, EPOLLIN | EPOLLRDHUP);
	struct background jobs[3];

	start_blocked(&jobs[0], call_recv, &peer.fd);
	start_blocked(&jobs[1], call_poll, &peer.fd);
	start_blocked(&jobs[2], call_epoll, &set);
	kill_peer(peer);
	see(background_finish(&jobs[0]));
	see_events(background_finish(&jobs[1]));
	see_events(background_finish(&jobs[2]));
	see_state(peer.fd);
	see(net->send(peer.fd, "x", 1, 0));
	await_events(peer.fd, POLLHUP);
	see(net->send(peer.fd, "x", 1, 0));
}

SCENARIO(killed_peer_wakes_a_lone_waiter)
{
	struct peer peer = start_peer(idle);
	struct background job;

	start_blocked(&job, variant ? call_poll : call_recv, &peer.fd);
	kill_peer(peer);
	see(background_finish(&job));
}

static void acknowledge_unread(int fd)
{
	await_events(fd, POLLIN);
	say(fd, "!");
	pause();
}

SCENARIO(killed_peer_wakes_a_sender)
{
	struct peer peer = start_peer(acknowledge_unread);
	struct background job;
	int sent;

	start_blocked(&job, call_flood, &peer.fd);
	see_recv(peer.fd, 1, 0);
	kill_peer(peer);
	sent = background_finish(&job);
	see_true(sent > 0 && sent < FLOOD_SIZE);
	see(net->send(peer.fd, "x", 1, 0));
	see(net->send(peer.fd, "x", 1, 0));
	see_state(peer.fd);
}

SCENARIO(killed_peer_with_a_little_unread)
{
	const struct peer peer = start_peer(acknowledge_unread);

	say(peer.fd, "unread");
	see_recv(peer.fd, 1, 0);
	kill_peer(peer);

	see_recv(peer.fd, 1, 0);
}

static void say_last_words(int fd)
{
	if (net->send(fd, pattern(), LAST_WORDS, 0) != LAST_WORDS)
		_exit(EXIT_FAILURE);
}

SCENARIO(exit_without_close_delivers)
{
	const struct peer peer = start_peer(say_last_words);

	reap(peer, 0);
	receive_pattern(peer.fd, LAST_WORDS);
	see_recv(peer.fd, 8, 0);
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, killed_peer_wakes_readers);
	tcase_add_loop_test(tests, killed_peer_wakes_a_lone_waiter, 0, 2);
	tcase_add_test(tests, killed_peer_wakes_a_sender);
	tcase_add_test(tests, killed_peer_with_a_little_unread);
	tcase_add_test(tests, exit_without_close_delivers);
}

const struct test_suite peers_suite = { .name = "peers",
					.needs = FABRIC_DEVICES,
					.add_tests = add_tests };
