// SPDX-License-Identifier: BSD-2-Clause
/* What the trace's lines say, and what they must never contain. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture.h"

static const char *host(void)
{
	return fabric_address_text(FIRST_DEVICE, AF_INET);
}

static void assert_calls(const void *id, const char *const *names)
{
	for (; *names; names++)
		require(count_lines(captured(), "info: id %p: rdma_%s( \\(.*\\))?: ok$", id,
				    *names) == 1,
			"rdma_%s does not have one line", *names);
}

START_TEST(a_connection_has_a_line_for_each_call_command_and_event)
{
	struct rdma_cm_id *client, *server;
	struct pair pair;
	char ends[128];

	capture("debug");
	pair = pair_connect(AF_INET);
	client = pair.client;
	server = pair.server;
	snprintf(ends, sizeof(ends), "\\(local %s:%u, peer %s:%u\\)", host(),
		 ntohs(rdma_get_src_port(client)), host(), ntohs(rdma_get_dst_port(client)));
	pair_disconnect(&pair);

	assert_calls(pair.listener, (const char *[]){ "create_id", "bind_addr", "listen", NULL });
	assert_calls(client, (const char *[]){ "create_id", "resolve_addr", "resolve_route",
					       "create_qp", "connect", "disconnect", NULL });
	assert_calls(server, (const char *[]){ "create_qp", "accept", "disconnect", NULL });
	assert_lines(1, "info: id %p: rdma_connect %s: ok$", client, ends);
	assert_lines(1, "debug: id %p: ucma_connect\\(fd %d, handle [0-9]+\\) %s: ok$", client,
		     client->channel->fd, ends);
	assert_lines(1, "info: id %p: RDMA_CM_EVENT_ESTABLISHED %s: established \\(status 0\\)$",
		     client, ends);
	assert_lines(1,
		     "info: id %p: RDMA_CM_EVENT_CONNECT_REQUEST \\(local %s:%u, peer %s:", server,
		     host(), ntohs(rdma_get_dst_port(client)), host());
	/* The address, the route, the request, and two events for each end. */
	assert_lines(7, "info: id [^ ]+ RDMA_CM_EVENT_");
	assert_lines(7, "info: id [^ ]+ rdma_get_cm_event: ok");
	assert_lines(7, "info: id [^ ]+ rdma_ack_cm_event: ok");
	if (fabric_has(FABRIC_IB_CM))
		assert_lines(1, "debug: id %p: QP %u to RTS: ok", client, client->qp->qp_num);
	assert_lines(0, "error: ");
	assert_lines(count_lines(captured(), "^"), "^" STAMP "(info|debug): [ -~]+$");
	pair_close(&pair);
}
END_TEST

static void count_commands(void *count, enum rdma_log_level level, const void *id,
			   const char *message)
{
	(void)id;
	*(int *)count += level == RDMA_LOG_DEBUG && !strncmp(message, "ucma_", strlen("ucma_"));
}

START_TEST(no_kernel_command_goes_untraced)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, wildcard_address(AF_INET));
	int commands = 0;
	long writes;

	/* Opening the device may write too. */
	close_id(open_client(listener));
	assert_ok(rdma_set_log_callback(RDMA_LOG_DEBUG, count_commands, &commands));
	writes = count_writes();
	close_id(open_client(listener));
	close_id(listener);
	writes = count_writes() - writes;
	ck_assert_int_gt(commands, 5);
	ck_assert_int_eq(commands, writes);
}
END_TEST

START_TEST(private_data_is_never_printed)
{
	static const char secret[] = "ZZZZZZZZZZZZZZZZ";
	struct rdma_conn_param param = { .private_data = secret, .private_data_len = 16 };
	struct rdma_cm_event *event;
	struct pair pair;

	capture("debug");
	pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	pair_request(&pair, &param);
	pair_accept(&pair, &param);
	pair_close(&pair);

	pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	pair_request(&pair, &param);
	assert_ok(rdma_reject(pair.server, secret, 16));
	event = take_event(pair.client->channel, RDMA_CM_EVENT_REJECTED);
	ck_assert_mem_eq(event->param.conn.private_data, secret, 16);
	assert_ok(rdma_ack_cm_event(event));
	pair_close(&pair);

	assert_lines(2, "RDMA_CM_EVENT_CONNECT_REQUEST");
	/* As text, in hexadecimal, in decimal or in Base64. */
	assert_lines(0, "ZZ|(5[aA][ :,]?){6}|(90[ ,]+){3}|Wlpa");
}
END_TEST

START_TEST(a_hostile_name_stays_on_its_line)
{
	static char long_name[5000];
	const char *const names[] = { "a\nrdmacm[1] 1.000000 error: b\r\033[2J\x7f\xc2\x9b%s%n",
				      memset(long_name, '\n', sizeof(long_name) - 1) };
	const struct rdma_addrinfo hints = { .ai_flags = RAI_NUMERICHOST };
	struct rdma_addrinfo *list;

	capture("error");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ck_assert_int_eq(rdma_getaddrinfo(names[i], "1", &hints, &list), EAI_NONAME);
		ck_assert_int_lt(rdma_getaddrinfo("127.0.0.1", names[i], &hints, &list), -1);
	}
	ck_assert_ptr_nonnull(
		strstr(captured(), "host 'a?rdmacm[1] 1.000000 error: b??[2J???%s%n', service"));
	assert_lines(4, "cannot resolve .*; check their spelling$");
	assert_lines(4, "^" STAMP "error: rdma_getaddrinfo: [A-Z]");
	assert_lines(8, "^" STAMP "error: [ -~]+$");
	assert_lines(8, "^");
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_connection_has_a_line_for_each_call_command_and_event);
	tcase_add_test(tests, private_data_is_never_printed);
	if (fabric_has(FABRIC_ROCE)) {
		tcase_add_test(tests, no_kernel_command_goes_untraced);
		tcase_add_test(tests, a_hostile_name_stays_on_its_line);
	}
}

const struct test_suite lines_suite = { "lines", FABRIC_DEVICES, add_tests, true };
