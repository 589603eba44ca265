// SPDX-License-Identifier: BSD-2-Clause
/* RDMACM_LOG=error is enough to learn a failure's subject, its cause and its remedy. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture.h"

START_TEST(a_failed_bind_names_the_address)
{
	union address foreign = parse_address("203.0.113.7", 7);
	struct rdma_cm_id *owner, *id;

	capture("error");
	id = open_id(RDMA_PS_TCP);
	assert_fails(rdma_bind_addr(id, &foreign.sa), EADDRNOTAVAIL);
	assert_lines(1, "id %p: cannot bind to 203.0.113.7:7$", id);
	assert_lines(1, "id %p: rdma_bind_addr .*: the address is not this host's.*; check", id);

	owner = open_on_device(RDMA_PS_TCP);
	assert_fails(rdma_bind_addr(id, rdma_get_local_addr(owner)), EADDRINUSE);
	assert_lines(1, "id %p: rdma_bind_addr .*: another id has that port; choose another", id);
}
END_TEST

START_TEST(a_failed_resolution_names_the_address)
{
	union address unrouted = parse_address("203.0.113.7", 7);
	union address silent = parse_address("192.0.2.99", 7);
	struct rdma_cm_id *id;

	capture("error");
	id = open_id(RDMA_PS_TCP);
	assert_fails(rdma_resolve_addr(id, NULL, &unrouted.sa, 1), ENETUNREACH);
	assert_lines(1, "id %p: cannot resolve 203.0.113.7:7 from none$", id);
	assert_lines(1, "id %p: rdma_resolve_addr .*: no IP route leads there; check ip route", id);

	id = open_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(id, NULL, &silent.sa, 1));
	expect_status(id, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	assert_lines(1, "id %p: RDMA_CM_EVENT_ADDR_ERROR .*peer 192.0.2.99:7.*answer ARP.*; check",
		     id);
}
END_TEST

START_TEST(a_failed_join_names_the_group)
{
	union address group = parse_address("239.1.2.3", 0);
	struct rdma_cm_id *id;

	capture("error");
	id = open_bound(RDMA_PS_UDP, wildcard_address(AF_INET));
	assert_fails(rdma_join_multicast(id, &group.sa, NULL), EINVAL);
	assert_lines(1, "id %p: cannot join 239.1.2.3:0$", id);
	assert_lines(1, "id %p: rdma_join_multicast .*wrong state; check", id);
}
END_TEST

START_TEST(a_refused_argument_is_named)
{
	static const char data[200];
	struct rdma_conn_param param = { .private_data = data, .private_data_len = sizeof(data) };
	struct pair pair;

	capture("error");
	pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	assert_fails(rdma_connect(pair.client, &param), EINVAL);
	assert_lines(1, "id %p: 200 bytes of private data, where 56 fit", pair.client);
	assert_lines(1, "id %p: rdma_connect .*: an argument is wrong.*; check", pair.client);
}
END_TEST

START_TEST(exhaustion_names_the_limit)
{
	struct rlimit before, none;

	capture("error");
	assert_ok(getrlimit(RLIMIT_NOFILE, &before));
	none = (struct rlimit){ 0, before.rlim_max };
	assert_ok(setrlimit(RLIMIT_NOFILE, &none));
	assert_fails_null(rdma_create_event_channel(), EMFILE);
	assert_ok(setrlimit(RLIMIT_NOFILE, &before));
	assert_lines(1, "rdma_create_event_channel: .*out of descriptors; raise ulimit -n$");
}
END_TEST

START_TEST(an_empty_channel_is_no_failure)
{
	struct rdma_event_channel *channel;
	struct rdma_cm_event *event;

	capture("error");
	channel = open_channel();
	assert_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	assert_fails(rdma_get_cm_event(channel, &event), EAGAIN);
	ck_assert_str_eq(captured(), "");
}
END_TEST

static int destroy(void *id)
{
	return rdma_destroy_id(id);
}

START_TEST(a_waiting_destroy_names_its_event)
{
	const char *level = _i ? "error" : "info";
	struct rdma_cm_event *event;
	struct background job;
	struct pair pair;

	capture(level);
	pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	assert_ok(rdma_connect(pair.client, NULL));
	event = take_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	forget_captured();
	background_start(&job, destroy, pair.listener);
	for (int ms = 0; ms < WAIT_LIMIT_MS && !strstr(captured(), "rdma_ack_cm_event\n"); ms += 20)
		usleep(20000);
	assert_lines(1, "%s: id %p: waiting until RDMA_CM_EVENT_CONNECT_REQUEST \\(event %p\\)",
		     level, pair.listener, event);
	ck_assert(!job.returned);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&job));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_failed_bind_names_the_address);
	tcase_add_test(tests, a_failed_resolution_names_the_address);
	tcase_add_test(tests, a_failed_join_names_the_group);
	tcase_add_test(tests, a_refused_argument_is_named);
	tcase_add_test(tests, exhaustion_names_the_limit);
	tcase_add_test(tests, an_empty_channel_is_no_failure);
	tcase_add_loop_test(tests, a_waiting_destroy_names_its_event, 0, 2);
}

const struct test_suite failures_suite = { "failures", FABRIC_ROCE, add_tests, true };
