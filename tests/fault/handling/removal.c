// SPDX-License-Identifier: BSD-2-Clause
/* A device that is removed while it is in use. That is slow, so each test has several victims. */
#include <sys/syscall.h>
#include <unistd.h>

#include "stall.h"

/* The library lets go by itself: nothing here calls it. */
static void finish_removal(pid_t removal)
{
	await_clean_exit(removal);
	await_descriptors(VERBS_NODES, 1);
}

/*
 * The kernel takes the ids one by one, and closes each at once. So a call may hear from its peer,
 * which is on the same device, or lose its interface, before it hears of the removal.
 */
static void assert_ended_by_removal(struct stall *stall)
{
	const int result = background_finish(&stall->job);
	const int error = errno;

	require(stall->id->event, "call %d gave errno %d and no event", stall->kind, error);
	if (stall->id->event->event != RDMA_CM_EVENT_DEVICE_REMOVAL) {
		require(stall->kind != STALL_GET_REQUEST, "a listener got another event");
		require(result == -1 || stall->kind == STALL_DISCONNECT, "call %d succeeded",
			stall->kind);
		return;
	}
	require(result == -1 && error == ENODEV, "call %d gave errno %d", stall->kind, error);
	require(stall_call(stall) == -1, "call %d succeeded after the removal", stall->kind);
}

START_TEST(removal_ends_every_synchronous_call)
{
	const int count = stall_count();
	struct stall stalls[STALL_KINDS] = { 0 };
	struct background second;
	pid_t removal;

	for (int kind = 0; kind < count; kind++) {
		stall_prepare(&stalls[kind], kind, OTHER_DEVICE);
		stall_start(&stalls[kind], SYS_write);
	}
	background_start(&second, get_and_destroy_request, stalls[STALL_GET_REQUEST].id);
	background_await_sleep(&second, SYS_futex);

	removal = fabric_command_start("remove-device");
	assert_fails(background_finish(&second), ENODEV);
	for (int kind = 0; kind < count; kind++) {
		assert_ended_by_removal(&stalls[kind]);
		stall_close(&stalls[kind]);
	}
	finish_removal(removal);
	fabric_command("add-device");
}
END_TEST

static void skip_to_removal(struct rdma_cm_id *id)
{
	for (bool removed = false; !removed;) {
		struct rdma_cm_event *event;

		await_queued_event(id->channel);
		assert_ok(rdma_get_cm_event(id->channel, &event));
		removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL;
		require(removed || event->event == RDMA_CM_EVENT_DISCONNECTED ||
				event->event == RDMA_CM_EVENT_TIMEWAIT_EXIT ||
				event->event == RDMA_CM_EVENT_REJECTED,
			"unexpected %s", rdma_event_str(event->event));
		assert_ok(rdma_ack_cm_event(event));
	}
	/* The kernel soon takes no command for the id, not even the one that writes an event. */
	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
	expect_event(id, RDMA_CM_EVENT_USER);
	close_id(id);
}

static struct rdma_cm_id *client_on_other_device(struct rdma_cm_id *listener)
{
	const union address host = fabric_address(OTHER_DEVICE, AF_INET);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	resolve_route(id, with_port(&host.sa, ntohs(rdma_get_src_port(listener))));
	create_qp(id);
	return id;
}

static void assert_harmless(struct ibv_context *stale)
{
	struct ibv_port_attr port;

	ck_assert_str_eq(ibv_get_device_name(stale->device), fabric_device_name(OTHER_DEVICE));
	ck_assert_int_ne(ibv_query_port(stale, 1, &port), 0);
	ck_assert_ptr_null(ibv_alloc_pd(stale));
}

START_TEST(a_server_outlasts_the_device_of_a_connection_and_of_a_request)
{
	struct pair bystander = pair_connect(AF_INET);
	struct pair pair = { .listener = open_listener(RDMA_PS_TCP, wildcard_address(AF_INET)) };
	struct rdma_cm_id *latecomer = client_on_other_device(pair.listener);
	struct ibv_context *stale = latecomer->verbs;
	struct rdma_cm_event *event;
	pid_t removal;

	pair.client = client_on_other_device(pair.listener);
	pair_request(&pair, NULL);
	assert_ok(rdma_migrate_id(pair.server, open_channel()));
	pair_accept(&pair, NULL);
	assert_ok(rdma_connect(latecomer, NULL));
	await_queued_event(pair.listener->channel);

	removal = fabric_command_start("remove-device");
	skip_to_removal(pair.client);
	skip_to_removal(pair.server);
	skip_to_removal(latecomer);
	finish_removal(removal);
	/* The queued request is of no use any more. */
	set_nonblocking(pair.listener->channel);
	assert_fails(rdma_get_cm_event(pair.listener->channel, &event), EAGAIN);
	assert_harmless(stale);
	assert_message_passes(bystander.client, bystander.server);

	fabric_command("add-device");
	assert_connects_through(pair.listener, OTHER_DEVICE);
	ck_assert_ptr_ne(listed_context(OTHER_DEVICE), stale);
	/* The stale context's descriptor numbers are in use again. */
	assert_harmless(stale);
	close_id(pair.listener);
	pair_close(&bystander);
}
END_TEST

/* The simulator's devices never wait for their programs. */
static void set_disassociation(bool on)
{
	if (!on_simulator())
		shell(on ? "echo 1 >/sys/devices/memib/disassociate"
			 : "echo 0 >/sys/devices/memib/disassociate");
}

/* As with mlx5, the device goes and returns while the program does nothing about it. */
START_TEST(an_idle_program_uses_a_device_that_was_replaced_behind_its_back)
{
	struct rdma_cm_id *wildcard = open_listener(RDMA_PS_TCP, wildcard_address(AF_INET));
	struct ibv_context *stale;
	struct rdma_cm_id *old;

	fabric_command("remove-device");
	set_disassociation(true);
	fabric_command("add-device");
	old = client_on_other_device(wildcard);
	stale = old->verbs;
	fabric_command("remove-device");
	set_disassociation(false);
	fabric_command("add-device");

	assert_connects_through(wildcard, OTHER_DEVICE);
	ck_assert_ptr_ne(listed_context(OTHER_DEVICE), stale);
	assert_harmless(stale);
	skip_to_removal(old);
	assert_harmless(stale);
	close_id(wildcard);
}
END_TEST

static int unplug_all(void *unused)
{
	(void)unused;
	shell("fabric remove-device; rdma link delete $RDMA_TEST_DEVICE");
	return 0;
}

START_TEST(a_wildcard_listener_can_be_destroyed_when_no_device_is_left)
{
	struct rdma_cm_id *listener = create_id(NULL, RDMA_PS_TCP);
	struct background job;
	struct background unplugging;

	assert_ok(rdma_listen(listener, 0));
	background_start(&job, get_and_destroy_request, listener);
	background_await_sleep(&job, SYS_write);
	background_start(&unplugging, unplug_all, NULL);
	assert_ok(background_finish(&unplugging));
	assert_fails_null(rdma_get_devices(NULL), ENODEV);

	assert_ok(rdma_destroy_id(listener));
	assert_fails(background_finish(&job), ECANCELED);
	shell("rdma link add $RDMA_TEST_DEVICE type ${RDMA_TEST_DEVICE%0} netdev "
	      "$RDMA_TEST_NETDEV\n"
	      "fabric add-device");
	assert_library_works();
}
END_TEST

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	tcase_add_test(tests, removal_ends_every_synchronous_call);
	tcase_add_test(tests, a_server_outlasts_the_device_of_a_connection_and_of_a_request);
	if (fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests,
			       an_idle_program_uses_a_device_that_was_replaced_behind_its_back);
	else
		tcase_add_test(tests, a_wildcard_listener_can_be_destroyed_when_no_device_is_left);
}

const struct test_suite removal_suite = {
	.name = "removal",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
