// SPDX-License-Identifier: BSD-2-Clause
/* rpoll() and rselect(). */
#include "scenario.h"

enum {
	/* The library checks a few rsockets one by one, and uses epoll for more. */
	MANY = 40
};

static void see_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	for (nfds_t i = 0; i < count; i++)
		fds[i].revents = -1;
	see(net->poll(fds, count, timeout));
	for (nfds_t i = 0; i < count; i++)
		see_events(fds[i].revents);
}

SCENARIO(mixed_descriptors)
{
	const struct ends ends = connect_ends();
	const struct ends pipe = open_pipe();
	struct pollfd fds[MANY] = {
		{ ends.server, POLLIN, 0 },	{ pipe.server, POLLIN, 0 }, { -1, POLLIN, 0 },
		{ ends.server, POLLRDNORM, 0 }, { ends.server, 0, 0 },
	};
	const nfds_t count = variant ? MANY : 5;

	for (nfds_t i = 5; i < count; i++)
		fds[i] = (struct pollfd){ ends.client, POLLIN, 0 };
	see_poll(fds, count, 0);
	see(write(pipe.client, "x", 1));
	see_poll(fds, count, -1);
	deliver(ends.client, ends.server, "x");
	see_poll(fds, count, -1);
	fds[1].fd = 999;
	fds[3].events = POLLOUT;
	see_poll(fds, count, -1);
	fds[1].fd = -1;
	fds[3].events = POLLPRI;
	see_recv(ends.server, 1, 0);
	see_poll(fds, count, 1);
	abort_connection(ends.client);
	await_events(ends.server, POLLHUP);
	see_poll(fds, 5, -1);
}

static struct pollfd crowd[MANY];

static int call_poll_crowd(void *count)
{
	return net->poll(crowd, (nfds_t) * (int *)count, -1);
}

SCENARIO(any_member_ends_the_wait)
{
	const int listener = listen_on(device_address());
	const struct ends ends = connect_through(listener);
	const struct ends pipe = open_pipe();
	const int datagrams = bound_socket(SOCK_DGRAM, device_address());
	const int members[] = { listener, ends.server, pipe.server, datagrams };
	int count = variant ? MANY : ARRAY_SIZE(members);
	struct background job;
	char byte;

	for (size_t i = 0; i < MANY; i++)
		crowd[i] = (struct pollfd){ members[i % ARRAY_SIZE(members)], POLLIN, 0 };
	assert_ok(connect_to(datagrams, local_address(datagrams)));

	start_blocked(&job, call_poll_crowd, &count);
	say(ends.client, "x");
	see(background_finish(&job));
	see_recv(ends.server, 1, 0);

	start_blocked(&job, call_poll_crowd, &count);
	see(write(pipe.client, "x", 1));
	see(background_finish(&job));
	see(read(pipe.server, &byte, 1));

	start_blocked(&job, call_poll_crowd, &count);
	say(datagrams, "x");
	see(background_finish(&job));
	see_recv(datagrams, 1, 0);

	start_blocked(&job, call_poll_crowd, &count);
	client_of(local_address(listener));
	see(background_finish(&job));
	see_events(crowd[0].revents);
}

static int call_poll_for_room(void *fd)
{
	struct pollfd request = { *(int *)fd, POLLOUT, 0 };

	return net->poll(&request, 1, -1) < 0 ? -1 : request.revents;
}

SCENARIO(room_ends_the_wait)
{
	struct ends ends = connect_narrow_ends();
	struct background job;
	size_t size = 0;

	/* Room comes and goes until the peer's buffer is full too. */
	for (;;) {
		size += fill_from(ends.client, size);
		background_start(&job, call_poll_for_room, &ends.client);
		if (await_blocked(&job))
			break;
		background_finish(&job);
	}
	receive_pattern(ends.server, size);
	see_events(background_finish(&job));
}

SCENARIO(reused_descriptor_starts_afresh)
{
	const int listener = listen_on(device_address());
	struct ends ends = connect_through(listener);
	struct pollfd request = { ends.client, POLLIN, 0 };

	see_poll(&request, 1, 1);
	say(ends.server, "x");
	see_poll(&request, 1, -1);
	drop(ends.client);
	see_poll(&request, 1, -1);

	ends = connect_through(listener);
	request.fd = ends.client;
	see_poll(&request, 1, 1);
	say(ends.server, "x");
	see_poll(&request, 1, -1);
}

/* `kinds` has a bit for each of the three sets that is to hold the two descriptors. */
static void see_select(int first, int second, int kinds, struct timeval limit)
{
	fd_set sets[3];

	for (int kind = 0; kind < 3; kind++) {
		FD_ZERO(&sets[kind]);
		if (kinds >> kind & 1) {
			FD_SET(first, &sets[kind]);
			FD_SET(second, &sets[kind]);
		}
	}
	see(net->select((first > second ? first : second) + 1, &sets[0], &sets[1], &sets[2],
			&limit));
	for (int kind = 0; kind < 3; kind++)
		see(FD_ISSET(first, &sets[kind]) + 2 * FD_ISSET(second, &sets[kind]));
}

SCENARIO(select_sets)
{
	const struct timeval brief = { 0, 1000 };
	const struct ends ends = connect_ends();
	const struct ends pipe = open_pipe();

	for (int stage = 0; stage < 4; stage++) {
		if (stage == 1)
			deliver(ends.client, ends.server, "x");
		if (stage == 2)
			see(write(pipe.client, "x", 1));
		if (stage == 3) {
			abort_connection(ends.client);
			await_events(ends.server, POLLHUP);
		}
		for (int kinds = 1; kinds < 8; kinds++)
			see_select(ends.server, pipe.server, kinds, brief);
	}
	see_select(ends.server, pipe.server, 1, (struct timeval){ -1, 0 });
	see_select(ends.server, pipe.server, 1, (struct timeval){ 0, -1 });
	see_select(ends.server, pipe.server, 1, (struct timeval){ 0, 2000000 });
	see_select(ends.server, ends.client, 1, brief);
	see(net->select(-1, NULL, NULL, NULL, NULL));
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, mixed_descriptors, 0, 2);
	tcase_add_loop_test(tests, any_member_ends_the_wait, 0, 2);
	tcase_add_test(tests, room_ends_the_wait);
	tcase_add_test(tests, reused_descriptor_starts_afresh);
	tcase_add_test(tests, select_sets);
}

const struct test_suite poll_suite = { .name = "poll",
				       .needs = FABRIC_DEVICES,
				       .add_tests = add_tests };
