// SPDX-License-Identifier: BSD-2-Clause
/* Qkeys of the application's choice. */
#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "datagrams.h"
#include "helpers.h"

#ifndef RDMA_CMA_HAS_QKEY
#error "the header does not announce the qkey field"
#endif

#define PRIVILEGED_QKEY	 0x80001234U
#define WITH_QKEY(value) (&(struct rdma_conn_param){ .qkey = (value) })

static const struct kind native_ud = { RDMA_PS_UDP, AF_IB };

/* Both sides have a QP, and the server has yet to answer. */
static struct pair requested_pair(uint32_t expected_qkey)
{
	struct pair pair = native_pair(DEFAULT_PKEY);

	create_qp(pair.client);
	pair_request(&pair, WITH_QKEY(expected_qkey));
	return pair;
}

static void assert_service_works(struct pair *pair, struct rdma_ud_param service, uint32_t qkey)
{
	ck_assert_uint_eq(service.qkey, qkey);
	ck_assert_uint_eq(query_qp(pair->client->qp).qkey, qkey);
	ck_assert_uint_eq(query_qp(pair->server->qp).qkey, qkey);
	assert_datagrams_flow(pair, service);
}

static void finish_with_qkey(struct pair *pair, uint32_t qkey)
{
	assert_service_works(pair, take_target(pair->client), qkey);
	pair_close(pair);
}

START_TEST(the_client_adopts_or_expects_the_services_qkey)
{
	static const struct {
		uint32_t connect, accept, result;
	} cases[] = {
		{ 0, 0, RDMA_UDP_QKEY },
		{ 0, CHOSEN_QKEY, CHOSEN_QKEY },
		{ CHOSEN_QKEY, CHOSEN_QKEY, CHOSEN_QKEY },
		{ RDMA_UDP_QKEY, 0, RDMA_UDP_QKEY },
		{ 0, RDMA_UDP_QKEY, RDMA_UDP_QKEY },
		{ 0, PRIVILEGED_QKEY, PRIVILEGED_QKEY },
	};
	struct pair pair = requested_pair(cases[_i].connect);

	assert_ok(rdma_accept(pair.server, WITH_QKEY(cases[_i].accept)));
	finish_with_qkey(&pair, cases[_i].result);
}
END_TEST

START_TEST(other_qkeys_are_dropped_in_either_partition)
{
	uint16_t pkey = _i ? second_pkey() : DEFAULT_PKEY;
	struct pair pair = native_pair(pkey);
	struct rdma_ud_param service;

	create_qp(pair.client);
	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, WITH_QKEY(CHOSEN_QKEY)));
	service = take_target(pair.client);
	for (int side = 0; side < 2; side++) {
		struct rdma_cm_id *id = side ? pair.server : pair.client;

		ck_assert_int_eq(query_qp(id->qp).pkey_index,
				 ibv_get_pkey_index(id->verbs, id->port_num, htobe16(pkey)));
	}
	assert_service_works(&pair, service, CHOSEN_QKEY);
	assert_qkey_is_dropped(&pair, service, RDMA_UDP_QKEY);
	assert_qkey_is_dropped(&pair, service, OTHER_QKEY);
	pair_close(&pair);
}
END_TEST

START_TEST(qps_made_afterwards_have_the_qkey)
{
	struct pair pair = native_pair(DEFAULT_PKEY);
	struct rdma_conn_param reply = { .qp_num = 77, .qkey = CHOSEN_QKEY };
	struct rdma_ud_param service;

	assert_ok(rdma_connect(pair.client, WITH_QKEY(_i ? CHOSEN_QKEY : 0)));
	pair.server = take_request(pair.listener);
	assert_ok(rdma_accept(pair.server, &reply));
	service = take_target(pair.client);
	ck_assert_uint_eq(service.qp_num, reply.qp_num);

	create_qp(pair.client);
	create_qp(pair.server);
	service.qp_num = pair.server->qp->qp_num;
	assert_service_works(&pair, service, CHOSEN_QKEY);
	pair_close(&pair);
}
END_TEST

START_TEST(each_request_has_a_qkey_of_its_own)
{
	struct pair first = requested_pair(0);
	struct pair second = { .listener = first.listener };

	second.client = open_towards(first.listener, NULL, port_address(native_ud, 1));
	create_qp(second.client);
	assert_ok(rdma_accept(first.server, WITH_QKEY(CHOSEN_QKEY)));
	pair_request(&second, NULL);
	assert_ok(rdma_accept(second.server, WITH_QKEY(OTHER_QKEY)));
	second.listener = NULL;
	finish_with_qkey(&second, OTHER_QKEY);
	finish_with_qkey(&first, CHOSEN_QKEY);
}
END_TEST

/* The qkey field overlaps the event's address handle. */
START_TEST(the_requests_own_parameters_give_the_default)
{
	struct pair pair = native_pair(DEFAULT_PKEY);
	struct rdma_cm_event *event;

	create_qp(pair.client);
	assert_ok(rdma_connect(pair.client, NULL));
	event = take_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	pair.server = event->id;
	create_qp(pair.server);
	event->param.conn.private_data_len = 0;
	assert_ok(rdma_accept(pair.server, &event->param.conn));
	assert_ok(rdma_ack_cm_event(event));
	finish_with_qkey(&pair, RDMA_UDP_QKEY);
}
END_TEST

static struct ibv_qp_attr initial_attributes(struct rdma_cm_id *id, uint32_t qkey)
{
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_INIT };
	int mask;

	assert_ok(rdma_init_qp_attr(id, &attributes, &mask));
	ck_assert_int_eq(mask, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	ck_assert_uint_eq(attributes.qkey, qkey);
	return attributes;
}

static struct ibv_qp *create_own_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr wanted = qp_attributes(IBV_QPT_UD);
	struct ibv_qp_attr attributes = initial_attributes(id, RDMA_UDP_QKEY);
	struct ibv_qp *qp;

	wanted.send_cq = ibv_create_cq(id->verbs, QUEUE_DEPTH, NULL, NULL, 0);
	wanted.recv_cq = wanted.send_cq;
	qp = ibv_create_qp(id->pd, &wanted);
	require(qp, "ibv_create_qp: %s", strerror(errno));
	assert_ok(ibv_modify_qp(qp, &attributes,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attributes.qp_state = IBV_QPS_RTR;
	assert_ok(ibv_modify_qp(qp, &attributes, IBV_QP_STATE));
	attributes.qp_state = IBV_QPS_RTS;
	assert_ok(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

START_TEST(init_qp_attr_reports_the_qkey_of_the_moment)
{
	struct pair pair = native_pair(_i ? second_pkey() : DEFAULT_PKEY);
	struct rdma_conn_param reply = { .qkey = CHOSEN_QKEY };
	struct ibv_qp *qps[2] = { create_own_qp(pair.client) };
	struct rdma_ud_param service;

	assert_ok(rdma_connect(pair.client, NULL));
	pair.server = take_request(pair.listener);
	qps[1] = create_own_qp(pair.server);
	reply.qp_num = qps[1]->qp_num;
	assert_ok(rdma_accept(pair.server, &reply));
	service = take_target(pair.client);

	for (int side = 0; side < 2; side++) {
		struct ibv_qp_attr attributes =
			initial_attributes(side ? pair.server : pair.client, CHOSEN_QKEY);

		ck_assert_int_eq(attributes.pkey_index,
				 ibv_get_pkey_index(qps[side]->context, attributes.port_num,
						    htobe16(_i ? second_pkey() : DEFAULT_PKEY)));
		assert_ok(ibv_modify_qp(qps[side], &attributes, IBV_QP_QKEY));
	}
	assert_qps_exchange(qps[0], qps[1], service);
	for (int side = 0; side < 2; side++) {
		struct ibv_cq *cq = qps[side]->send_cq;

		assert_ok(ibv_destroy_qp(qps[side]));
		assert_ok(ibv_destroy_cq(cq));
	}
	pair_close(&pair);
}
END_TEST

START_TEST(a_mismatch_is_an_address_error_that_the_service_never_sees)
{
	static const uint32_t expected[] = { OTHER_QKEY, OTHER_QKEY, RDMA_UDP_QKEY };
	static const uint32_t offered[] = { CHOSEN_QKEY, 0, CHOSEN_QKEY };
	struct pair pair = requested_pair(expected[_i]);
	struct rdma_cm_event *event;

	assert_ok(rdma_accept(pair.server, WITH_QKEY(offered[_i])));
	event = take_event(pair.client->channel, RDMA_CM_EVENT_ADDR_ERROR);
	ck_assert_int_eq(event->status, -EINVAL);
	ck_assert_uint_eq(event->param.ud.qp_num, 0);
	ck_assert_uint_eq(event->param.ud.ah_attr.dlid, 0);
	assert_ok(rdma_ack_cm_event(event));
	ck_assert_uint_eq(query_qp(pair.client->qp).qkey, expected[_i]);
	assert_no_event(pair.listener->channel);
	pair_close(&pair);
}
END_TEST

static void assert_conflicts(struct rdma_cm_id *id, bool accepting)
{
	long writes = count_writes();

	if (accepting)
		assert_fails(rdma_accept(id, WITH_QKEY(OTHER_QKEY)), EINVAL);
	else
		assert_fails(rdma_connect(id, WITH_QKEY(OTHER_QKEY)), EINVAL);
	assert_fails(set_qkey_option(id, OTHER_QKEY), EINVAL);
	require(count_writes() == writes, "a command reached the kernel");
}

START_TEST(a_conflict_sends_nothing_and_loses_nothing)
{
	struct pair pair = native_pair(DEFAULT_PKEY);

	create_qp(pair.client);
	assert_ok(set_qkey_option(pair.client, CHOSEN_QKEY));
	assert_conflicts(pair.client, false);
	pair_request(&pair, WITH_QKEY(CHOSEN_QKEY));
	assert_conflicts(pair.client, false);

	assert_ok(set_qkey_option(pair.server, CHOSEN_QKEY));
	assert_conflicts(pair.server, true);
	assert_ok(rdma_accept(pair.server, WITH_QKEY(CHOSEN_QKEY)));
	finish_with_qkey(&pair, CHOSEN_QKEY);
}
END_TEST

START_TEST(an_id_keeps_the_qkey_that_it_has_used)
{
	uint32_t qkey = _i ? CHOSEN_QKEY : RDMA_UDP_QKEY;
	struct pair pair = requested_pair(0);
	struct rdma_ud_param service;

	assert_ok(rdma_accept(pair.server, WITH_QKEY(_i ? qkey : 0)));
	service = take_target(pair.client);
	for (int accepting = 0; accepting < 2; accepting++) {
		struct rdma_cm_id *id = accepting ? pair.server : pair.client;

		assert_ok(set_qkey_option(id, qkey));
		assert_ok(set_qkey_option(id, 0));
		assert_conflicts(id, accepting);
		initial_attributes(id, qkey);
	}
	assert_service_works(&pair, service, qkey);
	pair_close(&pair);
}
END_TEST

START_TEST(a_failed_call_leaves_the_qkey_open)
{
	static const char too_much[UINT8_MAX];
	struct rdma_conn_param bad = { .private_data = too_much,
				       .private_data_len = sizeof(too_much),
				       .qkey = OTHER_QKEY };
	struct pair pair = native_pair(DEFAULT_PKEY);
	uint32_t second_try = _i ? CHOSEN_QKEY : 0;

	create_qp(pair.client);
	assert_fails(rdma_connect(pair.client, &bad), EINVAL);
	pair_request(&pair, WITH_QKEY(second_try));
	assert_fails(rdma_accept(pair.server, &bad), EINVAL);
	assert_ok(rdma_accept(pair.server, WITH_QKEY(second_try)));
	finish_with_qkey(&pair, _i ? CHOSEN_QKEY : RDMA_UDP_QKEY);
}
END_TEST

/* Here the QP has been given the qkey by the time that the kernel refuses. */
START_TEST(a_connect_without_a_route_leaves_the_qp_as_it_was)
{
	union address address = port_address(native_ud, 1);
	struct pair pair = { .listener = open_listener(RDMA_PS_UDP, address) };

	pair.client = open_bound(RDMA_PS_UDP, address);
	create_qp(pair.client);
	assert_fails(rdma_connect(pair.client, WITH_QKEY(OTHER_QKEY)), EINVAL);
	ck_assert_uint_eq(query_qp(pair.client->qp).qkey, RDMA_UDP_QKEY);
	resolve_from(pair.client, NULL, towards(pair.listener, address));
	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, NULL));
	finish_with_qkey(&pair, RDMA_UDP_QKEY);
}
END_TEST

START_TEST(a_native_id_joins_no_group)
{
	union address group = kind_address(native_ud, "ff12:601b:ffff::4711");
	struct rdma_cm_id *id = open_bound(RDMA_PS_UDP, port_address(native_ud, 1));

	assert_ok(set_qkey_option(id, CHOSEN_QKEY));
	assert_fails(rdma_join_multicast(id, &group.sa, NULL), EINVAL);
	assert_ok(set_qkey_option(id, 0));

	/*
	 * The kernel copies a group's settings from the broadcast group, which it finds only
	 * through an IP address.
	 */
	assert_fails(rdma_join_multicast(id, &group.sa, NULL), EADDRNOTAVAIL);
	assert_ok(set_qkey_option(id, OTHER_QKEY));
	close_id(id);
}
END_TEST

START_TEST(a_caller_that_bypasses_the_header_sets_the_option)
{
	__typeof__(rdma_connect) *bare_connect = dlsym(RTLD_DEFAULT, "rdma_connect");
	__typeof__(rdma_accept) *bare_accept = dlsym(RTLD_DEFAULT, "rdma_accept");
	__typeof__(rdma_set_option) *set_option = dlsym(RTLD_DEFAULT, "rdma_set_option");
	struct pair pair = native_pair(DEFAULT_PKEY);
	uint32_t qkey = _i ? CHOSEN_QKEY : 0;

	/* The fields are never read, whether or not the option is set. */
	create_qp(pair.client);
	assert_ok(set_option(pair.client, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &qkey, 4));
	assert_ok(bare_connect(pair.client, WITH_QKEY(OTHER_QKEY)));
	pair.server = take_request(pair.listener);
	assert_ok(set_option(pair.server, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &qkey, 4));
	create_qp(pair.server);
	assert_ok(bare_accept(pair.server, WITH_QKEY(OTHER_QKEY + 1)));
	finish_with_qkey(&pair, _i ? CHOSEN_QKEY : RDMA_UDP_QKEY);
}
END_TEST

START_TEST(the_option_takes_exactly_four_bytes)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_UDP);
	uint64_t wide = CHOSEN_QKEY;

	assert_fails(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &wide, 8), EINVAL);
	assert_fails(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &wide, 2), EINVAL);
	assert_fails(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, NULL, 4), EINVAL);
	assert_fails(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, NULL, 0), EINVAL);
	close_id(id);
}
END_TEST

/* The two sides disagree, by field and by option, which would show if either counted. */
START_TEST(other_ids_ignore_the_qkey)
{
	struct kind kind = kinds[_i];
	struct pair pair = { .listener = open_listener(kind.ps, port_address(kind, 1)) };

	pair.client = open_towards(pair.listener, NULL, port_address(kind, 1));
	assert_ok(set_qkey_option(pair.client, OTHER_QKEY + 1));
	create_qp(pair.client);
	pair_request(&pair, WITH_QKEY(OTHER_QKEY));
	assert_ok(set_qkey_option(pair.server, CHOSEN_QKEY + 1));
	if (kind.ps == RDMA_PS_UDP) {
		assert_ok(rdma_accept(pair.server, WITH_QKEY(CHOSEN_QKEY)));
		finish_with_qkey(&pair, RDMA_UDP_QKEY);
		return;
	}
	pair_accept(&pair, WITH_QKEY(CHOSEN_QKEY));
	assert_message_passes(pair.client, pair.server);
	pair_disconnect(&pair);
	pair_close(&pair);
}
END_TEST

START_TEST(an_ip_clients_qp_is_tied_to_the_default)
{
	struct pair pair = { .listener = open_listener(RDMA_PS_UDP, port_address(native_ud, 1)) };

	pair.client = open_towards(pair.listener, NULL, fabric_address(FIRST_DEVICE, AF_INET));
	if (_i)
		create_qp(pair.client);
	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, WITH_QKEY(CHOSEN_QKEY)));
	if (_i) {
		expect_status(pair.client, RDMA_CM_EVENT_ADDR_ERROR, -EINVAL);
	} else {
		ck_assert_uint_eq(take_target(pair.client).qkey, CHOSEN_QKEY);
		create_qp(pair.client);
	}
	ck_assert_uint_eq(query_qp(pair.client->qp).qkey, RDMA_UDP_QKEY);
	pair_close(&pair);
}
END_TEST

static struct rdma_cm_id *create_endpoint(union address address, int ps, int flags)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_UD);
	struct rdma_addrinfo info = {
		.ai_flags = flags,
		.ai_family = AF_IB,
		.ai_qp_type = IBV_QPT_UD,
		.ai_port_space = ps,
	};
	struct rdma_cm_id *id;

	*(flags & RAI_PASSIVE ? &info.ai_src_addr : &info.ai_dst_addr) = &address.sa;
	*(flags & RAI_PASSIVE ? &info.ai_src_len : &info.ai_dst_len) = sizeof(address.sib);
	assert_ok(rdma_create_ep(&id, &info, NULL, &attributes));
	return id;
}

static int connect_expecting_chosen(void *id)
{
	return rdma_connect(id, WITH_QKEY(CHOSEN_QKEY));
}

START_TEST(synchronous_ids_take_a_qkey_in_both_port_spaces)
{
	struct kind kind = { _i & 1 ? RDMA_PS_IB : RDMA_PS_UDP, AF_IB };
	union address address = port_address(kind, 1);
	struct pair pair = { .listener = create_endpoint(address, kind.ps, RAI_PASSIVE) };
	bool agree = _i & 2;
	struct background connecting;

	assert_ok(rdma_listen(pair.listener, 0));
	pair.client = create_endpoint(towards(pair.listener, address), kind.ps, 0);
	background_start(&connecting, connect_expecting_chosen, pair.client);
	assert_ok(rdma_get_request(pair.listener, &pair.server));
	assert_ok(rdma_accept(pair.server, WITH_QKEY(agree ? CHOSEN_QKEY : OTHER_QKEY)));
	if (agree) {
		assert_ok(background_finish(&connecting));
		assert_service_works(&pair, pair.client->event->param.ud, CHOSEN_QKEY);
	} else {
		assert_fails(background_finish(&connecting), EINVAL);
		ck_assert_int_eq(pair.client->event->event, RDMA_CM_EVENT_ADDR_ERROR);
	}
	rdma_destroy_ep(pair.server);
	rdma_destroy_ep(pair.client);
	rdma_destroy_ep(pair.listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_option_takes_exactly_four_bytes);
	if (!fabric_has(FABRIC_INFINIBAND)) {
		tcase_add_loop_test(tests, other_ids_ignore_the_qkey, 0, kind_count());
		return;
	}
	/* The last kind is native UD. */
	tcase_add_loop_test(tests, other_ids_ignore_the_qkey, 0, kind_count() - 1);
	tcase_add_loop_test(tests, the_client_adopts_or_expects_the_services_qkey, 0, 6);
	tcase_add_loop_test(tests, other_qkeys_are_dropped_in_either_partition, 0, 2);
	tcase_add_loop_test(tests, qps_made_afterwards_have_the_qkey, 0, 2);
	tcase_add_test(tests, each_request_has_a_qkey_of_its_own);
	tcase_add_test(tests, the_requests_own_parameters_give_the_default);
	tcase_add_loop_test(tests, init_qp_attr_reports_the_qkey_of_the_moment, 0, 2);
	tcase_add_loop_test(tests, a_mismatch_is_an_address_error_that_the_service_never_sees, 0,
			    3);
	tcase_add_test(tests, a_conflict_sends_nothing_and_loses_nothing);
	tcase_add_loop_test(tests, an_id_keeps_the_qkey_that_it_has_used, 0, 2);
	tcase_add_loop_test(tests, a_failed_call_leaves_the_qkey_open, 0, 2);
	tcase_add_test(tests, a_connect_without_a_route_leaves_the_qp_as_it_was);
	tcase_add_test(tests, a_native_id_joins_no_group);
	tcase_add_loop_test(tests, a_caller_that_bypasses_the_header_sets_the_option, 0, 2);
	tcase_add_loop_test(tests, an_ip_clients_qp_is_tied_to_the_default, 0, 2);
	tcase_add_loop_test(tests, synchronous_ids_take_a_qkey_in_both_port_spaces, 0, 4);
}

const struct test_suite qkey_suite = {
	.name = "qkey",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};

/* Before any device is opened, since the kernel refuses a descriptor of other credentials. */
static void give_up_net_raw(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	assert_ok((int)syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(CAP_NET_RAW)].effective &= ~CAP_TO_MASK(CAP_NET_RAW);
	assert_ok((int)syscall(SYS_capset, &header, sets));
}

START_TEST(a_privileged_qkey_needs_net_raw)
{
	struct pair pair;

	give_up_net_raw();
	pair = native_pair(DEFAULT_PKEY);
	create_qp(pair.client);
	assert_fails(rdma_connect(pair.client, WITH_QKEY(PRIVILEGED_QKEY)), EPERM);
	pair_request(&pair, NULL);
	assert_fails(rdma_accept(pair.server, WITH_QKEY(PRIVILEGED_QKEY)), EPERM);
	assert_ok(rdma_accept(pair.server, WITH_QKEY(CHOSEN_QKEY)));
	finish_with_qkey(&pair, CHOSEN_QKEY);
}
END_TEST

static void add_privilege_tests(TCase *tests)
{
	tcase_add_test(tests, a_privileged_qkey_needs_net_raw);
}

const struct test_suite qkey_privilege_suite = {
	.name = "qkey_privilege",
	.needs = FABRIC_INFINIBAND,
	.add_tests = add_privilege_tests,
	.fresh_process = true,
};
