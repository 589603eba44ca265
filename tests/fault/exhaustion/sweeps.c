// SPDX-License-Identifier: BSD-2-Clause
/* Every scenario under every kind of exhaustion. No other program may use RDMA meanwhile. */
#include <rdma/rdma_verbs.h>
#include <sys/resource.h>

#include "resources.h"
#include "scenarios.h"
#include "suites.h"

static const struct scenario *const scenarios[] = {
	&reliable_connection, &loopback_connection,   &datagram_service, &native_datagram_service,
	&moving_listener,     &synchronous_endpoints, &multicast_group,	 &shared_queue,
	&address_lookup,      &lookup_with_events,    &device_list,
};

static void add_for_each_scenario(TCase *tests, const TTest *test)
{
	for (int i = 0; i < (int)ARRAY_SIZE(scenarios); i++)
		if (fabric_has(scenarios[i]->needs))
			tcase_add_loop_test(tests, test, i, i + 1);
}

START_TEST(any_allocation_may_fail)
{
#ifdef __SANITIZE_ADDRESS__
	/* libibverbs leaks a device that it fails to open, so a listing keeps them all open. */
	rdma_free_devices(rdma_get_devices(NULL));
#endif
	ck_assert_int_gt(sweep(&failed_allocation, scenarios[_i]), 0);
}
END_TEST

START_TEST(any_command_or_verb_may_fail)
{
	const int failures = sweep(&failed_call, scenarios[_i]);

	/* Only InfiniBand has routes to look for. */
	ck_assert(failures || (scenarios[_i] == &address_lookup && !fabric_has(FABRIC_INFINIBAND)));
}
END_TEST

START_TEST(descriptors_may_run_out)
{
	ck_assert_int_gt(sweep(&few_descriptors, scenarios[_i]), 0);
}
END_TEST

START_TEST(memory_may_run_out)
{
	ck_assert_int_gt(sweep(&little_memory, scenarios[_i]), 0);
}
END_TEST

START_TEST(locked_memory_may_run_out)
{
	submit_to_locked_memory_limit();
	ck_assert_int_gt(sweep(&little_locked_memory, scenarios[_i]), 0);
}
END_TEST

START_TEST(a_registration_beyond_the_locked_memory_limit_spares_the_connection)
{
	static char buffer[65536];
	struct rlimit usual;
	struct ibv_mr *mr;
	struct pair pair;

	submit_to_locked_memory_limit();
	pair = pair_connect(AF_INET);
	assert_ok(getrlimit(RLIMIT_MEMLOCK, &usual));
	assert_ok(
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ sizeof(buffer) / 2, usual.rlim_max }));
	assert_fails_null(rdma_reg_msgs(pair.client, buffer, sizeof(buffer)), ENOMEM);
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &usual));
	mr = rdma_reg_msgs(pair.client, buffer, sizeof(buffer));
	ck_assert_ptr_nonnull(mr);
	assert_ok(rdma_dereg_mr(mr));
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

static const struct fault *const first_use_faults[] = { &few_descriptors, &little_memory,
							&failed_allocation };

START_TEST(a_device_that_failed_to_open_is_tried_again)
{
	ck_assert_int_gt(sweep_first_use(first_use_faults[_i], &device_list), 0);
}
END_TEST

static void add_allocation_tests(TCase *tests)
{
	add_for_each_scenario(tests, any_allocation_may_fail);
}

static void add_call_tests(TCase *tests)
{
	add_for_each_scenario(tests, any_command_or_verb_may_fail);
}

static void add_limit_tests(TCase *tests)
{
	add_for_each_scenario(tests, descriptors_may_run_out);
	add_for_each_scenario(tests, memory_may_run_out);
	add_for_each_scenario(tests, locked_memory_may_run_out);
	tcase_add_test(tests, a_registration_beyond_the_locked_memory_limit_spares_the_connection);
}

static void add_first_use_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_device_that_failed_to_open_is_tried_again, 0,
			    ARRAY_SIZE(first_use_faults));
}

const struct test_suite allocations_suite = { "allocations", FABRIC_DEVICES, add_allocation_tests,
					      false };
const struct test_suite calls_suite = { "calls", FABRIC_DEVICES, add_call_tests, false };
const struct test_suite limits_suite = { "limits", FABRIC_DEVICES, add_limit_tests, true };
const struct test_suite first_use_suite = { "first_use", FABRIC_DEVICES, add_first_use_tests,
					    true };
