// SPDX-License-Identifier: BSD-2-Clause
/*
 * What programs see of each fault. Every scenario runs in a fabric of its own, for which this
 * program starts itself anew; the fault is ordered by rdma-sim --fault, or by rdma-sim --control.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "session.h"
#include "suites.h"

#define SCENARIO_VARIABLE "RDMA_TEST_SCENARIO"
#define ORDER_VARIABLE	  "RDMA_TEST_ORDER"
#define OTHER		  "$RDMA_TEST_OTHER_DEVICE"
#define NEW_ADDRESS	  "198.51.100.9"
#define HOUR_MS		  "3600000"
#define CHOICES		  "choices:"

enum {
	REJECTED_BY_PEER = 28,
	LOOKUP_REJECTED = 2,
	SHORT_DELAY_MS = 30,
	SERVICE = 7471,
};

/* Injects the scenario's fault, unless the launcher's options have done so. */
static void strike(void)
{
	const char *order = getenv(ORDER_VARIABLE);
	char action[256];

	if (!order)
		return;
	snprintf(action, sizeof(action), "control %s", order);
	fabric_command(action);
}

static struct rdma_cm_id *wildcard_listener(enum rdma_port_space ps)
{
	const union address any = wildcard_address(AF_INET);

	return open_listener(ps, with_port(&any.sa, SERVICE));
}

static union address service_on(enum fabric_device device)
{
	const union address host = fabric_address(device, AF_INET);

	return with_port(&host.sa, SERVICE);
}

static struct rdma_cm_id *ready_client(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *client = open_client(listener);

	create_qp(client);
	return client;
}

static void assert_is_served(struct rdma_cm_id *listener)
{
	struct pair pair = { listener, ready_client(listener), NULL };

	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	pair.listener = NULL;
	pair_close(&pair);
}

/* From the first device to the second. Each id has a channel of its own. */
static struct pair connect_across(struct rdma_cm_id *listener)
{
	struct pair pair = { listener, open_on_device(RDMA_PS_TCP), NULL };

	resolve_route(pair.client, service_on(OTHER_DEVICE));
	create_qp(pair.client);
	pair_request(&pair, NULL);
	assert_ok(rdma_migrate_id(pair.server, open_channel()));
	pair_accept(&pair, NULL);
	assert_on_device(pair.server, OTHER_DEVICE);
	assert_message_passes(pair.client, pair.server);
	return pair;
}

static void second_request_ends_in(enum rdma_port_space ps, enum rdma_cm_event_type type,
				   int status)
{
	struct rdma_cm_id *listener = wildcard_listener(ps);
	struct rdma_cm_id *victim = ready_client(listener);

	strike();
	assert_is_served(listener);
	assert_ok(rdma_connect(victim, NULL));
	expect_status(victim, type, status);
	assert_no_event(listener->channel);
	assert_is_served(listener);
}

static void rejected_connection(void)
{
	second_request_ends_in(RDMA_PS_TCP, RDMA_CM_EVENT_REJECTED, REJECTED_BY_PEER);
}

static void rejected_lookup(void)
{
	second_request_ends_in(RDMA_PS_UDP, RDMA_CM_EVENT_UNREACHABLE, LOOKUP_REJECTED);
}

static void lost_connection_request(void)
{
	second_request_ends_in(RDMA_PS_TCP, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

static void lost_lookup(void)
{
	second_request_ends_in(RDMA_PS_UDP, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

static void failed_resolutions(void)
{
	union address target = service_on(FIRST_DEVICE);
	struct rdma_cm_id *victim = open_id(RDMA_PS_TCP);

	strike();
	resolve_route(open_id(RDMA_PS_TCP), target);
	assert_ok(rdma_resolve_addr(victim, NULL, &target.sa, RESOLVE_TIMEOUT_MS));
	expect_status(victim, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	resolve_address(victim, target);
	assert_ok(rdma_resolve_route(victim, RESOLVE_TIMEOUT_MS));
	expect_status(victim, RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT);
	assert_ok(rdma_resolve_route(victim, RESOLVE_TIMEOUT_MS));
	expect_event(victim, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void failed_synchronous_calls(void)
{
	union address target = service_on(FIRST_DEVICE);
	struct rdma_cm_id *listener = wildcard_listener(RDMA_PS_TCP);
	struct rdma_cm_id *first = create_id(NULL, RDMA_PS_TCP);
	struct rdma_cm_id *second = create_id(NULL, RDMA_PS_TCP);

	strike();
	assert_fails(rdma_resolve_addr(first, NULL, &target.sa, RESOLVE_TIMEOUT_MS), ETIMEDOUT);
	resolve_address(first, target);
	assert_fails(rdma_resolve_route(first, RESOLVE_TIMEOUT_MS), ETIMEDOUT);
	assert_ok(rdma_resolve_route(first, RESOLVE_TIMEOUT_MS));
	create_qp(first);
	assert_fails(rdma_connect(first, NULL), ECONNREFUSED);
	resolve_route(second, target);
	create_qp(second);
	assert_fails(rdma_connect(second, NULL), ETIMEDOUT);
	assert_no_event(listener->channel);
}

static void long_delays_hold_back_only_their_victims(void)
{
	struct rdma_cm_id *listener = wildcard_listener(RDMA_PS_TCP);
	struct rdma_cm_id *victims[3] = { open_id(RDMA_PS_TCP), open_id(RDMA_PS_TCP) };

	strike();
	start_resolving(victims[0]);
	resolve_address(victims[1], service_on(FIRST_DEVICE));
	assert_ok(rdma_resolve_route(victims[1], RESOLVE_TIMEOUT_MS));
	victims[2] = ready_client(listener);
	assert_ok(rdma_connect(victims[2], NULL));
	assert_is_served(listener);
	for (size_t i = 0; i < ARRAY_SIZE(victims); i++) {
		assert_no_event(victims[i]->channel);
		close_id(victims[i]);
	}
	assert_no_event(listener->channel);
}

/* Only the lower bound is checked, which no load can break. */
static void short_delays_end_in_success(void)
{
	struct rdma_cm_id *listener = wildcard_listener(RDMA_PS_TCP);
	int64_t start;

	strike();
	start = now_ms();
	assert_is_served(listener);
	ck_assert_int_ge(now_ms() - start, 3 * SHORT_DELAY_MS);
}

static void disconnection(void)
{
	struct pair spared = pair_connect(AF_INET);
	struct pair pair = connect_across(wildcard_listener(RDMA_PS_TCP));

	assert_ok(ibv_post_recv(pair.client->qp, &(struct ibv_recv_wr){ 0 },
				&(struct ibv_recv_wr *){ NULL }));
	strike();
	expect_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	assert_ok(rdma_disconnect(pair.client));
	assert_ok(rdma_disconnect(pair.server));
	ck_assert_int_eq(take_completion(pair.client->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	assert_no_event(spared.client->channel);
	assert_message_passes(spared.client, spared.server);
	connect_across(pair.listener);
}

static enum ibv_port_state other_ports_state(void)
{
	struct ibv_port_attr port = { 0 };

	assert_ok(ibv_query_port(listed_context(OTHER_DEVICE), 1, &port));
	return port.state;
}

static void port_that_is_down(void)
{
	union address target = service_on(OTHER_DEVICE);
	struct rdma_cm_id *listener = wildcard_listener(RDMA_PS_TCP);
	struct rdma_cm_id *client = open_on_device(RDMA_PS_TCP);

	strike();
	ck_assert_int_eq(other_ports_state(), IBV_PORT_DOWN);
	assert_ok(rdma_resolve_addr(client, NULL, &target.sa, 1));
	expect_status(client, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	assert_connects_through(listener, FIRST_DEVICE);

	assert_ok(rdma_resolve_addr(client, NULL, &target.sa, INT_MAX));
	assert_no_event(client->channel);
	fabric_control("port up %s", fabric_device_name(OTHER_DEVICE));
	expect_event(client, RDMA_CM_EVENT_ADDR_RESOLVED);
	ck_assert_int_eq(other_ports_state(), IBV_PORT_ACTIVE);
	connect_across(listener);
}

static void expect_device_event(struct ibv_context *context, enum ibv_event_type type)
{
	struct ibv_async_event event;

	require(is_readable(context->async_fd, WAIT_LIMIT_MS), "the device has no event");
	assert_ok(ibv_get_async_event(context, &event));
	ck_assert_int_eq(event.event_type, type);
	ibv_ack_async_event(&event);
}

/* As on a device, only sending shows that the peer is out of reach. */
static void port_that_goes_down_under_a_connection(void)
{
	struct pair pair = { wildcard_listener(RDMA_PS_TCP), open_on_device(RDMA_PS_TCP), NULL };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad;
	uint8_t brief = 8;

	assert_ok(rdma_set_option(pair.client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &brief,
				  sizeof(brief)));
	resolve_route(pair.client, service_on(OTHER_DEVICE));
	create_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	strike();
	expect_device_event(pair.server->verbs, IBV_EVENT_PORT_ERR);
	assert_ok(ibv_post_send(pair.client->qp, &send, &bad));
	ck_assert_int_eq(take_completion(pair.client->send_cq).status, IBV_WC_RETRY_EXC_ERR);
	assert_no_event(pair.client->channel);
	assert_no_event(pair.server->channel);
	fabric_control("port up %s", fabric_device_name(OTHER_DEVICE));
	expect_device_event(pair.server->verbs, IBV_EVENT_PORT_ACTIVE);
	connect_across(pair.listener);
}

static void absent_device(void)
{
	union address address = fabric_address(OTHER_DEVICE, AF_INET);
	struct rdma_cm_id *listener = wildcard_listener(RDMA_PS_TCP);

	strike();
	ck_assert_ptr_null(listed_context(OTHER_DEVICE));
	assert_fails(rdma_bind_addr(open_id(RDMA_PS_TCP), &address.sa), ENODEV);
	assert_connects_through(listener, FIRST_DEVICE);
	fabric_control("device add %s", fabric_device_name(OTHER_DEVICE));
	connect_across(listener);
}

static void device_that_is_removed_under_a_connection(void)
{
	struct pair pair = connect_across(wildcard_listener(RDMA_PS_TCP));
	struct ibv_context *removed = pair.server->verbs;

	strike();
	expect_event(pair.server, RDMA_CM_EVENT_DEVICE_REMOVAL);
	expect_device_event(removed, IBV_EVENT_DEVICE_FATAL);
	expect_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	assert_no_event(pair.listener->channel);
	close_id(pair.server);
	fabric_control("device add %s", fabric_device_name(OTHER_DEVICE));
	ck_assert_ptr_ne(connect_across(pair.listener).server->verbs, removed);
}

static void changed_address(void)
{
	union address former = fabric_address(OTHER_DEVICE, AF_INET);
	struct rdma_cm_id *listener;

	strike();
	assert_fails(rdma_bind_addr(open_id(RDMA_PS_TCP), &former.sa), ENODEV);
	listener = open_listener(RDMA_PS_TCP, parse_address(NEW_ADDRESS, SERVICE));
	assert_on_device(listener, OTHER_DEVICE);
	assert_is_served(listener);
}

static void address_that_changes_under_ids(void)
{
	struct rdma_cm_id *bound = open_bound(RDMA_PS_UDP, fabric_address(OTHER_DEVICE, AF_INET));
	struct pair pair = connect_across(wildcard_listener(RDMA_PS_TCP));

	strike();
	expect_event(bound, RDMA_CM_EVENT_ADDR_CHANGE);
	expect_event(pair.server, RDMA_CM_EVENT_ADDR_CHANGE);
	assert_no_event(pair.client->channel);
	assert_no_event(pair.listener->channel);
}

/* Prints all that the fabric chooses: which requests the faults hit, ports, QP numbers and PSNs. */
static void choices(void)
{
	struct rdma_cm_id *listener = wildcard_listener(RDMA_PS_TCP);
	const int tries = 24;
	int rejected = 0;

	strike();
	printf(CHOICES);
	for (int i = 0; i < tries; i++) {
		struct pair pair = { listener, ready_client(listener), NULL };

		printf(" %u/%u", be16toh(rdma_get_src_port(pair.client)), pair.client->qp->qp_num);
		assert_ok(rdma_connect(pair.client, NULL));
		if (is_readable(pair.client->channel->fd, 0)) {
			expect_rejection(pair.client);
			rejected++;
			continue;
		}
		pair.server = take_request(listener);
		create_qp(pair.server);
		pair_accept(&pair, NULL);
		printf("/%u", query_qp(pair.client->qp).sq_psn);
	}
	printf("\n");
	require(rejected > 0 && rejected < tries, "%d of %d were rejected", rejected, tries);
}

enum way {
	AT_RUN_TIME,
	BY_OPTION,
};

/* A shell expands the control commands. */
static const struct scenario {
	void (*run)(void);
	const char *order;
	bool needs_ids; /* ids must exist before the fault, so --fault cannot inject it */
} scenarios[] = {
	{ choices, "reject request 50%", false },
	{ rejected_connection, "reject request 2", false },
	{ rejected_lookup, "reject request 2", false },
	{ lost_connection_request, "drop request 2", false },
	{ lost_lookup, "drop request 2", false },
	{ failed_resolutions, "fail address 2; fail route 2", false },
	{ failed_synchronous_calls, "fail address; fail route; reject request; drop request 2",
	  false },
	{ long_delays_hold_back_only_their_victims,
	  "delay address " HOUR_MS "; delay route " HOUR_MS "; delay request " HOUR_MS, false },
	{ short_delays_end_in_success, "delay address 30; delay route 30; delay request 30",
	  false },
	{ port_that_is_down, "port down " OTHER, false },
	{ absent_device, "device remove " OTHER, false },
	{ changed_address, "address change " OTHER " $RDMA_TEST_OTHER_ADDR " NEW_ADDRESS, false },
	{ disconnection, "disconnect 7471", true },
	{ port_that_goes_down_under_a_connection, "port down " OTHER, true },
	{ device_that_is_removed_under_a_connection, "device remove " OTHER, true },
	{ address_that_changes_under_ids,
	  "address change " OTHER " $RDMA_TEST_OTHER_ADDR " NEW_ADDRESS, true },
};

struct output {
	char text[4096];
};

static struct output run_in_new_fabric(size_t index, enum way way, int seed)
{
	struct output output = { "" };
	char command[1024];
	FILE *stream;

	snprintf(command, sizeof(command),
		 "order=\"%s\"; " SCENARIO_VARIABLE "=%zu exec \"$RDMA_TEST_SIMULATOR\" --seed %d "
		 "--device \"$RDMA_TEST_TOPOLOGY\" %s /proc/%d/exe faults",
		 scenarios[index].order, index, seed,
		 way == BY_OPTION ? "--fault \"$order\"" : "env " ORDER_VARIABLE "=\"$order\"",
		 getpid());
	stream = popen(command, "re"); /* NOLINT(cert-env33-c) */
	ck_assert_ptr_nonnull(stream);
	require(fread(output.text, 1, sizeof(output.text) - 1, stream) > 0, "no output");
	require(pclose(stream) == 0, "%s:\n%s", scenarios[index].order, output.text);
	return output;
}

START_TEST(a_fault_is_ordered)
{
	run_in_new_fabric(_i, AT_RUN_TIME, 1);
	if (!scenarios[_i].needs_ids)
		run_in_new_fabric(_i, BY_OPTION, 1);
}
END_TEST

START_TEST(a_seed_repeats_every_choice)
{
	const struct output first = run_in_new_fabric(0, BY_OPTION, 5);
	const struct output again = run_in_new_fabric(0, BY_OPTION, 5);
	const struct output ordered_later = run_in_new_fabric(0, AT_RUN_TIME, 5);
	const struct output other = run_in_new_fabric(0, BY_OPTION, 6);

	ck_assert_ptr_nonnull(strstr(first.text, CHOICES));
	ck_assert_str_eq(first.text, again.text);
	ck_assert_str_eq(first.text, ordered_later.text);
	ck_assert_str_ne(first.text, other.text);
}
END_TEST

START_TEST(scenario)
{
	scenarios[_i].run();
}
END_TEST

static void add_tests(TCase *tests)
{
	const char *chosen = getenv(SCENARIO_VARIABLE);

	if (chosen) {
		const int index = (int)(strtoul(chosen, NULL, 10) % ARRAY_SIZE(scenarios));

		tcase_add_loop_test(tests, scenario, index, index + 1);
		return;
	}
	tcase_add_loop_test(tests, a_fault_is_ordered, 1, ARRAY_SIZE(scenarios));
	tcase_add_test(tests, a_seed_repeats_every_choice);
}

const struct test_suite faults_suite = { "faults", FABRIC_DEVICES, add_tests, false };
