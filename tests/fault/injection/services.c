// SPDX-License-Identifier: BSD-2-Clause
/* Which commands of Linux 6.18 the library issues, and failures of those commands. */
#include "suites.h"

static const struct rdma_addrinfo sa_hints = { .ai_flags = RAI_SA };

START_TEST(events_use_the_kernels_command_or_else_a_hidden_id)
{
	const bool has_command = kernel_has_service_commands();
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -3, 0));
	expect_status(id, RDMA_CM_EVENT_USER, -3);
	assert_ok(rdma_resolve_addrinfo(id, "127.0.0.1", "1", NULL));
	await_single_thread();
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);

	ck_assert_uint_eq(count_calls(UCMA_CMD_WRITE_CM_EVENT), has_command ? 2 : 0);
	ck_assert_int_eq(count_calls(UCMA_CMD_CREATE_ID) == 1, has_command);
	/* The library asks only once whether the command exists. */
	ck_assert_uint_eq(count_calls(UCMA_CMD_QUERY), 1);

	inject_failure(has_command ? UCMA_CMD_WRITE_CM_EVENT : UCMA_CMD_CREATE_ID, 1, ODD_ERROR);
	assert_fails(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0), ODD_ERROR);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

/* The queries are the probe, and then those for the addresses and the records. */
START_TEST(a_failed_query_keeps_its_errno_and_the_call_can_be_repeated)
{
	union address port = fabric_address(FIRST_DEVICE, AF_IB);
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_IB);
	struct rdma_addrinfo *list;

	reset_administrator();
	register_service((struct service_record){ .id = 1234, .name = "storage", .port = 3 });
	assert_ok(rdma_bind_addr(id, &port.sa));
	inject_failure(UCMA_CMD_QUERY, _i, ODD_ERROR);
	assert_fails(rdma_resolve_addrinfo(id, NULL, "storage", &sa_hints), ODD_ERROR);
	assert_ok(rdma_resolve_addrinfo(id, NULL, "storage", &sa_hints));
	assert_holds(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	ck_assert_uint_eq(count_calls(UCMA_CMD_RESOLVE_IB_SERVICE), 1);
	assert_ok(rdma_query_addrinfo(id, &list));
	ck_assert_int_eq(address_port(list->ai_dst_addr), 1234);
	rdma_freeaddrinfo(list);
	destroy_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_test(tests, events_use_the_kernels_command_or_else_a_hidden_id);
	if (kernel_has_service_commands())
		tcase_add_loop_test(
			tests, a_failed_query_keeps_its_errno_and_the_call_can_be_repeated, 1, 4);
}

const struct test_suite services_suite = { "services", FABRIC_INFINIBAND, add_tests, true };
