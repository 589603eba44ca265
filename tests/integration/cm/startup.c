// SPDX-License-Identifier: BSD-2-Clause
/* The first and the last moments of a process that uses the library. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "suites.h"

#define RACERS 6

START_TEST(nothing_is_opened_before_it_is_used)
{
	struct rdma_cm_id *first, *second;

	ck_assert_int_eq(count_descriptors("/dev/infiniband"), 0);
	first = open_id(RDMA_PS_TCP);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), 1);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 0);
	second = open_on_device(RDMA_PS_TCP);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 1);
	close_id(first);
	close_id(second);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), 0);
}
END_TEST

struct racer {
	struct background job;
	pthread_barrier_t *start;
	struct rdma_cm_id *id;
};

static int make_first_call(void *argument)
{
	struct racer *racer = argument;

	pthread_barrier_wait(racer->start);
	racer->id = open_on_device(RDMA_PS_TCP);
	return 0;
}

START_TEST(racing_first_calls_open_the_device_once)
{
	struct racer racers[RACERS];
	pthread_barrier_t start;

	assert_ok(pthread_barrier_init(&start, NULL, RACERS));
	for (int i = 0; i < RACERS; i++) {
		racers[i].start = &start;
		background_start(&racers[i].job, make_first_call, &racers[i]);
	}
	for (int i = 0; i < RACERS; i++) {
		assert_ok(background_finish(&racers[i].job));
		ck_assert_ptr_eq(racers[i].id->verbs, racers[0].id->verbs);
		ck_assert_ptr_eq(racers[i].id->pd, racers[0].id->pd);
	}
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 1);
	for (int i = 0; i < RACERS; i++)
		close_id(racers[i].id);
}
END_TEST

/* Puts /dev/null in the place of the first device's node, for this process only. */
static void cover_first_device(char *node, size_t size)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	ck_assert_ptr_nonnull(devices);
	for (size_t i = 0; devices[i]; i++) {
		if (strcmp(devices[i]->name, fabric_device_name(FIRST_DEVICE)) == 0)
			snprintf(node, size, "/dev/infiniband/%s", devices[i]->dev_name);
	}
	ibv_free_device_list(devices);
	assert_ok(unshare(CLONE_NEWNS));
	assert_ok(mount("none", "/dev", "none", MS_PRIVATE, NULL));
	assert_ok(mount("/dev/null", node, "none", MS_BIND, NULL));
}

START_TEST(a_device_that_fails_to_open_hides_no_other_and_is_tried_again)
{
	char node[PATH_MAX] = "";
	struct rdma_cm_id *id;

	cover_first_device(node, sizeof(node));
	ck_assert_ptr_null(listed_context(FIRST_DEVICE));
	id = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	ck_assert_ptr_eq(id->verbs, listed_context(OTHER_DEVICE));
	close_id(id);

	assert_ok(umount(node));
	ck_assert_ptr_nonnull(listed_context(FIRST_DEVICE));
}
END_TEST

static int wait_for_event(void *channel)
{
	struct rdma_cm_event *event;

	return rdma_get_cm_event(channel, &event);
}

static int use_library_forever(void *rounds)
{
	do {
		close_id(open_on_device(RDMA_PS_TCP));
		rdma_free_devices(rdma_get_devices(NULL));
	} while (atomic_fetch_add((atomic_int *)rounds, 1) < INT_MAX);
	return 0;
}

/* Check calls exit() when the test returns, and reports any crash on the way out. */
START_TEST(exit_is_safe_while_threads_are_in_the_library)
{
	static struct background waiting, busy;
	static atomic_int rounds;

	background_start(&waiting, wait_for_event, open_channel());
	background_await_sleep(&waiting, SYS_write);
	background_start(&busy, use_library_forever, &rounds);
	while (rounds < 3)
		sched_yield();
	ck_assert(!waiting.returned && !busy.returned);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, nothing_is_opened_before_it_is_used);
	tcase_add_test(tests, racing_first_calls_open_the_device_once);
	/* The simulator's nodes are not real files, so no mount can cover them. */
	if (!on_simulator())
		tcase_add_test(tests,
			       a_device_that_fails_to_open_hides_no_other_and_is_tried_again);
	if (!is_instrumented())
		tcase_add_test(tests, exit_is_safe_while_threads_are_in_the_library);
}

const struct test_suite startup_suite = {
	.name = "startup",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
	.fresh_process = true,
};
