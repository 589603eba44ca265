// SPDX-License-Identifier: BSD-2-Clause
/* Deadlines of synchronous calls. A wait may last longer on a busy machine, but never less long. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "stall.h"

#define SHORT_MS   40
#define SHORT_TEXT "40"
#define VARIABLE   "RDMACM_TIMEOUT_MS"

static void assert_times_out(struct stall *stall)
{
	const int64_t began = now_ms();

	assert_fails(despite(EINTR, stall_call(stall)), ETIMEDOUT);
	ck_assert_int_ge(now_ms() - began, SHORT_MS);
	ck_assert_ptr_null(stall->id->event);
}

START_TEST(a_call_times_out_and_is_resumed_with_a_new_deadline)
{
	struct stall stall;

	stall_prepare(&stall, _i, FIRST_DEVICE);
	set_deadline(stall.id, SHORT_MS);
	assert_times_out(&stall);
	assert_times_out(&stall);
	set_deadline(stall.id, DISTANT_MS);
	stall_start(&stall, SYS_poll);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(signals_do_not_put_a_deadline_off)
{
	struct stall stall;
	timer_t timer;

	stall_prepare(&stall, _i, FIRST_DEVICE);
	set_deadline(stall.id, SHORT_MS);
	catch_alarms(0);
	timer = start_alarms();
	assert_times_out(&stall);
	assert_times_out(&stall);
	assert_ok(timer_delete(timer));
	stall_close(&stall);
}
END_TEST

START_TEST(the_environment_gives_the_default_and_the_option_overrides_it)
{
	struct stall stall;

	stall_prepare(&stall, STALL_CONNECT, FIRST_DEVICE);
	setenv(VARIABLE, SHORT_TEXT, 1);
	assert_times_out(&stall);
	set_deadline(stall.id, 0);
	stall_start(&stall, SYS_write);
	unsetenv(VARIABLE); /* the peer is in no hurry */
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(the_environment_spares_an_idle_listener)
{
	struct stall stall;

	stall_prepare(&stall, STALL_GET_REQUEST, FIRST_DEVICE);
	setenv(VARIABLE, SHORT_TEXT, 1);
	stall_start(&stall, SYS_write);
	unsetenv(VARIABLE); /* the peer is in no hurry */
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(a_malformed_deadline_is_none)
{
	struct stall stall;
	short narrow = 1;

	stall_prepare(&stall, STALL_CONNECT, FIRST_DEVICE);
	setenv(VARIABLE, "-" SHORT_TEXT, 1);
	assert_fails(set_int_option(stall.id, RDMA_OPTION_ID_TIMEOUT, -1), EINVAL);
	assert_fails(rdma_set_option(stall.id, RDMA_OPTION_ID, RDMA_OPTION_ID_TIMEOUT, &narrow,
				     sizeof(narrow)),
		     EINVAL);
	stall_start(&stall, SYS_write);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(a_nonblocking_id_does_not_wait_for_its_deadline)
{
	struct stall stall;

	stall_prepare(&stall, STALL_CONNECT, FIRST_DEVICE);
	set_deadline(stall.id, DISTANT_MS);
	set_nonblocking(stall.id->channel);
	assert_fails(stall_call(&stall), EAGAIN);
	assert_fails(stall_call(&stall), EAGAIN);
	stall_close(&stall);
}
END_TEST

START_TEST(a_new_id_has_its_listeners_deadline)
{
	struct stall stall;

	stall_prepare(&stall, STALL_GET_REQUEST, FIRST_DEVICE);
	set_deadline(stall.id, SHORT_MS);
	assert_ok(rdma_connect(stall.pair.client, NULL));
	assert_ok(despite(ETIMEDOUT, stall_call(&stall)));
	create_qp(stall.pair.server);
	assert_fails(rdma_accept(stall.pair.server, NULL), ETIMEDOUT);
	stall_close(&stall);
}
END_TEST

struct competition {
	struct rdma_cm_id *listener;
	atomic_bool won;
};

static int compete(void *argument)
{
	struct competition *competition = argument;

	while (!competition->won) {
		if (!get_and_destroy_request(competition->listener))
			competition->won = true;
		else
			require(errno == ETIMEDOUT, "rdma_get_request: %s", strerror(errno));
	}
	return 0;
}

START_TEST(threads_that_lose_a_request_to_another_keep_their_deadlines)
{
	struct competition competition = { .listener = synchronous_listener(RDMA_PS_TCP) };

	set_deadline(competition.listener, SHORT_MS);
	for (int round = 0; round < 4; round++) {
		struct rdma_cm_id *client = open_client(competition.listener);
		struct background jobs[4];

		competition.won = false;
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
			background_start(&jobs[i], compete, &competition);
		create_qp(client);
		assert_ok(rdma_connect(client, NULL));
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
			assert_ok(background_finish(&jobs[i]));
		close_id(client);
	}
	destroy_id(competition.listener);
}
END_TEST

static void note_deadline(void *passed, enum rdma_log_level level, const void *id,
			  const char *message)
{
	(void)level;
	(void)id;
	if (strstr(message, "deadline of " SHORT_TEXT " ms"))
		*(bool *)passed = true;
}

/* Only the trace tells this from the kernel's own, later time-out. */
START_TEST(the_environment_limits_the_steps_of_create_ep)
{
	union address silent = silent_address(FIRST_DEVICE);
	struct rdma_addrinfo info = {
		.ai_port_space = RDMA_PS_TCP,
		.ai_dst_addr = &silent.sa,
		.ai_dst_len = sizeof(silent.sin),
	};
	struct rdma_cm_id *id;
	bool passed = false;

	setenv(VARIABLE, SHORT_TEXT, 1);
	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, note_deadline, &passed));
	assert_fails(rdma_create_ep(&id, &info, NULL, NULL), ETIMEDOUT);
	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, NULL, NULL));
	ck_assert(passed);
}
END_TEST

START_TEST(a_silent_ibacm_gets_only_part_of_the_deadline)
{
	const int acm = start_silent_acm();
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	set_deadline(id, SHORT_MS);
	assert_ok(despite(ETIMEDOUT, rdma_resolve_route(id, DISTANT_MS)));
	assert_holds(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	require(is_readable(acm, 0), "ibacm was not asked");
	destroy_id(id);
	stop_silent_acm(acm);
}
END_TEST

static void forget_variable(void)
{
	unsetenv(VARIABLE);
}

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	tcase_add_checked_fixture(tests, NULL, forget_variable);
	add_for_each_stall(tests, a_call_times_out_and_is_resumed_with_a_new_deadline);
	tcase_add_loop_test(tests, signals_do_not_put_a_deadline_off, STALL_GET_REQUEST,
			    STALL_CONNECT + 1);
	tcase_add_test(tests, the_environment_gives_the_default_and_the_option_overrides_it);
	tcase_add_test(tests, the_environment_spares_an_idle_listener);
	tcase_add_test(tests, a_malformed_deadline_is_none);
	tcase_add_test(tests, a_nonblocking_id_does_not_wait_for_its_deadline);
	tcase_add_test(tests, threads_that_lose_a_request_to_another_keep_their_deadlines);
	if (fabric_has(FABRIC_IB_CM))
		tcase_add_test(tests, a_new_id_has_its_listeners_deadline);
	if (fabric_has(FABRIC_INFINIBAND)) {
		tcase_add_test(tests, the_environment_limits_the_steps_of_create_ep);
		tcase_add_test(tests, a_silent_ibacm_gets_only_part_of_the_deadline);
	}
}

const struct test_suite deadlines_suite = {
	.name = "deadlines",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
