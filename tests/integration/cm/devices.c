// SPDX-License-Identifier: BSD-2-Clause
/* The device list, and the contexts, PDs and descriptors that the library keeps. */
#include <sys/wait.h>
#include <unistd.h>

#include "suites.h"

START_TEST(the_list_is_terminated_and_ordered_by_index)
{
	int count = -1;
	struct ibv_context **list = rdma_get_devices(&count);

	ck_assert_ptr_nonnull(list);
	ck_assert_int_eq(count, 2);
	ck_assert_ptr_null(list[count]);
	ck_assert_int_lt(ibv_get_device_index(list[0]->device),
			 ibv_get_device_index(list[1]->device));
	rdma_free_devices(list);
}
END_TEST

START_TEST(every_rescan_gives_the_same_contexts)
{
	struct ibv_context **lists[4];

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		lists[i] = rdma_get_devices(NULL);
		ck_assert_ptr_nonnull(lists[i]);
		ck_assert_mem_eq(lists[i], lists[0], 3 * sizeof(void *));
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		rdma_free_devices(lists[i]);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 2);
}
END_TEST

START_TEST(ids_use_the_listed_context_and_share_its_pd)
{
	struct rdma_cm_id *one = open_bound(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, FAMILY));
	struct rdma_cm_id *two = open_bound(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, FAMILY));
	struct rdma_cm_id *other = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, FAMILY));

	assert_on_device(one, FIRST_DEVICE);
	assert_on_device(other, OTHER_DEVICE);
	ck_assert_ptr_eq(one->verbs, listed_context(FIRST_DEVICE));
	ck_assert_ptr_eq(other->verbs, listed_context(OTHER_DEVICE));
	ck_assert_ptr_eq(two->verbs, one->verbs);
	ck_assert_ptr_eq(two->pd, one->pd);
	close_id(one);
	create_qp(two);
	close_id(two);
	close_id(other);
}
END_TEST

START_TEST(a_context_outlives_its_list_and_its_last_id)
{
	struct ibv_context *context = listed_context(FIRST_DEVICE);
	struct ibv_pd *pd;

	close_id(open_on_device(RDMA_PS_TCP));
	pd = ibv_alloc_pd(context);
	ck_assert_ptr_nonnull(pd);
	assert_ok(ibv_dealloc_pd(pd));
	ck_assert_ptr_eq(listed_context(FIRST_DEVICE), context);
}
END_TEST

START_TEST(no_descriptor_survives_exec)
{
	int inheritable = count_inheritable_descriptors();
	struct pair pair = pair_connect(AF_INET);
	struct rdma_cm_id *synchronous = create_id(NULL, RDMA_PS_TCP);

	ck_assert_ptr_nonnull(listed_context(OTHER_DEVICE));
	ck_assert_int_eq(count_inheritable_descriptors(), inheritable);
	destroy_id(synchronous);
	pair_close(&pair);
}
END_TEST

START_TEST(a_context_stays_valid_across_a_daemonizing_fork)
{
	struct ibv_context *context = listed_context(FIRST_DEVICE);
	pid_t daemon = fork();
	int status;

	if (daemon == 0) {
		struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
		struct ibv_port_attr port;
		bool usable = id->verbs == context && ibv_query_port(context, 1, &port) == 0;

		close_id(id);
		_exit(!usable);
	}
	ck_assert_int_eq(waitpid(daemon, &status, 0), daemon);
	ck_assert_int_eq(status, 0);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_list_is_terminated_and_ordered_by_index);
	tcase_add_test(tests, every_rescan_gives_the_same_contexts);
	add_for_ip_and_gid(tests, ids_use_the_listed_context_and_share_its_pd);
	tcase_add_test(tests, a_context_outlives_its_list_and_its_last_id);
	tcase_add_test(tests, no_descriptor_survives_exec);
	tcase_add_test(tests, a_context_stays_valid_across_a_daemonizing_fork);
}

const struct test_suite devices_suite = {
	.name = "devices",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
