// SPDX-License-Identifier: BSD-2-Clause
/* rdma_event_status_str() and the trace, on the statuses that the kernel really gives. */
#include <limits.h>

#include "capture.h"

#define UNUSED_PORT 7

static void assert_explained(const struct rdma_cm_event *event, const char *words)
{
	const char *text = rdma_event_status_str(event->event, event->status);

	require(strstr(text, words), "status %d is '%s'", event->status, text);
	assert_lines(1, "error: id %p: %s \\(.*\\): %s \\(status %d\\); [a-z]+ ", event->id,
		     rdma_event_str(event->event), text, event->status);
}

static void expect_words(struct rdma_cm_id *id, enum rdma_cm_event_type type, const char *words)
{
	struct rdma_cm_event *event = take_event(id->channel, type);

	assert_explained(event, words);
	assert_ok(rdma_ack_cm_event(event));
}

static struct rdma_cm_id *aim_at(struct rdma_event_channel *channel, enum rdma_port_space ps,
				 uint16_t port)
{
	const union address host = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = create_id(channel, ps);

	resolve_route(id, with_port(&host.sa, port));
	create_qp(id);
	return id;
}

static void expect_refused_call(struct rdma_cm_id *id)
{
	assert_fails(rdma_connect(id, NULL), ECONNREFUSED);
	assert_lines(1, "id %p: rdma_connect .*:%d\\).*rejected the request; check that it listens",
		     id, ntohs(rdma_get_dst_port(id)));
}

/* Soft-iWARP makes its TCP connection within the call, so there is no event. */
static void expect_no_listener(struct rdma_cm_id *id, const char *words)
{
	if (fabric_has(FABRIC_IWARP)) {
		expect_refused_call(id);
		return;
	}
	assert_ok(rdma_connect(id, NULL));
	expect_words(id, RDMA_CM_EVENT_REJECTED, words);
}

START_TEST(nobody_listens)
{
	struct rdma_cm_id *id;

	capture("error");
	id = aim_at(open_channel(), RDMA_PS_TCP, UNUSED_PORT);
	expect_no_listener(id, "rejected: nobody listens on that port");

	id = aim_at(NULL, RDMA_PS_TCP, UNUSED_PORT);
	forget_captured();
	expect_refused_call(id);
	if (fabric_has(FABRIC_IB_CM))
		assert_explained(id->event, "nobody listens");
}
END_TEST

START_TEST(the_listener_refuses)
{
	struct pair pair;

	capture("error");
	pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	pair_request(&pair, NULL);
	assert_ok(rdma_reject(pair.server, NULL, 0));
	expect_words(pair.client, RDMA_CM_EVENT_REJECTED, " refused");
}
END_TEST

START_TEST(the_listener_is_on_another_address)
{
	struct rdma_cm_id *listener, *id;

	capture("error");
	listener = open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET6));
	id = aim_at(open_channel(), RDMA_PS_TCP, ntohs(rdma_get_src_port(listener)));
	expect_no_listener(id, "no listener there matches the address");
}
END_TEST

START_TEST(the_listener_drops_the_request)
{
	struct pair pair;

	capture("error");
	pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	pair_request(&pair, NULL);
	destroy_id(pair.server);
	expect_words(pair.client, RDMA_CM_EVENT_REJECTED, " refused");
}
END_TEST

START_TEST(a_datagram_service_is_absent_or_refuses)
{
	struct rdma_cm_id *id;
	struct pair pair;

	capture("error");
	id = aim_at(open_channel(), RDMA_PS_UDP, UNUSED_PORT);
	assert_ok(rdma_connect(id, NULL));
	expect_words(id, RDMA_CM_EVENT_UNREACHABLE, "no datagram service is on that port");

	pair = pair_prepare(RDMA_PS_UDP, AF_INET);
	pair_request(&pair, NULL);
	assert_ok(rdma_reject(pair.server, NULL, 0));
	expect_words(pair.client, RDMA_CM_EVENT_UNREACHABLE, "the datagram service refused");
}
END_TEST

START_TEST(there_is_no_path)
{
	union address nobody = fabric_address(OTHER_DEVICE, AF_IB);
	struct rdma_cm_id *id;

	capture("error");
	nobody.sib.sib_addr.sib_raw[15] = 0x99;
	id = open_id(RDMA_PS_TCP);
	resolve_address(id, nobody);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_words(id, RDMA_CM_EVENT_ROUTE_ERROR, "knows no such path");
}
END_TEST

START_TEST(any_pair_of_numbers_has_words)
{
	static const int statuses[] = { INT_MIN, INT_MIN + 1, -4096, -1, 0, 1, 255, INT_MAX };

	for (int type = -1; type <= RDMA_CM_EVENT_USER + 2; type++)
		for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
			require(strlen(rdma_event_status_str(type, statuses[i])) > 5,
				"type %d has no words for %d", type, statuses[i]);
	ck_assert_str_eq(rdma_event_status_str(RDMA_CM_EVENT_CONNECT_ERROR, -EIO), strerror(EIO));
	ck_assert_str_eq(rdma_event_status_str(RDMA_CM_EVENT_REJECTED, 255),
			 "rejected by the peer");
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, nobody_listens);
	tcase_add_test(tests, the_listener_refuses);
	tcase_add_test(tests, the_listener_is_on_another_address);
	tcase_add_test(tests, the_listener_drops_the_request);
	if (fabric_has(FABRIC_IB_CM))
		tcase_add_test(tests, a_datagram_service_is_absent_or_refuses);
	if (fabric_has(FABRIC_INFINIBAND)) {
		tcase_add_test(tests, there_is_no_path);
		tcase_add_test(tests, any_pair_of_numbers_has_words);
	}
}

const struct test_suite statuses_suite = { "statuses", FABRIC_DEVICES, add_tests, true };
