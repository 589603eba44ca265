// SPDX-License-Identifier: BSD-2-Clause
/* Enhanced connection establishment. The kernel carries the options even if no device has any. */
#include "suites.h"

#define VENDOR	       0x123456
#define CLIENT_OPTIONS 0x89abcdef
#define SERVER_OPTIONS 0x01020304

static int set_local(struct rdma_cm_id *id, uint32_t options)
{
	struct ibv_ece ece = { .vendor_id = VENDOR, .options = options };

	return rdma_set_local_ece(id, &ece);
}

static void assert_remote(struct rdma_cm_id *id, uint32_t vendor, uint32_t options)
{
	struct ibv_ece ece = { .vendor_id = 1, .options = 1, .comp_mask = 1 };

	assert_ok(rdma_get_remote_ece(id, &ece));
	ck_assert_uint_eq(ece.vendor_id, vendor);
	ck_assert_uint_eq(ece.options, options);
	ck_assert_uint_eq(ece.comp_mask, 0);
}

static struct pair request_with_options(void)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param param = { .qp_num = 0x1001 };

	rdma_destroy_qp(pair.client);
	assert_ok(set_local(pair.client, CLIENT_OPTIONS));
	assert_ok(rdma_connect(pair.client, &param));
	pair.server = take_request(pair.listener);
	return pair;
}

START_TEST(options_travel_in_the_request_and_the_reply)
{
	struct pair pair = request_with_options();
	struct rdma_conn_param param = { .qp_num = 0x1002 };

	assert_remote(pair.server, VENDOR, CLIENT_OPTIONS);
	assert_remote(pair.client, 0, 0);
	assert_ok(set_local(pair.server, SERVER_OPTIONS));
	assert_ok(rdma_accept(pair.server, &param));
	expect_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	assert_remote(pair.client, VENDOR, SERVER_OPTIONS);
	pair_close(&pair);
}
END_TEST

START_TEST(a_device_without_that_vendors_ece_accepts_with_no_options)
{
	struct pair pair = request_with_options();

	create_qp(pair.server);
	assert_ok(rdma_accept(pair.server, NULL));
	expect_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	assert_remote(pair.client, VENDOR, 0);
	pair_close(&pair);
}
END_TEST

static struct ibv_ece ece_of(struct ibv_qp *qp)
{
	struct ibv_ece ece = { 0 };

	assert_ok(ibv_query_ece(qp, &ece));
	return ece;
}

/* Makes the client's QP, and so its request, offer only these options. */
static void offer(struct rdma_cm_id *id, uint32_t options, struct rdma_conn_param *param)
{
	struct ibv_ece ece = ece_of(id->qp);

	ck_assert_uint_ne(ece.options & ~options, 0);
	ece.options = options;
	*param = (struct rdma_conn_param){ .qp_num = id->qp->qp_num };
	rdma_destroy_qp(id);
	assert_ok(rdma_set_local_ece(id, &ece));
}

START_TEST(a_servers_qp_keeps_only_the_options_that_both_ends_have)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	const struct ibv_ece device = ece_of(pair.client->qp);
	const uint32_t wanted = 0x80000005;
	struct rdma_conn_param param;

	offer(pair.client, wanted, &param);
	assert_ok(rdma_connect(pair.client, &param));
	pair.server = take_request(pair.listener);
	create_qp(pair.server);
	assert_ok(rdma_accept(pair.server, NULL));
	expect_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	ck_assert_uint_eq(ece_of(pair.server->qp).options, wanted & device.options);
	assert_remote(pair.client, device.vendor_id, wanted & device.options);
	pair_close(&pair);
}
END_TEST

START_TEST(a_clients_qp_takes_the_options_of_the_reply)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_ece ece = ece_of(pair.client->qp);

	assert_ok(rdma_connect(pair.client, NULL));
	pair.server = take_request(pair.listener);
	assert_remote(pair.server, ece.vendor_id, ece.options);
	ece.options &= 6;
	assert_ok(rdma_set_local_ece(pair.server, &ece));
	assert_ok(rdma_accept(pair.server, &(struct rdma_conn_param){ .qp_num = 0x1002 }));
	expect_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	ck_assert_uint_eq(ece_of(pair.client->qp).options, 6);
	pair_close(&pair);
}
END_TEST

START_TEST(rejecting_the_options_has_its_own_reason)
{
	struct pair pair = request_with_options();

	assert_ok(rdma_reject_ece(pair.server, NULL, 0));
	expect_status(pair.client, RDMA_CM_EVENT_REJECTED, REJECT_ECE);
	pair_close(&pair);
}
END_TEST

START_TEST(bad_options_and_ids_with_a_qp_are_refused)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_ece no_vendor = { .options = 1 };
	struct ibv_ece extended = { .vendor_id = VENDOR, .comp_mask = 1 };

	assert_fails(rdma_set_local_ece(id, &no_vendor), EINVAL);
	assert_fails(rdma_set_local_ece(id, &extended), EINVAL);
	create_qp(id);
	assert_fails(set_local(id, CLIENT_OPTIONS), EINVAL);
	assert_fails(rdma_get_remote_ece(id, &extended), EINVAL);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, options_travel_in_the_request_and_the_reply);
	tcase_add_test(tests, a_device_without_that_vendors_ece_accepts_with_no_options);
	tcase_add_test(tests, rejecting_the_options_has_its_own_reason);
	tcase_add_test(tests, bad_options_and_ids_with_a_qp_are_refused);
	/* No device of the guest has ECE. */
	if (!on_simulator())
		return;
	tcase_add_test(tests, a_servers_qp_keeps_only_the_options_that_both_ends_have);
	tcase_add_test(tests, a_clients_qp_takes_the_options_of_the_reply);
}

const struct test_suite ece_suite = {
	.name = "ece",
	.needs = FABRIC_IB_CM,
	.add_tests = add_tests,
};
