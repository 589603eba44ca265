// SPDX-License-Identifier: BSD-2-Clause
/* Signals that arrive during a wait, and SIGPIPE. */
#include <signal.h>

#include "scenario.h"

static atomic_int handled;

static void count_signal(int number)
{
	(void)number;
	handled++;
}

static void handle(int number, int flags)
{
	const struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	handled = 0;
	assert_ok(sigaction(number, &action, NULL));
}

/*
 * Variant 1 has SA_RESTART. True if the call goes on waiting. A single signal could come just as
 * the protocol's own messages have woken the library.
 */
static bool interrupt(struct background *job)
{
	for (int signals = 0; signals < 5 && await_blocked(job); signals++) {
		handle(SIGUSR1, variant ? SA_RESTART : 0);
		assert_ok(pthread_kill(job->thread, SIGUSR1));
		for (int waited_ms = 0; !handled; waited_ms++) {
			require(waited_ms < WAIT_LIMIT_MS, "the signal is not handled");
			usleep(1000);
		}
	}
	return see(await_blocked(job));
}

static void interrupt_reader(int (*call)(void *fd), int fd, struct ends ends)
{
	struct background job;

	start_blocked(&job, call, &fd);
	if (interrupt(&job))
		say(ends.client, "x");
	see(background_finish(&job));
}

SCENARIO(interrupted_receives)
{
	struct ends ends = connect_ends();
	struct background first;

	interrupt_reader(call_recv, ends.server, ends);

	/* With a time-out, no call is restarted. */
	set_timeout(ends.server, SO_RCVTIMEO, WAIT_LIMIT_MS);
	interrupt_reader(call_recv, ends.server, ends);
	start_blocked(&first, call_recv, &ends.server);
	interrupt_reader(call_recv, ends.server, ends);
	say(ends.client, "x");
	see(background_finish(&first));
}

SCENARIO(interrupted_second_reader)
{
	struct ends ends = connect_ends();
	struct background jobs[2];

	start_blocked(&jobs[0], call_recv, &ends.server);
	start_blocked(&jobs[1], call_recv, &ends.server);
	interrupt(&jobs[1]);
	interrupt(&jobs[0]);
	drop(ends.client);
	see(background_finish(&jobs[0]));
	see(background_finish(&jobs[1]));
}

static int call_waitall(void *fd)
{
	char text[8];

	return (int)net->recv(*(int *)fd, text, sizeof(text), MSG_WAITALL);
}

SCENARIO(receive_with_data_is_never_restarted)
{
	struct ends ends = connect_ends();
	struct background job;

	deliver(ends.client, ends.server, "abc");
	start_blocked(&job, call_waitall, &ends.server);
	if (interrupt(&job))
		drop(ends.client);
	see(background_finish(&job));
}

SCENARIO(send_with_progress_is_never_restarted)
{
	struct ends ends = connect_narrow_ends();
	struct background job;
	int sent;

	handle(SIGUSR1, variant ? SA_RESTART : 0);
	start_blocked(&job, call_flood, &ends.client);
	/* The sender may be awake for a moment as the buffers fill, and so miss a signal. */
	for (int waited_ms = 0; !job.returned && waited_ms < WAIT_LIMIT_MS; waited_ms += 5) {
		pthread_kill(job.thread, SIGUSR1);
		usleep(5000);
	}
	sent = background_finish(&job);
	see_true(sent > 0 && sent < FLOOD_SIZE);
	see(net->shutdown(ends.client, SHUT_WR));
	receive_pattern(ends.server, (size_t)sent);
	see_recv(ends.server, 8, 0);
}

SCENARIO(waits_for_several_are_never_restarted)
{
	const struct ends ends = connect_ends();

	interrupt_reader(call_poll, ends.server, ends);
	interrupt_reader(call_select, ends.server, ends);
	interrupt_reader(call_epoll, set_with(ends.server, EPOLLIN), ends);
}

SCENARIO(interrupted_accept)
{
	int listener = listen_on(device_address());
	struct background job;

	start_blocked(&job, call_accept, &listener);
	if (interrupt(&job))
		client_of(local_address(listener));
	see(background_finish(&job));
}

static union address destination;

static int call_connect(void *fd)
{
	return connect_to(*(int *)fd, destination);
}

SCENARIO(interrupted_connect)
{
	const int listener = bound_socket(SOCK_STREAM, device_address());
	int fd = open_socket(AF_INET, SOCK_STREAM);
	struct background job;

	assert_ok(net->listen(listener, 0));
	destination = local_address(listener);
	client_of(destination);
	await_events(listener, POLLIN);
	start_blocked(&job, call_connect, &fd);
	interrupt(&job);
	accept_from(listener);
	see(background_finish(&job));
	await_events(fd, POLLOUT);
	see_error(fd);
	see(call_connect(&fd));
}

SCENARIO(interrupted_datagram_receive)
{
	const struct ends ends = { open_socket(AF_INET, SOCK_DGRAM),
				   bound_socket(SOCK_DGRAM, device_address()) };

	assert_ok(connect_to(ends.client, local_address(ends.server)));
	interrupt_reader(call_recv, ends.server, ends);
}

SCENARIO(broken_pipe)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	handle(SIGPIPE, 0);
	see(net->send(fd, "x", 1, MSG_NOSIGNAL));
	see(handled);
	see(net->send(fd, "x", 1, 0));
	expect_difference(SIGPIPE_RAISED);
	see(handled);
	signal(SIGPIPE, SIG_IGN);
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, interrupted_receives, 0, 2);
	tcase_add_loop_test(tests, interrupted_second_reader, 0, 2);
	tcase_add_loop_test(tests, receive_with_data_is_never_restarted, 0, 2);
	tcase_add_loop_test(tests, send_with_progress_is_never_restarted, 0, 2);
	tcase_add_loop_test(tests, waits_for_several_are_never_restarted, 0, 2);
	tcase_add_loop_test(tests, interrupted_accept, 0, 2);
	tcase_add_loop_test(tests, interrupted_connect, 0, 2);
	tcase_add_loop_test(tests, interrupted_datagram_receive, 0, 2);
	tcase_add_test(tests, broken_pipe);
}

const struct test_suite signals_suite = { .name = "signals",
					  .needs = FABRIC_DEVICES,
					  .add_tests = add_tests };
