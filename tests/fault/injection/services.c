// SPDX-License-Identifier: BSD-2-Clause
/* The commands of Linux 6.18, which no kernel of the guest's has. */
#include "fake_services.h"
#include "suites.h"

static const struct rdma_addrinfo sa_hints = { .ai_flags = RAI_SA };

static struct rdma_cm_event read_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_event copy;

	assert_ok(rdma_get_cm_event(id->channel, &event));
	copy = *event;
	assert_ok(rdma_ack_cm_event(event));
	ck_assert_ptr_eq(copy.id, id);
	ck_assert_int_eq(copy.event, type);
	return copy;
}

static struct rdma_cm_id *open_on_port(void)
{
	return open_bound(RDMA_PS_IB, fabric_address(FIRST_DEVICE, AF_IB));
}

static void assert_lists_records(const struct rdma_addrinfo *info, uint32_t count)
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
				be64toh(address->sib_sid) == FIRST_SERVICE_ID + n &&
				address->sib_sid_mask == UINT64_MAX,
			"the address of entry %u is wrong", n);
	}
	ck_assert_ptr_null(info);
}

static void collect_records(struct rdma_cm_id *id, uint32_t count)
{
	struct rdma_addrinfo *list;

	assert_ok(rdma_query_addrinfo(id, &list));
	assert_lists_records(list, count);
	rdma_freeaddrinfo(list);
}

START_TEST(user_events_and_names_use_the_kernels_command_and_no_hidden_id)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_addrinfo *list;
	struct rdma_cm_event event;

	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -3, 0xfedcba9876543210));
	event = read_event(id, RDMA_CM_EVENT_USER);
	ck_assert(event.status == -3 && event.param.arg == 0xfedcba9876543210);

	assert_ok(rdma_resolve_addrinfo(id, "127.0.0.1", "1", NULL));
	await_single_thread();
	ck_assert_int_eq(read_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED).status, 0);
	assert_ok(rdma_query_addrinfo(id, &list));
	ck_assert_int_eq(address_port(list->ai_dst_addr), 1);
	rdma_freeaddrinfo(list);

	ck_assert_uint_eq(count_calls(UCMA_CMD_WRITE_CM_EVENT), 2);
	ck_assert_uint_eq(count_calls(UCMA_CMD_QUERY), 1);
	ck_assert_uint_eq(count_calls(UCMA_CMD_CREATE_ID), 1);

	inject_failure(UCMA_CMD_WRITE_CM_EVENT, 1, ODD_ERROR);
	assert_fails(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0), ODD_ERROR);
	/* As for an id whose device was removed. */
	inject_failure(UCMA_CMD_WRITE_CM_EVENT, 1, ENXIO);
	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
	expect_event(id, RDMA_CM_EVENT_USER);
	close_id(id);
}
END_TEST

START_TEST(a_service_is_a_number_or_else_a_name)
{
	static const char long_name[] =
		"a-name-that-is-longer-than-the-sixty-three-characters-which-the-kernel-takes";
	static const struct {
		const char *text;
		uint64_t id; /* 0 for a name */
	} services[] = {
		{ "4096", 4096 }, { "0x1000", 4096 }, { "010", 8 },
		{ "storage", 0 }, { "12 ", 0 },	      { "18446744073709551615", UINT64_MAX },
		{ "-1", 0 },	  { long_name, 0 },   { "18446744073709551616", 0 },
	};
	struct rdma_cm_id *id = open_on_port();

	fake_services.misses = ARRAY_SIZE(services);
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		assert_ok(rdma_resolve_addrinfo(id, NULL, services[i].text, &sa_hints));
		assert_fails(rdma_resolve_addrinfo(id, NULL, "1", &sa_hints), EBUSY);
		ck_assert_int_eq(read_event(id, RDMA_CM_EVENT_ADDRINFO_ERROR).status, -ENOENT);
		ck_assert_uint_eq(fake_services.id, services[i].id);
		ck_assert_uint_eq(fake_services.flags, services[i].id ? 1 : 2);
		ck_assert(!strncmp(fake_services.name, services[i].id ? "" : services[i].text, 63));
		ck_assert_int_eq(fake_services.name[63], '\0');
	}
	assert_fails(rdma_resolve_addrinfo(id, "node", "1", &sa_hints), EOPNOTSUPP);
	close_id(id);
}
END_TEST

/* One query's response has room for 372 records. */
static const struct {
	uint32_t claimed;
	uint32_t listed;
} record_counts[] = { { 1, 1 }, { 7, 7 }, { UINT32_MAX, 372 } };

START_TEST(the_records_are_listed_and_the_first_can_be_routed_to)
{
	const union address host = fabric_address(OTHER_DEVICE, AF_IB);
	struct rdma_cm_id *id = open_on_port();

	fake_services.records = record_counts[_i].claimed;
	assert_ok(rdma_resolve_addrinfo(id, NULL, "storage", &sa_hints));
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	collect_records(id, record_counts[_i].listed);
	ck_assert(same_host(rdma_get_peer_addr(id), &host.sa));
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_id(id);
}
END_TEST

START_TEST(an_answer_with_no_record_is_an_error)
{
	struct rdma_cm_id *id = open_on_port();

	fake_services.records = 0;
	assert_ok(rdma_resolve_addrinfo(id, NULL, "storage", &sa_hints));
	expect_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR, -ENOENT);
	close_id(id);
}
END_TEST

/* The queries are the probe, and then those for the addresses and the records. */
START_TEST(a_failed_query_keeps_its_errno_and_the_call_can_be_repeated)
{
	union address port = fabric_address(FIRST_DEVICE, AF_IB);
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_IB);

	assert_ok(rdma_bind_addr(id, &port.sa));
	inject_failure(UCMA_CMD_QUERY, _i, ODD_ERROR);
	assert_fails(rdma_resolve_addrinfo(id, NULL, "storage", &sa_hints), ODD_ERROR);
	assert_ok(rdma_resolve_addrinfo(id, NULL, "storage", &sa_hints));
	ck_assert_int_eq(id->event->event, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	collect_records(id, 1);
	destroy_id(id);
}
END_TEST

START_TEST(getaddrinfo_asks_each_port_until_one_knows_the_service)
{
	const union address port = fabric_address(SECOND_PORT, AF_IB);
	struct rdma_addrinfo *list;

	fake_services.misses = 3;
	assert_fails(rdma_getaddrinfo(NULL, "storage", &sa_hints, &list), ENOENT);
	ck_assert_uint_eq(count_calls(UCMA_CMD_RESOLVE_IB_SERVICE), 3);

	fake_services = (struct fake_services){ .records = 2, .misses = 1 };
	assert_ok(rdma_getaddrinfo(NULL, "storage", &sa_hints, &list));
	assert_lists_records(list, 2);
	for (const struct rdma_addrinfo *info = list; info; info = info->ai_next) {
		const struct sockaddr_ib *source = (const void *)info->ai_src_addr;

		ck_assert(same_host(info->ai_src_addr, &port.sa));
		ck_assert_uint_eq(be64toh(source->sib_sid), RDMA_IB_PS_IB);
		ck_assert_uint_eq(be64toh(source->sib_sid_mask), RDMA_IB_IP_PS_MASK);
	}
	rdma_freeaddrinfo(list);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_checked_fixture(tests, pretend_linux_6_18, NULL);
	tcase_add_test(tests, user_events_and_names_use_the_kernels_command_and_no_hidden_id);
	tcase_add_test(tests, a_service_is_a_number_or_else_a_name);
	add_table_test(tests, the_records_are_listed_and_the_first_can_be_routed_to, record_counts);
	tcase_add_test(tests, an_answer_with_no_record_is_an_error);
	tcase_add_loop_test(tests, a_failed_query_keeps_its_errno_and_the_call_can_be_repeated, 1,
			    4);
	tcase_add_test(tests, getaddrinfo_asks_each_port_until_one_knows_the_service);
}

const struct test_suite services_suite = { "services", FABRIC_INFINIBAND, add_tests, true };
