// SPDX-License-Identifier: BSD-2-Clause
/* The device list, and the contexts and default PDs that ids share. */
#include "helpers.h"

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

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_list_is_terminated_and_ordered_by_index);
	tcase_add_test(tests, every_rescan_gives_the_same_contexts);
	add_for_each_family(tests, ids_use_the_listed_context_and_share_its_pd);
	tcase_add_test(tests, a_context_outlives_its_list_and_its_last_id);
}

const struct test_suite devices_suite = {
	.name = "devices",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
