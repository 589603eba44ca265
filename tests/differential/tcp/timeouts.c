// SPDX-License-Identifier: BSD-2-Clause
/* Waits that time out, and never early. */
#include "scenario.h"

static int64_t started;

#define see_timed(call) (started = now_us(), see(call), see_true(has_waited_since(started)))

SCENARIO(receive_timeout)
{
	struct ends ends = connect_ends();
	struct background job;
	char text[8];

	set_timeout(ends.server, SO_RCVTIMEO, SHORT_MS);
	see_timed(net->recv(ends.server, text, sizeof(text), 0));
	deliver(ends.client, ends.server, "abc");
	see_timed(net->recv(ends.server, text, sizeof(text), MSG_WAITALL | MSG_PEEK));
	see_timed(net->recv(ends.server, text, sizeof(text), MSG_WAITALL));
	see_error(ends.server);

	set_timeout(ends.server, SO_RCVTIMEO, 0);
	start_blocked(&job, call_recv, &ends.server);
	say(ends.client, "x");
	see(background_finish(&job));
}

SCENARIO(send_timeout)
{
	struct ends ends = connect_narrow_ends();
	int64_t start;
	int sent;

	set_timeout(ends.client, SO_SNDTIMEO, SHORT_MS);
	see_timed((sent = call_flood(&ends.client)) > 0 && sent < FLOOD_SIZE);
	do
		start = now_us();
	while (call_flood(&ends.client) > 0);
	see(errno);
	see_true(has_waited_since(start));
	receive_pattern(ends.server, (size_t)sent);
}

SCENARIO(accept_and_datagram_timeouts)
{
	int listener = listen_on(device_address());
	int datagrams = bound_socket(SOCK_DGRAM, device_address());
	struct ends ends;

	set_timeout(listener, SO_RCVTIMEO, SHORT_MS);
	see_timed(call_accept(&listener));
	ends.client = client_of(local_address(listener));
	await_events(listener, POLLIN);
	ends.server = accept_from(listener);
	see_timed(call_recv(&ends.server));

	set_timeout(datagrams, SO_RCVTIMEO, SHORT_MS);
	see_timed(call_recv(&datagrams));
}

SCENARIO(odd_timeouts)
{
	static const struct timeval times[] = { { 0, 1000000 }, { 0, -1 }, { -1, 0 } };
	struct ends ends = connect_ends();

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		see(net->setsockopt(ends.server, SOL_SOCKET, SO_RCVTIMEO, &times[i],
				    sizeof(times[i])));
	/* A negative timeout reads back as none, but means "do not wait". */
	see_option(ends.server, SOL_SOCKET, SO_RCVTIMEO);
	see(call_recv(&ends.server));
}

SCENARIO(waits_for_several)
{
	const int fd = connect_ends().server;
	const int set = set_with(fd, EPOLLIN);
	struct pollfd request = { fd, POLLIN, -1 };
	struct timeval left = { 0, SHORT_MS * 1000L };
	struct epoll_event event;
	fd_set readable;

	see_timed(net->poll(&request, 1, SHORT_MS));
	see(request.revents);
	see_timed(net->poll(NULL, 0, SHORT_MS));
	see_timed(net->epoll_wait(set, &event, 1, SHORT_MS));

	FD_ZERO(&readable);
	FD_SET(fd, &readable);
	see_timed(net->select(fd + 1, &readable, NULL, NULL, &left));
	see(FD_ISSET(fd, &readable));
	see(left.tv_sec + left.tv_usec);
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, receive_timeout);
	tcase_add_test(tests, send_timeout);
	tcase_add_test(tests, accept_and_datagram_timeouts);
	tcase_add_test(tests, odd_timeouts);
	tcase_add_test(tests, waits_for_several);
}

const struct test_suite timeouts_suite = { .name = "timeouts",
					   .needs = FABRIC_DEVICES,
					   .add_tests = add_tests };
