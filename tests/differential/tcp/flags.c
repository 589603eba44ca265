// SPDX-License-Identifier: BSD-2-Clause
/* The flags of a stream's sends and receives. */
#include "scenario.h"

SCENARIO(dontwait_holds_for_one_call)
{
	struct ends ends = connect_ends();
	struct background job;

	see_recv(ends.server, 8, MSG_DONTWAIT);
	see_recv(ends.server, 8, MSG_DONTWAIT | MSG_PEEK);
	see_recv(ends.server, 8, MSG_DONTWAIT | MSG_WAITALL);
	see_recv(ends.server, 8, MSG_ERRQUEUE);
	start_blocked(&job, call_recv, &ends.server);
	say(ends.client, "x");
	see(background_finish(&job));
}

SCENARIO(peek_and_trunc)
{
	const struct ends ends = connect_ends();

	deliver(ends.client, ends.server, "0123456789");
	see_recv(ends.server, 4, MSG_PEEK);
	see_recv(ends.server, 20, MSG_PEEK);
	see_recv(ends.server, 20, MSG_PEEK | MSG_TRUNC);
	see_recv(ends.server, 20, MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT);
	see_recv(ends.server, 2, MSG_TRUNC);
	see(net->recv(ends.server, NULL, 2, MSG_TRUNC));
	see_recv(ends.server, 2, 0);
	see_state(ends.server);
	see_recv(ends.server, 20, MSG_WAITALL | MSG_DONTWAIT);
	see_state(ends.server);
}

static int call_waitall(void *fd)
{
	char text[6];

	return (int)net->recv(*(int *)fd, text, sizeof(text),
			      MSG_WAITALL | (variant ? MSG_PEEK : 0));
}

static struct ends *start_waitall(struct background *job)
{
	static struct ends ends;

	ends = connect_ends();
	deliver(ends.client, ends.server, "abc");
	start_blocked(job, call_waitall, &ends.server);
	return &ends;
}

SCENARIO(waitall_waits_for_the_rest)
{
	struct background job;
	const struct ends *ends = start_waitall(&job);

	say(ends->client, "defg");
	see(background_finish(&job));
	see_recv(ends->server, 1, 0);
}

SCENARIO(waitall_stops_at_the_end_of_file)
{
	struct background job;
	const struct ends *ends = start_waitall(&job);

	drop(ends->client);
	see(background_finish(&job));
	see_recv(ends->server, 8, MSG_WAITALL);
}

SCENARIO(waitall_leaves_an_error_for_the_next_call)
{
	struct background job;
	const struct ends *ends = start_waitall(&job);

	abort_connection(ends->client);
	see(background_finish(&job));
	see_recv(ends->server, 8, MSG_WAITALL);
	see_recv(ends->server, 8, MSG_WAITALL);
}

SCENARIO(waitall_takes_more_than_the_buffer_holds)
{
	static uint8_t bytes[FLOOD_SIZE];
	struct ends ends = connect_narrow_ends();
	struct background job;

	memset(bytes, 0, sizeof(bytes));
	background_start(&job, call_flood, &ends.client);
	see(net->recv(ends.server, bytes, sizeof(bytes), MSG_WAITALL));
	see(background_finish(&job));
	see_true(!memcmp(bytes, pattern(), sizeof(bytes)));
}

SCENARIO(low_water_mark)
{
	struct ends ends = connect_ends();
	struct background job;

	see(set_number(ends.server, SOL_SOCKET, SO_RCVLOWAT, 4));
	deliver(ends.client, ends.server, "abc");
	see_state(ends.server);
	see_recv(ends.server, 8, MSG_PEEK | MSG_DONTWAIT);
	start_blocked(&job, call_poll, &ends.server);
	say(ends.client, "d");
	see_events(background_finish(&job));
	see_recv(ends.server, 2, 0);
	see_state(ends.server);

	start_blocked(&job, call_poll, &ends.server);
	see(set_number(ends.server, SOL_SOCKET, SO_RCVLOWAT, 1));
	see_events(background_finish(&job));
}

SCENARIO(urgent_data_and_control_messages)
{
	const struct ends ends = connect_ends();
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = "" };
	char byte = 'x';
	struct iovec piece = { &byte, 1 };
	const struct msghdr message = { .msg_iov = &piece,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };

	see_recv(ends.server, 1, MSG_OOB);
	expect_difference(URGENT_DATA);
	see(net->send(ends.client, "!", 1, MSG_OOB));
	control.header.cmsg_len = CMSG_LEN(sizeof(int));
	control.header.cmsg_level = IPPROTO_IP;
	control.header.cmsg_type = IP_TOS;
	expect_difference(CONTROL_MESSAGES);
	see(net->sendmsg(ends.client, &message, 0));
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, dontwait_holds_for_one_call);
	tcase_add_test(tests, peek_and_trunc);
	tcase_add_loop_test(tests, waitall_waits_for_the_rest, 0, 2);
	tcase_add_loop_test(tests, waitall_stops_at_the_end_of_file, 0, 2);
	tcase_add_loop_test(tests, waitall_leaves_an_error_for_the_next_call, 0, 2);
	tcase_add_test(tests, waitall_takes_more_than_the_buffer_holds);
	tcase_add_test(tests, low_water_mark);
	tcase_add_test(tests, urgent_data_and_control_messages);
}

const struct test_suite flags_suite = { .name = "flags",
					.needs = FABRIC_DEVICES,
					.add_tests = add_tests };
