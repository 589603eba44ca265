// SPDX-License-Identifier: BSD-2-Clause
/* RAI_SA: service records from the subnet administrator, through the commands of Linux 6.18. */
#include "suites.h"

#define NAME	   "storage"
#define SERVICE_ID (RDMA_IB_PS_IB + 0x1234)
#define LONG_NAME  "a-name-of-exactly-the-sixty-three-characters-that-a-record-has."
#define SHORT_MS   40

static const struct rdma_addrinfo sa_hints = { .ai_flags = RAI_SA };

static struct rdma_cm_id *open_on_port(void)
{
	return open_bound(RDMA_PS_IB, fabric_address(FIRST_DEVICE, AF_IB));
}

static int look_up(struct rdma_cm_id *id, const char *service)
{
	return rdma_resolve_addrinfo(id, NULL, service, &sa_hints);
}

static void offer(uint64_t id, const char *name)
{
	register_service((struct service_record){ .id = id, .name = name, .port = 3 });
}

/* The entries are those of offer(), with consecutive IDs. */
static void assert_lists(const struct rdma_addrinfo *info, uint64_t first_id, uint32_t count)
{
	const union address host = fabric_address(OTHER_DEVICE, AF_IB);

	for (uint32_t n = 0; n < count; n++, info = info->ai_next) {
		const struct sockaddr_ib *address;

		require(info, "record %u is missing", n);
		address = (const void *)info->ai_dst_addr;
		require(info->ai_flags == RAI_SA && info->ai_family == AF_IB &&
				info->ai_port_space == RDMA_PS_IB &&
				info->ai_dst_len == sizeof(*address),
			"entry %u is wrong", n);
		require(same_host(info->ai_dst_addr, &host.sa) &&
				address->sib_pkey == host.sib.sib_pkey &&
				be64toh(address->sib_sid) == first_id + n &&
				address->sib_sid_mask == UINT64_MAX,
			"the address of entry %u is wrong", n);
	}
	ck_assert_ptr_null(info);
}

static void expect_records(struct rdma_cm_id *id, uint64_t first_id, uint32_t count)
{
	struct rdma_addrinfo *list;

	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	assert_ok(rdma_query_addrinfo(id, &list));
	assert_lists(list, first_id, count);
	rdma_freeaddrinfo(list);
}

START_TEST(a_service_is_a_number_or_else_a_name)
{
	static const struct {
		const char *text;
		uint64_t id;
		const char *name;
	} services[] = {
		{ "4096", 4096, "a" },
		{ "0x2000", 0x2000, "b" },
		{ "010", 8, "c" },
		{ "18446744073709551615", UINT64_MAX, "d" },
		{ "18446744073709551616", 1, "18446744073709551616" },
		{ "-1", 2, "-1" },
		{ "12x", 3, "12x" },
		{ LONG_NAME "..and-more", 4, LONG_NAME },
	};

	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		offer(services[i].id, services[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		struct rdma_cm_id *id = open_on_port();

		assert_ok(look_up(id, services[i].text));
		assert_fails(look_up(id, "1"), EBUSY);
		expect_records(id, services[i].id, 1);
		close_id(id);
	}
}
END_TEST

START_TEST(an_unknown_service_is_enoent_and_another_can_be_tried)
{
	struct rdma_cm_id *id = open_on_port();
	struct rdma_addrinfo *list;

	offer(SERVICE_ID, NAME);
	assert_ok(look_up(id, "unknown"));
	expect_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR, -ENOENT);
	assert_fails(rdma_getaddrinfo(NULL, "unknown", &sa_hints, &list), ENOENT);
	assert_ok(look_up(id, NAME));
	expect_records(id, SERVICE_ID, 1);
	assert_fails(look_up(id, NAME), EINVAL);
	close_id(id);
}
END_TEST

/* The library first asks for 6 records, and one command has room for 372. */
static const struct {
	uint32_t offered;
	uint32_t listed;
} record_counts[] = { { 6, 6 }, { 7, 7 }, { 400, 372 } };

START_TEST(the_records_are_listed_in_order)
{
	struct rdma_cm_id *id = open_on_port();

	for (uint32_t n = 0; n < record_counts[_i].offered; n++)
		offer(SERVICE_ID + n, NAME);
	assert_ok(look_up(id, NAME));
	expect_records(id, SERVICE_ID, record_counts[_i].listed);
	close_id(id);
}
END_TEST

static const struct {
	enum fabric_device device;
	unsigned int port;
	uint16_t pkey;
} servers[] = {
	{ OTHER_DEVICE, 3, 0xffff },
	{ OTHER_DEVICE, 3, 0x8001 },
	{ SECOND_PORT, 2, 0xffff },
	{ FIRST_DEVICE, 1, 0xffff }, /* the client's own port */
};

static struct rdma_cm_id *open_server(int index)
{
	union address address = fabric_address(servers[index].device, AF_IB);

	address.sib.sib_pkey = htobe16(servers[index].pkey);
	address.sib.sib_sid = htobe64(SERVICE_ID);
	address.sib.sib_sid_mask = UINT64_MAX;
	register_service((struct service_record){ .id = SERVICE_ID,
						  .name = NAME,
						  .port = servers[index].port,
						  .pkey = servers[index].pkey });
	return open_listener(RDMA_PS_IB, address);
}

static void assert_connects(struct pair *pair, int index)
{
	const union address host = fabric_address(servers[index].device, AF_IB);

	ck_assert(same_host(rdma_get_peer_addr(pair->client), &host.sa));
	ck_assert_uint_eq(be16toh(pair->client->route.path_rec->pkey), servers[index].pkey);
	create_qp(pair->client);
	pair_request(pair, NULL);
	pair_accept(pair, NULL);
	assert_message_passes(pair->client, pair->server);
	pair_close(pair);
}

START_TEST(the_id_connects_to_the_first_record)
{
	struct pair pair = { .listener = open_server(_i), .client = open_on_port() };

	offer(SERVICE_ID + 1, NAME);
	assert_ok(look_up(pair.client, NAME));
	expect_event(pair.client, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	assert_ok(rdma_resolve_route(pair.client, RESOLVE_TIMEOUT_MS));
	expect_event(pair.client, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_connects(&pair, _i);
}
END_TEST

START_TEST(an_endpoint_connects_to_an_entry_of_getaddrinfo)
{
	struct pair pair = { .listener = open_server(_i) };
	struct rdma_addrinfo *list;

	assert_ok(rdma_getaddrinfo(NULL, NAME, &sa_hints, &list));
	assert_ok(rdma_create_ep(&pair.client, list, NULL, NULL));
	rdma_freeaddrinfo(list);
	assert_ok(rdma_migrate_id(pair.client, open_channel()));
	assert_connects(&pair, _i);
}
END_TEST

START_TEST(the_id_has_to_be_on_a_port_by_any_of_its_addresses)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = open_id(_i ? RDMA_PS_UDP : RDMA_PS_TCP);

	offer(SERVICE_ID, NAME);
	assert_fails(look_up(id, NAME), EINVAL);
	assert_ok(rdma_bind_addr(id, &address.sa));
	assert_ok(look_up(id, NAME));
	expect_records(id, SERVICE_ID, 1);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_id(id);
}
END_TEST

START_TEST(getaddrinfo_asks_each_port_until_one_knows_the_service)
{
	const union address port = fabric_address(SECOND_PORT, AF_IB);
	const long queries = fabric_counter("service_queries");
	struct rdma_addrinfo *list;

	for (uint64_t id = SERVICE_ID; id < SERVICE_ID + 2; id++)
		register_service((struct service_record){
			.id = id, .name = NAME, .port = 3, .only_for_port = 2 });
	assert_ok(rdma_getaddrinfo(NULL, NAME, &sa_hints, &list));
	ck_assert_int_ge(fabric_counter("service_queries"), queries + 2);
	assert_lists(list, SERVICE_ID, 2);
	for (const struct rdma_addrinfo *info = list; info; info = info->ai_next) {
		const struct sockaddr_ib *source = (const void *)info->ai_src_addr;

		ck_assert(same_host(info->ai_src_addr, &port.sa));
		ck_assert_uint_eq(be64toh(source->sib_sid), RDMA_IB_PS_IB);
		ck_assert_uint_eq(be64toh(source->sib_sid_mask), RDMA_IB_IP_PS_MASK);
	}
	rdma_freeaddrinfo(list);
}
END_TEST

START_TEST(a_silent_administrator_does_not_make_a_service_unknown)
{
	struct rdma_addrinfo *list;

	silence_administrator(true);
	assert_fails(rdma_getaddrinfo(NULL, NAME, &sa_hints, &list), ETIMEDOUT);
}
END_TEST

/* Leaves the administrator silent. The kernel repeats the query for 2 s. */
static struct rdma_cm_id *open_overdue(bool starts_synchronous)
{
	struct rdma_cm_id *id = open_on_port();
	struct rdma_event_channel *channel = id->channel;

	offer(SERVICE_ID, NAME);
	offer(SERVICE_ID + 1, "other");
	silence_administrator(true);
	assert_ok(set_int_option(id, RDMA_OPTION_ID_TIMEOUT, SHORT_MS));
	if (starts_synchronous) {
		assert_ok(rdma_migrate_id(id, NULL));
		set_nonblocking(id->channel);
		assert_fails(look_up(id, NAME), EAGAIN);
		assert_fails(look_up(id, "other"), EBUSY);
		assert_ok(rdma_migrate_id(id, channel));
	} else {
		assert_ok(look_up(id, NAME));
	}
	expect_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR, -ETIMEDOUT);
	/* Had the kernel given up by itself, it would take another query. */
	assert_fails(look_up(id, "other"), EBUSY);
	assert_ok(set_int_option(id, RDMA_OPTION_ID_TIMEOUT, 0));
	return id;
}

static void absorb_late_event(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	await_queued_event(id->channel);
	set_nonblocking(id->channel);
	assert_fails(rdma_get_cm_event(id->channel, &event), EAGAIN);
}

START_TEST(an_overdue_query_is_resumed_by_the_same_call)
{
	struct rdma_cm_id *id = open_overdue(_i);

	assert_ok(look_up(id, NAME));
	silence_administrator(false);
	expect_records(id, SERVICE_ID, 1);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

START_TEST(a_late_answer_is_hidden_and_kept_for_the_same_service)
{
	struct rdma_cm_id *id = open_overdue(false);
	struct rdma_addrinfo *list;

	silence_administrator(false);
	absorb_late_event(id);
	assert_fails(rdma_query_addrinfo(id, &list), ENOENT);
	assert_fails(look_up(id, "other"), EINVAL);
	assert_ok(look_up(id, NAME));
	expect_records(id, SERVICE_ID, 1);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_id(id);
}
END_TEST

START_TEST(a_late_failure_is_hidden_and_a_name_can_be_looked_up_meanwhile)
{
	struct rdma_cm_id *id = open_overdue(false);
	struct rdma_addrinfo *list;

	assert_ok(rdma_resolve_addrinfo(id, "127.0.0.1", "1", NULL));
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	assert_ok(rdma_query_addrinfo(id, &list));
	rdma_freeaddrinfo(list);
	absorb_late_event(id);

	silence_administrator(false);
	assert_ok(set_int_option(id, RDMA_OPTION_ID_TIMEOUT, WAIT_LIMIT_MS));
	assert_ok(look_up(id, "other"));
	expect_records(id, SERVICE_ID + 1, 1);
	await_single_thread();
	close_id(id);
}
END_TEST

START_TEST(rai_sa_is_not_supported)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct rdma_addrinfo *list;

	assert_fails(look_up(id, NAME), EOPNOTSUPP);
	assert_fails(rdma_getaddrinfo(NULL, NAME, &sa_hints, &list),
		     kernel_has_service_commands() ? ENOENT : EOPNOTSUPP);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	if (!fabric_has(FABRIC_INFINIBAND) || !kernel_has_service_commands()) {
		tcase_add_test(tests, rai_sa_is_not_supported);
		return;
	}
	/* The suites that follow need the administrator, even if a test has failed. */
	tcase_add_unchecked_fixture(tests, NULL, reset_administrator);
	tcase_add_checked_fixture(tests, reset_administrator, NULL);
	tcase_add_test(tests, a_service_is_a_number_or_else_a_name);
	tcase_add_test(tests, an_unknown_service_is_enoent_and_another_can_be_tried);
	tcase_add_loop_test(tests, the_records_are_listed_in_order, 0, ARRAY_SIZE(record_counts));
	tcase_add_loop_test(tests, the_id_connects_to_the_first_record, 0, ARRAY_SIZE(servers));
	tcase_add_loop_test(tests, an_endpoint_connects_to_an_entry_of_getaddrinfo, 0,
			    ARRAY_SIZE(servers));
	tcase_add_loop_test(tests, the_id_has_to_be_on_a_port_by_any_of_its_addresses, 0, 2);
	tcase_add_test(tests, getaddrinfo_asks_each_port_until_one_knows_the_service);
	/* Under a checker, these could outlast the kernel's 2 s. */
	if (is_instrumented())
		return;
	tcase_add_test(tests, a_silent_administrator_does_not_make_a_service_unknown);
	tcase_add_loop_test(tests, an_overdue_query_is_resumed_by_the_same_call, 0, 2);
	tcase_add_test(tests, a_late_answer_is_hidden_and_kept_for_the_same_service);
	tcase_add_test(tests, a_late_failure_is_hidden_and_a_name_can_be_looked_up_meanwhile);
}

const struct test_suite services_suite = { "services", FABRIC_DEVICES, add_tests, false };
