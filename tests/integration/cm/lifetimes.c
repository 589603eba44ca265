// SPDX-License-Identifier: BSD-2-Clause
/* Ids that are destroyed while something else still uses them. */
#include <sys/syscall.h>

#include "suites.h"

static int destroy(void *id)
{
	return rdma_destroy_id(id);
}

/* An id with one event read and not acknowledged. */
static struct rdma_cm_event *hold_event(struct rdma_event_channel *channel)
{
	start_resolving(create_id(channel, RDMA_PS_TCP));
	return take_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
}

START_TEST(the_holder_of_an_event_can_destroy_the_qp_of_a_dying_id)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_event *event = hold_event(channel);
	struct background destroying;

	create_qp(event->id);
	background_start(&destroying, destroy, event->id);
	background_await_sleep(&destroying, SYS_futex);
	rdma_destroy_qp(event->id);
	ck_assert(!event->id->qp && !event->id->send_cq);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&destroying));
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(an_id_can_be_destroyed_as_soon_as_its_migration_is_released)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_event *event = hold_event(channel);
	struct rdma_cm_id *id = event->id;
	struct background migrating;

	background_start(&migrating, make_synchronous, id);
	background_await_sleep(&migrating, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(rdma_destroy_id(id));
	assert_ok(background_finish(&migrating));
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(a_synchronous_wait_that_takes_another_ids_event_blocks_neither)
{
	struct rdma_cm_id *synchronous = create_id(NULL, RDMA_PS_TCP);
	struct rdma_cm_id *lodger = create_id(synchronous->channel, RDMA_PS_TCP);

	start_resolving(lodger);
	await_queued_event(synchronous->channel);
	start_resolving(synchronous);
	ck_assert_ptr_eq(synchronous->event->id, lodger);
	assert_ok(rdma_destroy_id(lodger));
	assert_ok(rdma_destroy_id(synchronous));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_holder_of_an_event_can_destroy_the_qp_of_a_dying_id);
	tcase_add_test(tests, an_id_can_be_destroyed_as_soon_as_its_migration_is_released);
	tcase_add_test(tests, a_synchronous_wait_that_takes_another_ids_event_blocks_neither);
}

const struct test_suite lifetimes_suite = {
	.name = "lifetimes",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
