// SPDX-License-Identifier: BSD-2-Clause
/* Moving a stream's bytes, with each of the calls. */
#include <limits.h>

#include "scenario.h"

SCENARIO(plain_calls)
{
	const struct ends ends = connect_ends();
	const union address elsewhere = parse_address("127.0.0.1", 9);
	union address from = { .storage = { 0 } };
	socklen_t size = sizeof(from);
	char text[16] = "";

	see(net->write(ends.server, "abc", 3));
	see(net->sendto(ends.server, "def", 3, 0, NULL, 0));
	see(net->sendto(ends.server, "ghi", 3, MSG_NOSIGNAL | MSG_EOR, &elsewhere.sa,
			sizeof(elsewhere.sin)));
	see(net->send(ends.server, "jkl", 3, MSG_MORE));
	see(net->send(ends.server, "m", 1, 0));
	see_recv(ends.client, 13, MSG_PEEK | MSG_WAITALL);
	see_state(ends.client);
	see(net->read(ends.client, text, 2));
	see(net->recvfrom(ends.client, text + 2, 2, 0, &from.sa, &size));
	see_address(&from, size);
	see(net->recvfrom(ends.client, text + 4, 11, 0, NULL, NULL));
	see_true(!strcmp(text, "abcdefghijklm"));
	see_state(ends.client);
}

SCENARIO(transfers_of_nothing)
{
	const struct ends ends = connect_ends();
	struct msghdr empty = { 0 };

	see(net->send(ends.client, "", 0, 0));
	see(net->write(ends.client, NULL, 0));
	see(net->writev(ends.client, NULL, 0));
	see(net->sendmsg(ends.client, &empty, 0));
	see(net->read(ends.server, NULL, 0));
	see(net->readv(ends.server, NULL, 0));
	see_recv(ends.server, 0, MSG_DONTWAIT);
	deliver(ends.client, ends.server, "x");
	see_recv(ends.server, 0, 0);
	see(net->recvmsg(ends.server, &empty, 0));
	see_recv(ends.server, 8, 0);

	see(net->shutdown(ends.client, SHUT_WR));
	see(net->send(ends.client, "", 0, 0));
	see(net->write(ends.client, "", 0));
	see(net->writev(ends.client, NULL, 0));
}

SCENARIO(every_iovec_counts)
{
	const struct ends ends = connect_ends();
	char out[] = "0123456789";
	char in[] = "........................";
	struct iovec pieces[] = {
		{ NULL, 0 }, { out + 7, 3 }, { out, 0 }, { out, 7 }, { NULL, 0 }
	};
	struct iovec places[] = { { in, 1 }, { NULL, 0 }, { in + 2, 4 }, { in + 8, 7 } };
	union address from;
	char control[64];
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = ARRAY_SIZE(pieces) };

	see(net->writev(ends.client, pieces, ARRAY_SIZE(pieces)));
	see(net->sendmsg(ends.client, &message, 0));
	see_recv(ends.server, 20, MSG_PEEK | MSG_WAITALL);
	see(net->readv(ends.server, places, ARRAY_SIZE(places)));
	observe(HERE, "the buffers", "%s", in);

	message = (struct msghdr){ .msg_name = &from,
				   .msg_namelen = sizeof(from),
				   .msg_iov = places,
				   .msg_iovlen = ARRAY_SIZE(places),
				   .msg_control = control,
				   .msg_controllen = sizeof(control),
				   .msg_flags = -1 };
	see(net->recvmsg(ends.server, &message, 0));
	observe(HERE, "the message", "%s %u %zu %#x", in, message.msg_namelen,
		message.msg_controllen, message.msg_flags);
}

SCENARIO(longest_vector)
{
	static struct iovec pieces[IOV_MAX + 1];
	static uint8_t bytes[3 * ARRAY_SIZE(pieces)];
	const struct ends ends = connect_ends();
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = IOV_MAX + 1 };

	memcpy(bytes, pattern(), sizeof(bytes));
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++)
		pieces[i] = (struct iovec){ bytes + 3 * i, 3 };
	see(net->writev(ends.client, pieces, IOV_MAX + 1));
	see(net->readv(ends.server, pieces, IOV_MAX + 1));
	see(net->sendmsg(ends.client, &message, 0));
	see(net->recvmsg(ends.server, &message, 0));

	see(net->writev(ends.client, pieces, IOV_MAX));
	memset(bytes, 0, sizeof(bytes));
	message.msg_iovlen = IOV_MAX;
	see(net->recvmsg(ends.server, &message, MSG_WAITALL));
	see_true(!memcmp(bytes, pattern(), sizeof(bytes) - 3));
}

SCENARIO(blocked_send_takes_everything)
{
	struct ends ends = connect_narrow_ends();
	struct background job;

	start_blocked(&job, call_flood, &ends.server);
	receive_pattern(ends.client, FLOOD_SIZE);
	see(background_finish(&job));
	see_recv(ends.client, 8, MSG_DONTWAIT);
}

SCENARIO(full_connection_drains)
{
	const struct ends ends = connect_narrow_ends();
	const size_t size = fill(ends.client);

	see_true(size > 0 && size < FLOOD_SIZE);
	say(ends.server, "back");
	see_recv(ends.client, 4, MSG_WAITALL);
	receive_pattern(ends.server, size);
	await_events(ends.client, POLLOUT);
	see_state(ends.client);
	see_recv(ends.server, 8, MSG_DONTWAIT);
}

/* The default receive queue has 384 entries. */
SCENARIO(small_sends_need_no_reader)
{
	const struct ends ends = connect_ends();
	size_t sent = 0;

	while (sent < 400 && net->send(ends.server, pattern() + sent, 1, MSG_DONTWAIT) == 1)
		sent++;
	see_true(sent == 400);
	receive_pattern(ends.client, sent);
	see(net->send(ends.server, "x", 1, 0));
}

SCENARIO(both_ends_write_before_they_read)
{
	const struct ends ends = connect_ends();
	const size_t size = 200 * 1024;

	see(net->send(ends.client, pattern(), size, 0));
	see(net->send(ends.server, pattern(), size, 0));
	receive_pattern(ends.client, size);
	receive_pattern(ends.server, size);
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, plain_calls);
	tcase_add_test(tests, transfers_of_nothing);
	tcase_add_test(tests, every_iovec_counts);
	tcase_add_test(tests, longest_vector);
	tcase_add_test(tests, blocked_send_takes_everything);
	tcase_add_test(tests, full_connection_drains);
	tcase_add_test(tests, small_sends_need_no_reader);
	tcase_add_test(tests, both_ends_write_before_they_read);
}

const struct test_suite transfer_suite = { .name = "transfer",
					   .needs = FABRIC_DEVICES,
					   .add_tests = add_tests };
