// SPDX-License-Identifier: BSD-2-Clause
/* Devices that come and go. Each test leaves both devices plugged in. */
#include <stdio.h>
#include <unistd.h>

#include "suites.h"

static void await_unlisted(void)
{
	for (int waited_ms = 0; listed_context(OTHER_DEVICE); waited_ms += 20) {
		require(waited_ms < WAIT_LIMIT_MS, "the removed device is still listed");
		usleep(20000);
	}
}

START_TEST(a_removed_device_closes_after_its_last_user_and_can_return)
{
	struct rdma_cm_id *wildcard = open_listener(RDMA_PS_TCP, wildcard_address(AF_INET));
	struct rdma_cm_id *survivor = open_on_device(RDMA_PS_TCP);
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	struct rdma_cm_id *listener = create_id(NULL, RDMA_PS_TCP);
	union address address = fabric_address(OTHER_DEVICE, AF_INET);
	struct ibv_context **held_list = rdma_get_devices(NULL);
	struct rdma_cm_id *child;
	pid_t removal;

	create_qp(id);
	assert_ok(rdma_bind_addr(listener, &address.sa));
	assert_ok(rdma_listen(listener, 0));
	removal = fabric_command_start("remove-device");
	expect_event(id, RDMA_CM_EVENT_DEVICE_REMOVAL);
	assert_fails(rdma_get_request(listener, &child), ENODEV);
	assert_holds(listener, RDMA_CM_EVENT_DEVICE_REMOVAL);
	destroy_id(listener);
	await_unlisted();
	/* The kernel closes the id in the background, and then the error changes. */
	require(rdma_listen(id, 0) == -1 && (errno == EINVAL || errno == ENXIO),
		"listening gave errno %d", errno);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 2);
	close_id(id);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 2);
	rdma_free_devices(held_list);
	await_unlisted();
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 1);
	await_clean_exit(removal);

	assert_no_event(wildcard->channel);
	assert_no_event(survivor->channel);
	ck_assert_ptr_eq(listed_context(FIRST_DEVICE), survivor->verbs);
	close_id(survivor);

	/* The device has its old GUID but a new index, and only the kernel's answer names it. */
	fabric_command("add-device");
	assert_connects_through(wildcard, OTHER_DEVICE);
	close_id(wildcard);
}
END_TEST

START_TEST(the_list_follows_a_device_that_has_no_ids)
{
	struct ibv_context *first = listed_context(FIRST_DEVICE);
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	struct ibv_context *other = id->verbs;

	close_id(id);
	assert_ok(ibv_dealloc_pd(ibv_alloc_pd(other)));
	fabric_command("remove-device");
	ck_assert_ptr_null(listed_context(OTHER_DEVICE));
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 1);
	ck_assert_ptr_null(ibv_alloc_pd(other));

	fabric_command("add-device");
	ck_assert_ptr_nonnull(listed_context(OTHER_DEVICE));
	ck_assert_ptr_eq(listed_context(FIRST_DEVICE), first);
}
END_TEST

START_TEST(own_verbs_objects_can_be_freed_after_the_last_id)
{
	static char bytes[64];
	const int descriptors = count_all_descriptors();
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	struct ibv_comp_channel *channel = ibv_create_comp_channel(id->verbs);
	struct ibv_cq *cq = ibv_create_cq(id->verbs, QUEUE_DEPTH, NULL, channel, 0);
	struct ibv_pd *pd = ibv_alloc_pd(id->verbs);
	struct ibv_mr *mr = ibv_reg_mr(pd, bytes, sizeof(bytes), IBV_ACCESS_LOCAL_WRITE);
	pid_t removal = fabric_command_start("remove-device");

	expect_event(id, RDMA_CM_EVENT_DEVICE_REMOVAL);
	close_id(id);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(ibv_dealloc_pd(pd));
	assert_ok(ibv_destroy_cq(cq));
	assert_ok(ibv_destroy_comp_channel(channel));
	await_clean_exit(removal);
	await_descriptors(VERBS_NODES, 1);
	fabric_command("add-device");
	ck_assert_int_eq(count_all_descriptors(), descriptors);
}
END_TEST

static int count_device_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	int count = 0;

	require(maps, "cannot read the mappings");
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, VERBS_NODES) != NULL;
	fclose(maps);
	return count;
}

/* Soft-RoCE and Soft-iWARP map each CQ. The program's own context has the same device node. */
START_TEST(abandoned_verbs_objects_do_not_hold_a_removal_up)
{
	const int mappings = count_device_mappings();
	struct rdma_cm_id *id = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	struct ibv_context *own = ibv_open_device(id->verbs->device);
	struct ibv_cq *own_cq = ibv_create_cq(own, QUEUE_DEPTH, NULL, NULL, 0);
	static struct ibv_cq *abandoned;
	struct ibv_wc completion;
	pid_t removal;

	abandoned = create_cq(id);
	removal = fabric_command_start("remove-device");
	await_queued_event(id->channel);
	close_id(id);
	await_descriptors(VERBS_NODES, 2);
	ck_assert_int_eq(count_device_mappings(), mappings + 2);
	assert_ok(ibv_destroy_cq(own_cq));
	assert_ok(ibv_close_device(own));

	await_clean_exit(removal);
	/* On Linux 7 the removal of Soft-RoCE does not wait for the mappings. */
	for (int ms = 0; count_device_mappings() != mappings; ms += 10) {
		require(ms < WAIT_LIMIT_MS, "the device's pages stay mapped");
		usleep(10000);
	}
	ck_assert_int_eq(ibv_poll_cq(abandoned, 1, &completion), 0);
	ck_assert_int_eq(ibv_destroy_cq(abandoned), EBADF);
	fabric_command("add-device");
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, own_verbs_objects_can_be_freed_after_the_last_id);
	tcase_add_test(tests, a_removed_device_closes_after_its_last_user_and_can_return);
	tcase_add_test(tests, the_list_follows_a_device_that_has_no_ids);
	if (!fabric_has(FABRIC_INFINIBAND) && !on_simulator())
		tcase_add_test(tests, abandoned_verbs_objects_do_not_hold_a_removal_up);
}

const struct test_suite hotplug_suite = {
	.name = "hotplug",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
