// SPDX-License-Identifier: BSD-2-Clause
/* The path cache and shared queries, with no daemon. The other device stands for a remote port. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "helpers.h"
#include "suites.h"

enum {
	BURST = 20,
};

static long queries_so_far;

/* The cache's TTL is long enough that no test depends on its own speed. */
static void set_up(void)
{
	setenv("RDMACM_PATH_CACHE_MS", "600000", 1);
	queries_so_far = fabric_counter("path_queries");
}

static long new_queries(void)
{
	const long before = queries_so_far;

	queries_so_far = fabric_counter("path_queries");
	return queries_so_far - before;
}

static union address remote(uint16_t port)
{
	const union address gid = fabric_address(OTHER_DEVICE, AF_IB);
	union address address = with_port(&gid.sa, port);

	address.sib.sib_sid = htobe64((uint64_t)RDMA_PS_TCP << 16 | port);
	address.sib.sib_sid_mask = htobe64(UINT64_MAX);
	return address;
}

static struct rdma_cm_id *aim(struct rdma_event_channel *channel, union address destination)
{
	union address source = fabric_address(FIRST_DEVICE, destination.sa.sa_family);
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, &source.sa, &destination.sa, RESOLVE_TIMEOUT_MS));
	if (channel)
		expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	return id;
}

static struct rdma_cm_id *route(struct rdma_cm_id *id)
{
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	ck_assert_int_eq(id->route.num_paths, 1);
	return id;
}

static struct rdma_cm_id *open_routed(uint16_t port)
{
	return route(aim(open_channel(), remote(port)));
}

static long queries_for(uint16_t port)
{
	new_queries();
	close_id(open_routed(port));
	return new_queries();
}

static void assert_connects(struct rdma_cm_id *listener, struct rdma_cm_id *client)
{
	struct pair pair = { .listener = listener, .client = client };

	create_qp(client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	pair.listener = NULL;
	pair_close(&pair);
}

static void set_new_lid(unsigned int port)
{
	char command[32];

	snprintf(command, sizeof(command), "set-lid %u %u", port, 0x2000 + getpid() % 0x1000);
	fabric_command(command);
}

START_TEST(a_cached_route_is_the_same_and_carries_a_connection)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, remote(SERVICE_PORT));
	struct rdma_cm_id *first = open_routed(SERVICE_PORT);
	struct rdma_cm_id *second = open_routed(SERVICE_PORT);
	const struct ibv_sa_path_rec *asked = first->route.path_rec;
	const struct ibv_sa_path_rec *cached = second->route.path_rec;

	ck_assert_int_eq(new_queries(), 1);
	ck_assert_mem_eq(cached, asked, offsetof(struct ibv_sa_path_rec, traffic_class));
	ck_assert_mem_eq(&cached->reversible, &asked->reversible,
			 sizeof(int) + sizeof(asked->numb_path));
	ck_assert_mem_eq(&cached->pkey, &asked->pkey,
			 offsetof(struct ibv_sa_path_rec, preference) -
				 offsetof(struct ibv_sa_path_rec, pkey));
	ck_assert_int_eq(count_threads(), 1);
	assert_connects(listener, first);
	assert_connects(listener, second);
	ck_assert_int_eq(queries_for(SERVICE_PORT), 0);
	close_id(listener);
}
END_TEST

START_TEST(another_service_or_partition_is_another_path)
{
	union address source = fabric_address(FIRST_DEVICE, AF_IB);
	union address destination = remote(SERVICE_PORT);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	ck_assert_int_eq(queries_for(SERVICE_PORT), 1);
	ck_assert_int_eq(queries_for(SERVICE_PORT + 1), 1);
	source.sib.sib_pkey = htobe16(strtol(test_variable("PKEY2"), NULL, 0));
	destination.sib.sib_pkey = source.sib.sib_pkey;
	assert_ok(rdma_resolve_addr(id, &source.sa, &destination.sa, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	ck_assert_uint_eq(route(id)->route.path_rec->pkey, source.sib.sib_pkey);
	ck_assert_int_eq(new_queries(), 1);
	ck_assert_int_eq(queries_for(SERVICE_PORT), 0);
	close_id(id);
}
END_TEST

START_TEST(another_type_of_service_is_another_path)
{
	static const uint8_t types[] = { 0, 32, 32, 0 };

	connect_peer();
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct rdma_cm_id *id = aim(
			open_channel(), parse_address(test_variable("PEER_ADDR"), SERVICE_PORT));
		uint8_t type = types[i];

		assert_ok(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &type, 1));
		new_queries();
		close_id(route(id));
		/* IPoIB has its own query to make at first. */
		if (i)
			ck_assert_int_eq(new_queries(), i == 1);
	}
}
END_TEST

START_TEST(the_setting_bounds_the_age_or_turns_it_off)
{
	ck_assert_int_eq(queries_for(SERVICE_PORT), 1);
	setenv("RDMACM_PATH_CACHE_MS", _i ? "5" : "0", 1);
	usleep(_i * 10000);
	ck_assert_int_eq(queries_for(SERVICE_PORT), 1);
}
END_TEST

START_TEST(an_answer_ages_while_its_event_is_unread)
{
	struct rdma_cm_id *first = aim(open_channel(), remote(SERVICE_PORT));
	struct rdma_cm_id *second = aim(open_channel(), remote(SERVICE_PORT));
	struct pollfd answer = { first->channel->fd, POLLIN, 0 };

	setenv("RDMACM_PATH_CACHE_MS", "50", 1);
	assert_ok(rdma_resolve_route(first, RESOLVE_TIMEOUT_MS));
	ck_assert_int_eq(poll(&answer, 1, -1), 1);
	usleep(60 * 1000);
	/*
	 * Unless the event is read here, the library's thread is the one that finds the SA's
	 * answer.
	 */
	if (_i)
		expect_event(first, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_id(route(second));
	ck_assert_int_eq(new_queries(), 2);
	close_id(first);
	await_single_thread();
}
END_TEST

/*
 * The last id's event is taken first, so the event of the id that sent the query is still unread.
 */
START_TEST(a_burst_shares_one_query)
{
	struct rdma_cm_id *ids[BURST];

	for (int i = 0; i < BURST; i++)
		ids[i] = aim(open_channel(), remote(SERVICE_PORT));
	for (int i = 0; i < BURST; i++)
		assert_ok(rdma_resolve_route(ids[i], RESOLVE_TIMEOUT_MS));
	for (int i = BURST - 1; i >= 0; i--) {
		expect_event(ids[i], RDMA_CM_EVENT_ROUTE_RESOLVED);
		ck_assert_uint_ne(ids[i]->route.path_rec->dlid, 0);
		close_id(ids[i]);
	}
	ck_assert_int_eq(new_queries(), 1);
	await_single_thread();
}
END_TEST

START_TEST(a_synchronous_id_follows_one_whose_event_is_unread)
{
	struct rdma_cm_id *leader = aim(open_channel(), remote(SERVICE_PORT));
	struct rdma_cm_id *follower = aim(NULL, remote(SERVICE_PORT));

	assert_ok(rdma_resolve_route(leader, RESOLVE_TIMEOUT_MS));
	assert_ok(rdma_resolve_route(follower, RESOLVE_TIMEOUT_MS));
	ck_assert_int_eq(follower->route.num_paths, 1);
	ck_assert_int_eq(new_queries(), 1);
	destroy_id(follower);
	close_id(leader);
	await_single_thread();
}
END_TEST

START_TEST(either_may_be_destroyed_meanwhile)
{
	struct rdma_cm_id *ids[3];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = aim(open_channel(), remote(SERVICE_PORT));
	assert_ok(rdma_resolve_route(ids[0], RESOLVE_TIMEOUT_MS));
	close_id(ids[0]);
	assert_ok(rdma_resolve_route(ids[1], RESOLVE_TIMEOUT_MS));
	assert_ok(rdma_resolve_route(ids[2], RESOLVE_TIMEOUT_MS));
	close_id(ids[1]);
	expect_event(ids[2], RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_id(ids[2]);
	await_single_thread();
}
END_TEST

START_TEST(a_follower_hears_the_same_error)
{
	union address nowhere = remote(SERVICE_PORT);
	struct rdma_cm_id *ids[2];
	int statuses[2];

	nowhere.sib.sib_addr.sib_raw[15] ^= 0x70;
	for (int i = 0; i < 2; i++)
		ids[i] = aim(open_channel(), nowhere);
	for (int i = 0; i < 2; i++)
		assert_ok(rdma_resolve_route(ids[i], RESOLVE_TIMEOUT_MS));
	for (int i = 0; i < 2; i++) {
		struct rdma_cm_event *event =
			take_event(ids[i]->channel, RDMA_CM_EVENT_ROUTE_ERROR);

		statuses[i] = event->status;
		assert_ok(rdma_ack_cm_event(event));
		close_id(ids[i]);
	}
	ck_assert_int_lt(statuses[0], 0);
	ck_assert_int_eq(statuses[1], statuses[0]);
	await_single_thread();
}
END_TEST

START_TEST(only_a_rejection_by_the_program_keeps_the_path)
{
	struct rdma_cm_id *listener = _i ? open_listener(RDMA_PS_TCP, remote(SERVICE_PORT)) : NULL;
	struct rdma_cm_id *client = open_routed(SERVICE_PORT);

	create_qp(client);
	assert_ok(rdma_connect(client, NULL));
	if (listener) {
		struct rdma_cm_id *server = take_request(listener);

		assert_ok(rdma_reject(server, NULL, 0));
		destroy_id(server);
		close_id(listener);
	}
	expect_status(client, RDMA_CM_EVENT_REJECTED, _i ? REJECT_BY_CONSUMER : REJECT_NO_LISTENER);
	close_id(client);
	ck_assert_int_eq(queries_for(SERVICE_PORT), !_i);
}
END_TEST

START_TEST(a_peer_whose_lid_has_changed_is_reached_again)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, remote(SERVICE_PORT));
	struct rdma_cm_id *stale = open_routed(SERVICE_PORT);
	const __be16 old_lid = stale->route.path_rec->dlid;
	struct rdma_cm_id *fresh;

	set_new_lid(3);
	if (_i) {
		/* The program gives the attempt up. */
		create_qp(stale);
		assert_ok(rdma_connect(stale, NULL));
	} else {
		/* Let the cached path expire. */
		setenv("RDMACM_PATH_CACHE_MS", "5", 1);
		usleep(10000);
	}
	close_id(stale);
	fresh = open_routed(SERVICE_PORT);
	ck_assert_uint_ne(fresh->route.path_rec->dlid, old_lid);
	assert_connects(listener, fresh);
	close_id(listener);
}
END_TEST

START_TEST(a_change_of_the_own_port_is_noticed_at_once)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, remote(SERVICE_PORT));

	ck_assert_int_eq(queries_for(SERVICE_PORT), 1);
	set_new_lid(1);
	assert_connects(listener, open_routed(SERVICE_PORT));
	close_id(listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, a_cached_route_is_the_same_and_carries_a_connection);
	tcase_add_test(tests, another_service_or_partition_is_another_path);
	tcase_add_loop_test(tests, the_setting_bounds_the_age_or_turns_it_off, 0, 2);
	tcase_add_loop_test(tests, an_answer_ages_while_its_event_is_unread, 0, 2);
	tcase_add_test(tests, a_burst_shares_one_query);
	tcase_add_test(tests, a_synchronous_id_follows_one_whose_event_is_unread);
	tcase_add_test(tests, either_may_be_destroyed_meanwhile);
	tcase_add_test(tests, a_follower_hears_the_same_error);
	tcase_add_loop_test(tests, only_a_rejection_by_the_program_keeps_the_path, 0, 2);
	/* These come last, since IPoIB makes path queries of its own after them. */
	tcase_add_test(tests, another_type_of_service_is_another_path);
	tcase_add_loop_test(tests, a_peer_whose_lid_has_changed_is_reached_again, 0, 2);
	tcase_add_test(tests, a_change_of_the_own_port_is_noticed_at_once);
}

/* Each test has a process, and so a cache, of its own. */
const struct test_suite cache_suite = { "cache", FABRIC_INFINIBAND, add_tests, true };
