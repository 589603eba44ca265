// SPDX-License-Identifier: BSD-2-Clause
/* Matching, listing, opening and losing devices. */
#include <rdma/rdma_verbs.h>

#include "fake_devices.h"
#include "fake_xrc.h"

enum {
	GUID = 0x1000,
	OTHER_GUID = 0x2000,
};

static void assert_lands_on(uint64_t guid, int index, const struct fake_device *expected)
{
	struct rdma_cm_id *id;

	kernel_names_device(guid, index);
	id = open_on_device(RDMA_PS_TCP);
	ck_assert_ptr_nonnull(id->verbs);
	ck_assert_ptr_eq(id->verbs, expected->context);
	close_id(id);
}

static void assert_bind_fails(uint64_t guid, int index, int error)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	kernel_names_device(guid, index);
	assert_fails(rdma_bind_addr(id, &address.sa), error);
	ck_assert_ptr_null(id->verbs);
	ck_assert_ptr_null(id->pd);
	close_id(id);
}

static void assert_list(struct fake_device *const *expected, int expected_count)
{
	int count;
	struct ibv_context **list = rdma_get_devices(&count);

	require(list, "rdma_get_devices: %s", strerror(errno));
	ck_assert_int_eq(count, expected_count);
	for (int i = 0; i < count; i++)
		require(list[i] && list[i] == expected[i]->context, "entry %d is wrong", i);
	ck_assert_ptr_null(list[count]);
	rdma_free_devices(list);
}

START_TEST(the_index_tells_devices_with_one_guid_apart)
{
	struct fake_device *first = add_fake_device(GUID, 3);
	struct fake_device *second = add_fake_device(GUID, 7);

	assert_lands_on(GUID, 7, second);
	ck_assert_ptr_null(first->context);
	assert_lands_on(GUID, 3, first);
	assert_bind_fails(GUID, 5, ENODEV);
	assert_bind_fails(OTHER_GUID, 3, ENODEV);
}
END_TEST

START_TEST(the_guid_decides_where_either_side_has_no_index)
{
	struct fake_device *zeroth = add_fake_device(GUID, 0);
	struct fake_device *indexed = add_fake_device(OTHER_GUID, 1);
	struct fake_device *high = add_fake_device(0x100, NO_INDEX);
	struct fake_device *low = add_fake_device(0x0ff, NO_INDEX);

	assert_lands_on(OTHER_GUID, NO_INDEX, indexed);
	assert_lands_on(0x100, 1, high);
	assert_lands_on(0x0ff, NO_INDEX, low);
	assert_list((struct fake_device *[]){ zeroth, indexed, low, high }, 4);
}
END_TEST

START_TEST(a_zero_guid_gives_enodev)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id;

	add_fake_device(0, 0);
	assert_bind_fails(0, 0, ENODEV);

	id = open_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(id, NULL, &address.sa, RESOLVE_TIMEOUT_MS));
	expect_status(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
	close_id(id);
}
END_TEST

START_TEST(rescans_give_each_device_once_and_in_order)
{
	struct fake_device *by_index[MAX_FAKE_DEVICES];

	/* A stride that shares no factor with the count puts addresses and indexes out of step. */
	for (int i = 0; i < MAX_FAKE_DEVICES; i++) {
		const int index = i * 7 % MAX_FAKE_DEVICES;

		by_index[index] = add_fake_device(GUID - index / 2, index);
		by_index[index]->unplugged = index >= MAX_FAKE_DEVICES / 2;
	}
	for (int count = MAX_FAKE_DEVICES / 2; count < MAX_FAKE_DEVICES; count++) {
		assert_list(by_index, count);
		by_index[count]->unplugged = false;
	}
	assert_list(by_index, MAX_FAKE_DEVICES);
	by_index[0]->unplugged = true;
	assert_list(by_index + 1, MAX_FAKE_DEVICES - 1);
	ck_assert_uint_eq(count_calls(VERB_open_device), MAX_FAKE_DEVICES);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), MAX_FAKE_DEVICES - 1);
}
END_TEST

START_TEST(only_an_unknown_device_causes_a_rescan)
{
	struct fake_device *first = add_fake_device(GUID, 0);

	assert_lands_on(GUID, 0, first);
	assert_lands_on(GUID, 0, first);
	ck_assert_uint_eq(count_calls(VERB_get_device_list), 1);
	assert_lands_on(OTHER_GUID, 1, add_fake_device(OTHER_GUID, 1));
	ck_assert_uint_eq(count_calls(VERB_get_device_list), 2);

	inject_failure(VERB_get_device_list, 1, ODD_ERROR);
	assert_fails_null(rdma_get_devices(NULL), ODD_ERROR);
	assert_lands_on(GUID, 0, first);
	ck_assert_uint_eq(count_calls(VERB_open_device), 2);
}
END_TEST

/* The difference "open-retry". */
START_TEST(a_device_that_cannot_be_opened_hides_no_other_and_is_retried)
{
	struct fake_device *all[3];
	int count = -1;

	for (int i = 0; i < 3; i++) {
		all[i] = add_fake_device(GUID + i, i);
		all[i]->open_error = EACCES;
	}
	assert_fails_null(rdma_get_devices(&count), ENODEV);
	ck_assert_int_eq(count, 0);

	all[1]->open_error = 0;
	assert_list(&all[1], 1);
	assert_bind_fails(GUID, 0, EACCES);
	all[0]->open_error = 0;
	assert_lands_on(GUID, 0, all[0]);
	all[2]->open_error = 0;
	assert_list(all, 3);
}
END_TEST

START_TEST(a_device_that_is_out_of_memory_hides_no_other_but_other_exhaustion_fails_the_list)
{
	struct fake_device *all[] = { add_fake_device(GUID, 0), add_fake_device(OTHER_GUID, 1) };

	all[0]->open_error = ENOMEM;
	all[1]->open_error = EACCES;
	assert_fails_null(rdma_get_devices(NULL), ENOMEM);
	all[1]->open_error = 0;
	assert_list(&all[1], 1);
	all[0]->open_error = ENFILE;
	assert_fails_null(rdma_get_devices(NULL), ENFILE);
	all[0]->open_error = 0;
	assert_list(all, 2);
}
END_TEST

START_TEST(each_failed_step_of_the_first_use_keeps_its_errno_and_is_retried)
{
	struct fake_device *device = add_fake_device(GUID, 0);

	inject_failure(VERB_get_device_list, 1, ENOSYS);
	assert_fails_null(rdma_create_event_channel(), ENODEV);
	inject_failure(VERB_get_device_list, 1, ODD_ERROR);
	assert_fails_null(rdma_create_event_channel(), ODD_ERROR);
	inject_failure(VERB_query_device, 1, ODD_ERROR);
	assert_bind_fails(GUID, 0, ODD_ERROR);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 0);
	inject_failure(VERB_alloc_pd, 1, ODD_ERROR);
	assert_bind_fails(GUID, 0, ODD_ERROR);
	assert_lands_on(GUID, 0, device);

	/* No failed attempt has kept a reference. */
	device->unplugged = true;
	assert_fails_null(rdma_get_devices(NULL), ENODEV);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 0);
}
END_TEST

static struct rdma_cm_id *endpoint_with_xrc_srq(uint64_t guid, int index)
{
	struct rdma_cm_id *id;

	kernel_names_device(guid, index);
	id = xrc_receiver(NULL);
	create_xrc_srq(id);
	return id;
}

/* Also the differences "default-pd" and "removed-context". */
START_TEST(a_removed_device_releases_its_xrc_domain_and_then_its_pd)
{
	struct fake_device *leaving = add_fake_device(GUID, 0);
	struct fake_device *staying = add_fake_device(OTHER_GUID, 1);
	struct rdma_cm_id *id, *other;

	fake_xrc();
	rdma_destroy_ep(endpoint_with_xrc_srq(GUID, 0));
	id = endpoint_with_xrc_srq(GUID, 0);
	other = endpoint_with_xrc_srq(OTHER_GUID, 1);
	ck_assert_ptr_ne(fake_srq_of(id)->attr.xrcd, fake_srq_of(other)->attr.xrcd);
	ck_assert_uint_eq(count_calls(VERB_open_xrcd), 2);
	ck_assert_uint_eq(count_calls(VERB_alloc_pd), 2);
	rdma_destroy_ep(other);

	leaving->unplugged = true;
	assert_list(&staying, 1);
	ck_assert_uint_eq(count_calls(VERB_close_xrcd) + count_calls(VERB_dealloc_pd), 0);
	rdma_destroy_ep(id);
	ck_assert_uint_eq(count_successes(VERB_close_xrcd), 1);
	ck_assert_uint_eq(count_successes(VERB_dealloc_pd), 1);
	ck_assert_uint_lt(last_position(VERB_close_xrcd), last_position(VERB_dealloc_pd));

	ck_assert_uint_eq(count_calls(VERB_close_device), 0);
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 1);
	assert_fails_null(ibv_alloc_pd(leaving->context), EBADF);
}
END_TEST

START_TEST(a_failed_xrc_domain_keeps_its_errno_and_is_retried)
{
	struct ibv_srq_init_attr srq = { .attr.max_wr = QUEUE_DEPTH };
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_XRC_RECV };
	struct rdma_cm_id *id = xrc_receiver(NULL);

	fake_xrc();
	inject_failure(VERB_open_xrcd, 1, ODD_ERROR);
	assert_fails(rdma_create_srq(id, NULL, &srq), ODD_ERROR);
	inject_failure(VERB_open_xrcd, 1, ODD_ERROR);
	assert_fails(rdma_create_qp(id, NULL, &qp), ODD_ERROR);
	create_xrc_srq(id);
	assert_ok(rdma_create_qp(id, NULL, &qp));
	ck_assert_uint_eq(count_successes(VERB_open_xrcd), 1);
	rdma_destroy_ep(id);
}
END_TEST

static const struct depths {
	int device_responder, device_initiator;
	uint8_t responder, initiator;
} depth_cases[] = {
	{ 256, 65536 + 4, 255, 255 },
	{ 3, 5, 3, 5 },
};
static const struct depths *depths;

static int query_with_depths(struct ibv_context *context, struct ibv_device_attr *attr)
{
	const int error = real_verbs.query_device(context, attr);

	attr->max_qp_rd_atom = depths->device_responder;
	attr->max_qp_init_rd_atom = depths->device_initiator;
	return error;
}

/* The difference "depth-limit". */
START_TEST(read_depths_default_to_the_limits_of_the_device_up_to_255)
{
	struct rdma_conn_param param = { .qp_num = unused_qp_number() };
	struct rdma_cm_event *request;
	struct pair pair;

	depths = &depth_cases[_i];
	injected_verbs.query_device = query_with_depths;
	pair.listener = open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	pair.client = open_client(pair.listener);

	if (depths->responder < RDMA_MAX_RESP_RES) {
		param.responder_resources = depths->responder + 1;
		assert_fails(rdma_connect(pair.client, &param), EINVAL);
	}
	param.responder_resources = RDMA_MAX_RESP_RES;
	param.initiator_depth = RDMA_MAX_INIT_DEPTH;
	assert_ok(rdma_connect(pair.client, &param));

	request = take_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	ck_assert_uint_eq(request->param.conn.initiator_depth, depths->responder);
	ck_assert_uint_eq(request->param.conn.responder_resources, depths->initiator);
	pair.server = request->id;
	assert_ok(rdma_ack_cm_event(request));
	pair_close(&pair);
}
END_TEST

static int use_the_device(void *unused)
{
	(void)unused;
	close_id(open_on_device(RDMA_PS_TCP));
	return 0;
}

/* The library calls this with the device list locked, so a wait for that lock would never end. */
static struct ibv_device **list_after_another_thread(int *count)
{
	struct background job;

	injected_verbs.get_device_list = real_verbs.get_device_list;
	background_start(&job, use_the_device, NULL);
	assert_ok(background_finish(&job));
	return real_verbs.get_device_list(count);
}

START_TEST(ids_on_a_device_that_is_in_use_do_not_wait_for_the_list)
{
	struct rdma_cm_id *first = open_on_device(RDMA_PS_TCP);

	injected_verbs.get_device_list = list_after_another_thread;
	rdma_free_devices(rdma_get_devices(NULL));
	ck_assert(injected_verbs.get_device_list == real_verbs.get_device_list);
	close_id(first);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_test(tests, the_index_tells_devices_with_one_guid_apart);
	tcase_add_test(tests, the_guid_decides_where_either_side_has_no_index);
	tcase_add_test(tests, a_zero_guid_gives_enodev);
	tcase_add_test(tests, rescans_give_each_device_once_and_in_order);
	tcase_add_test(tests, only_an_unknown_device_causes_a_rescan);
	tcase_add_test(tests, ids_on_a_device_that_is_in_use_do_not_wait_for_the_list);
	tcase_add_test(tests, a_device_that_cannot_be_opened_hides_no_other_and_is_retried);
	tcase_add_test(
		tests,
		a_device_that_is_out_of_memory_hides_no_other_but_other_exhaustion_fails_the_list);
	tcase_add_test(tests, each_failed_step_of_the_first_use_keeps_its_errno_and_is_retried);
	if (!fabric_has(FABRIC_IB_CM))
		return;
	tcase_add_test(tests, a_removed_device_releases_its_xrc_domain_and_then_its_pd);
	tcase_add_test(tests, a_failed_xrc_domain_keeps_its_errno_and_is_retried);
	add_table_test(tests, read_depths_default_to_the_limits_of_the_device_up_to_255,
		       depth_cases);
}

const struct test_suite devices_suite = { "devices", FABRIC_DEVICES, add_tests, true };
