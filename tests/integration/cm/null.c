// SPDX-License-Identifier: BSD-2-Clause
/* NULL in the place of each pointer that a call needs. */
#include <rdma/rdma_verbs.h>

#include "suites.h"

#define assert_invalid(call) assert_fails(call, EINVAL)

START_TEST(a_null_id_is_refused_by_the_connection_calls)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_event_channel *channel = open_channel();
	struct rdma_conn_param param = { 0 };
	struct rdma_cm_id *child;

	assert_invalid(rdma_destroy_id(NULL));
	assert_invalid(rdma_migrate_id(NULL, channel));
	assert_invalid(rdma_migrate_id(NULL, NULL));
	assert_invalid(set_int_option(NULL, RDMA_OPTION_ID_AFONLY, 1));
	assert_invalid(rdma_bind_addr(NULL, &address.sa));
	assert_invalid(rdma_resolve_addr(NULL, NULL, &address.sa, RESOLVE_TIMEOUT_MS));
	assert_invalid(rdma_resolve_route(NULL, RESOLVE_TIMEOUT_MS));
	assert_invalid(rdma_listen(NULL, 0));
	assert_invalid(rdma_get_request(NULL, &child));
	assert_invalid(rdma_connect(NULL, &param));
	assert_invalid(rdma_accept(NULL, &param));
	assert_invalid(rdma_establish(NULL));
	assert_invalid(rdma_reject(NULL, NULL, 0));
	assert_invalid(rdma_reject_ece(NULL, NULL, 0));
	assert_invalid(rdma_notify(NULL, IBV_EVENT_COMM_EST));
	assert_invalid(rdma_disconnect(NULL));
	ck_assert_int_eq(rdma_get_src_port(NULL), 0);
	ck_assert_int_eq(rdma_get_dst_port(NULL), 0);
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(null_is_refused_by_the_queue_calls)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr qp = qp_attributes(IBV_QPT_RC);
	struct ibv_qp_init_attr_ex qp_ex = { .cap = qp.cap, .qp_type = IBV_QPT_RC };
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq_init_attr_ex srq_ex = {
		.attr = srq.attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE,
	};
	struct ibv_qp_attr state = { .qp_state = IBV_QPS_INIT };
	struct ibv_ece ece = { .vendor_id = 1 };
	int mask;

	assert_invalid(rdma_create_qp(NULL, id->pd, &qp));
	assert_invalid(rdma_create_qp(id, id->pd, NULL));
	assert_invalid(rdma_create_qp_ex(NULL, &qp_ex));
	assert_invalid(rdma_create_qp_ex(id, NULL));
	assert_invalid(rdma_create_srq(NULL, id->pd, &srq));
	assert_invalid(rdma_create_srq(id, id->pd, NULL));
	assert_invalid(rdma_create_srq_ex(NULL, &srq_ex));
	assert_invalid(rdma_create_srq_ex(id, NULL));
	assert_invalid(rdma_init_qp_attr(NULL, &state, &mask));
	assert_invalid(rdma_init_qp_attr(id, NULL, &mask));
	assert_invalid(rdma_init_qp_attr(id, &state, NULL));
	assert_invalid(rdma_set_local_ece(NULL, &ece));
	assert_invalid(rdma_set_local_ece(id, NULL));
	assert_invalid(rdma_get_remote_ece(NULL, &ece));
	assert_invalid(rdma_get_remote_ece(id, NULL));
	create_qp(id);
	close_id(id);
}
END_TEST

START_TEST(null_is_refused_by_the_multicast_calls)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	union address group = parse_address("239.1.2.3", 0);
	struct rdma_cm_join_mc_attr_ex attributes = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
	};

	assert_invalid(rdma_join_multicast(NULL, &group.sa, NULL));
	assert_invalid(rdma_join_multicast(id, NULL, NULL));
	assert_invalid(rdma_join_multicast_ex(id, NULL, NULL));
	assert_invalid(rdma_join_multicast_ex(id, &attributes, NULL));
	attributes.addr = &group.sa;
	assert_invalid(rdma_join_multicast_ex(NULL, &attributes, NULL));
	assert_invalid(rdma_leave_multicast(NULL, &group.sa));
	assert_invalid(rdma_leave_multicast(id, NULL));
	close_id(id);
}
END_TEST

START_TEST(null_addresses_and_values_leave_the_id_usable)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_invalid(rdma_bind_addr(id, NULL));
	assert_invalid(rdma_resolve_addr(id, NULL, NULL, RESOLVE_TIMEOUT_MS));
	assert_invalid(rdma_resolve_addr(id, &address.sa, NULL, RESOLVE_TIMEOUT_MS));
	assert_invalid(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, NULL, 1));
	resolve_route(id, address);
	close_id(id);
}
END_TEST

START_TEST(a_null_result_pointer_loses_no_event)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct rdma_cm_id *client = open_client(listener);
	struct rdma_cm_event *event;
	struct rdma_cm_id *server;

	create_qp(client);
	assert_ok(rdma_connect(client, NULL));
	await_queued_event(listener->channel);
	assert_invalid(rdma_create_id(client->channel, NULL, NULL, RDMA_PS_TCP));
	assert_invalid(rdma_get_cm_event(NULL, &event));
	assert_invalid(rdma_get_cm_event(listener->channel, NULL));
	assert_invalid(rdma_ack_cm_event(NULL));
	assert_invalid(rdma_get_request(listener, NULL));
	await_queued_event(listener->channel);
	assert_ok(rdma_get_request(listener, &server));
	destroy_id(server);
	destroy_id(listener);
	close_id(client);
}
END_TEST

START_TEST(null_is_refused_by_the_endpoint_calls)
{
	const char *host = fabric_address_text(FIRST_DEVICE, AF_INET);
	struct rdma_addrinfo empty = { .ai_qp_type = IBV_QPT_RC, .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	assert_invalid(rdma_getaddrinfo(NULL, NULL, NULL, &info));
	assert_invalid(rdma_getaddrinfo(host, "1", NULL, NULL));
	assert_ok(rdma_getaddrinfo(host, "1", NULL, &info));
	assert_invalid(rdma_create_ep(NULL, info, NULL, NULL));
	assert_invalid(rdma_create_ep(&id, NULL, NULL, NULL));
	assert_invalid(rdma_create_ep(&id, &empty, NULL, NULL));
	empty.ai_flags = RAI_PASSIVE;
	assert_invalid(rdma_create_ep(&id, &empty, NULL, NULL));
	rdma_freeaddrinfo(info);
}
END_TEST

START_TEST(calls_with_no_result_ignore_null_and_missing_queues)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	int descriptors = count_descriptors("");

	rdma_destroy_event_channel(NULL);
	rdma_destroy_qp(NULL);
	rdma_destroy_srq(NULL);
	rdma_destroy_ep(NULL);
	rdma_freeaddrinfo(NULL);
	rdma_free_devices(NULL);
	rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	create_qp(id);
	close_id(id);
}
END_TEST

static void assert_transfers_are_refused(struct rdma_cm_id *id, struct ibv_mr *mr)
{
	struct ibv_sge entry = { (uintptr_t)mr->addr, 1, mr->lkey };
	struct ibv_ah ah = { 0 };
	struct ibv_wc completion;

	assert_invalid(rdma_post_recvv(id, NULL, &entry, 1));
	assert_invalid(rdma_post_sendv(id, NULL, &entry, 1, 0));
	assert_invalid(rdma_post_readv(id, NULL, &entry, 1, 0, 0, 0));
	assert_invalid(rdma_post_writev(id, NULL, &entry, 1, 0, 0, 0));
	assert_invalid(rdma_post_recv(id, NULL, mr->addr, 1, mr));
	assert_invalid(rdma_post_send(id, NULL, mr->addr, 1, mr, 0));
	assert_invalid(rdma_post_read(id, NULL, mr->addr, 1, mr, 0, 0, 0));
	assert_invalid(rdma_post_write(id, NULL, mr->addr, 1, mr, 0, 0, 0));
	assert_invalid(rdma_post_ud_send(id, NULL, mr->addr, 1, mr, 0, &ah, 0));
	assert_invalid(rdma_get_send_comp(id, &completion));
	assert_invalid(rdma_get_recv_comp(id, &completion));
}

START_TEST(null_and_missing_queues_are_refused_by_the_inline_helpers)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	char byte = 0;
	struct ibv_mr *mr = rdma_reg_msgs(id, &byte, 1);

	assert_fails_null(rdma_reg_msgs(NULL, &byte, 1), EINVAL);
	assert_fails_null(rdma_reg_read(NULL, &byte, 1), EINVAL);
	assert_fails_null(rdma_reg_write(NULL, &byte, 1), EINVAL);
	assert_invalid(rdma_dereg_mr(NULL));
	assert_transfers_are_refused(NULL, mr);
	assert_transfers_are_refused(id, mr);

	create_qp(id);
	assert_invalid(rdma_post_recvv(id, NULL, NULL, 1));
	assert_invalid(rdma_post_sendv(id, NULL, NULL, 1, 0));
	assert_invalid(rdma_post_recv(id, NULL, &byte, 1, NULL));
	assert_invalid(rdma_post_read(id, NULL, &byte, 1, NULL, 0, 0, 0));
	assert_invalid(rdma_post_ud_send(id, NULL, &byte, 1, mr, 0, NULL, 0));
	assert_invalid(rdma_get_send_comp(id, NULL));
	assert_invalid(rdma_get_recv_comp(id, NULL));
	assert_ok(rdma_dereg_mr(mr));
	close_id(id);
}
END_TEST

START_TEST(null_private_data_is_never_read)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param param = { .private_data_len = UINT8_MAX };

	/*
	 * Programs leave the length unset beside a NULL pointer, so connect and accept take it as
	 * 0.
	 */
	pair_request(&pair, &param);
	pair_accept(&pair, &param);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, null_and_missing_queues_are_refused_by_the_inline_helpers);
	tcase_add_test(tests, null_private_data_is_never_read);
	tcase_add_test(tests, a_null_id_is_refused_by_the_connection_calls);
	tcase_add_test(tests, null_is_refused_by_the_queue_calls);
	tcase_add_test(tests, null_is_refused_by_the_multicast_calls);
	tcase_add_test(tests, null_addresses_and_values_leave_the_id_usable);
	tcase_add_test(tests, a_null_result_pointer_loses_no_event);
	tcase_add_test(tests, null_is_refused_by_the_endpoint_calls);
	tcase_add_test(tests, calls_with_no_result_ignore_null_and_missing_queues);
}

const struct test_suite null_suite = {
	.name = "null",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
