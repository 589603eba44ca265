// SPDX-License-Identifier: BSD-2-Clause
/* rdma_create_ep, rdma_get_request and rdma_destroy_ep. */
#include <rdma/rdma_verbs.h>

#include "suites.h"

static struct rdma_cm_id *listening_endpoint(struct rdma_addrinfo hints, struct ibv_pd *pd,
					     struct ibv_qp_init_attr *attributes)
{
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	hints.ai_flags = RAI_PASSIVE;
	assert_ok(rdma_getaddrinfo(fabric_address_text(FIRST_DEVICE, hints.ai_family), "0", &hints,
				   &info));
	assert_ok(rdma_create_ep(&id, info, pd, attributes));
	rdma_freeaddrinfo(info);
	ck_assert_ptr_null(id->qp);
	assert_ok(rdma_listen(id, 0));
	return id;
}

/* Returns the address information for reaching a listener. It points into the listener's id. */
static struct rdma_addrinfo way_to(struct rdma_cm_id *listener)
{
	struct sockaddr *address = rdma_get_local_addr(listener);

	return (struct rdma_addrinfo){
		.ai_family = address->sa_family,
		.ai_qp_type = listener->qp_type,
		.ai_port_space = listener->ps,
		.ai_dst_addr = address,
		.ai_dst_len = address_size(address),
	};
}

static struct rdma_cm_id *active_endpoint(struct rdma_addrinfo info)
{
	/* The address information decides the type, whatever the attributes say. */
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_UC);
	struct rdma_cm_id *id;

	assert_ok(rdma_create_ep(&id, &info, NULL, &attributes));
	ck_assert_int_eq(id->qp->qp_type, info.ai_qp_type);
	return id;
}

static struct pair connect_endpoints(struct rdma_cm_id *listener)
{
	struct pair pair = { .listener = listener, .client = active_endpoint(way_to(listener)) };
	struct background call;

	background_start(&call, connect_by_default, pair.client);
	assert_ok(rdma_get_request(listener, &pair.server));
	assert_ok(rdma_accept(pair.server, NULL));
	assert_ok(background_finish(&call));
	return pair;
}

static void destroy_ends(struct pair *pair)
{
	rdma_destroy_ep(pair->client);
	rdma_destroy_ep(pair->server);
}

START_TEST(each_request_gets_its_own_qp_and_cqs)
{
	struct ibv_qp_init_attr template = qp_attributes(IBV_QPT_RC);
	struct rdma_cm_id *listener =
		listening_endpoint((struct rdma_addrinfo){ .ai_family = FAMILY }, NULL, &template);
	int descriptors = count_descriptors("");
	struct pair first, second;

	ck_assert(!template.send_cq && !template.recv_cq);
	/* The listener must have copied the template. */
	memset(&template, 0xff, sizeof(template));
	first = connect_endpoints(listener);
	second = connect_endpoints(listener);
	ck_assert_ptr_ne(first.server->qp->send_cq, second.server->qp->send_cq);
	ck_assert_ptr_ne(first.server->qp->recv_cq, second.server->qp->recv_cq);
	assert_message_passes(first.client, first.server);
	destroy_ends(&first);
	assert_message_passes(second.client, second.server);
	destroy_ends(&second);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	rdma_destroy_ep(listener);
}
END_TEST

START_TEST(children_use_the_listeners_pd)
{
	struct ibv_qp_init_attr template = qp_attributes(IBV_QPT_RC);
	struct ibv_pd *pd = ibv_alloc_pd(listed_context(FIRST_DEVICE));
	struct pair pair =
		connect_endpoints(listening_endpoint((struct rdma_addrinfo){ 0 }, pd, &template));

	ck_assert_ptr_eq(pair.server->qp->pd, pd);
	destroy_ends(&pair);
	rdma_destroy_ep(pair.listener);
	assert_ok(ibv_dealloc_pd(pd));
}
END_TEST

START_TEST(datagram_endpoints_work_in_both_port_spaces)
{
	struct rdma_addrinfo hints = {
		.ai_qp_type = IBV_QPT_UD,
		.ai_port_space = _i ? RDMA_PS_IB : RDMA_PS_UDP,
	};
	struct ibv_qp_init_attr template = qp_attributes(IBV_QPT_UD);
	struct pair pair = connect_endpoints(listening_endpoint(hints, NULL, &template));

	assert_datagram_passes(pair.client, &pair.client->event->param.ud, pair.server);
	destroy_ends(&pair);
	rdma_destroy_ep(pair.listener);
}
END_TEST

START_TEST(without_attributes_there_is_no_qp_and_destroy_takes_a_later_srq)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_pd *pd = ibv_alloc_pd(listener->verbs);
	struct rdma_addrinfo info = way_to(listener);
	struct rdma_cm_id *id;

	assert_ok(rdma_create_ep(&id, &info, NULL, NULL));
	ck_assert_ptr_null(id->qp);
	assert_holds(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_ok(rdma_create_srq(id, pd, &srq));
	create_qp(id);
	rdma_destroy_ep(id);
	/* This fails while an SRQ or a QP uses the PD. */
	assert_ok(ibv_dealloc_pd(pd));
	destroy_id(listener);
}
END_TEST

START_TEST(a_failed_create_keeps_its_errno_and_leaks_nothing)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct ibv_qp_init_attr too_wide = qp_attributes(IBV_QPT_RC);
	union address unrouted = parse_address(UNROUTED_ADDRESS, 1);
	struct rdma_addrinfo info = way_to(listener);
	int descriptors = count_descriptors("");
	struct rdma_cm_id *id;

	too_wide.cap.max_send_sge = 10000;
	assert_fails(rdma_create_ep(&id, &info, NULL, &too_wide), EINVAL);
	info.ai_dst_addr = &unrouted.sa;
	assert_fails(rdma_create_ep(&id, &info, NULL, NULL), ENETUNREACH);
	info.ai_flags = RAI_PASSIVE;
	info.ai_src_addr = rdma_get_local_addr(listener);
	info.ai_src_len = address_size(info.ai_src_addr);
	assert_fails(rdma_create_ep(&id, &info, NULL, &too_wide), EADDRINUSE);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	destroy_id(listener);
}
END_TEST

/* An endpoint whose connect data is the start of the pattern. */
static struct rdma_cm_id *endpoint_with_prefix(struct rdma_cm_id *listener, uint8_t length)
{
	struct rdma_addrinfo info = way_to(listener);
	uint8_t prefix[UINT8_MAX];

	memcpy(prefix, param_with_data(length).private_data, length);
	info.ai_connect = prefix;
	info.ai_connect_len = length;
	return active_endpoint(info);
}

START_TEST(connect_data_goes_in_front_of_the_callers)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct rdma_cm_id *client = endpoint_with_prefix(listener, 10);
	struct rdma_conn_param too_long = param_with_data(250);
	struct rdma_conn_param rest = param_with_data(6);
	const struct rdma_conn_param *seen;
	struct rdma_cm_id *server;

	rest.private_data = (const uint8_t *)rest.private_data + 10;
	set_nonblocking(client->channel);
	assert_fails(rdma_connect(client, &too_long), EINVAL);
	assert_fails(rdma_connect(client, &rest), EAGAIN);
	assert_ok(rdma_get_request(listener, &server));
	seen = &server->event->param.conn;
	assert_pattern(seen->private_data, seen->private_data_len, 16);
	rdma_destroy_ep(server);
	rdma_destroy_ep(client);
	/* Data that was never sent is freed too. */
	rdma_destroy_ep(endpoint_with_prefix(listener, 10));
	destroy_id(listener);
}
END_TEST

START_TEST(a_given_route_is_installed)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct rdma_addrinfo info = way_to(listener);
	struct rdma_cm_id *id = active_endpoint(info);
	struct ibv_path_data path = marked_path(id);

	rdma_destroy_ep(id);
	info.ai_route = &path;
	info.ai_route_len = sizeof(path);
	id = active_endpoint(info);
	ck_assert_int_eq(id->route.path_rec->mtu, MARKED_MTU);
	assert_no_event(id->channel);
	rdma_destroy_ep(id);
	destroy_id(listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_for_each_family(tests, each_request_gets_its_own_qp_and_cqs);
	tcase_add_test(tests, children_use_the_listeners_pd);
	tcase_add_test(tests, without_attributes_there_is_no_qp_and_destroy_takes_a_later_srq);
	tcase_add_test(tests, a_failed_create_keeps_its_errno_and_leaks_nothing);
	tcase_add_test(tests, connect_data_goes_in_front_of_the_callers);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_loop_test(tests, datagram_endpoints_work_in_both_port_spaces, 0, 2);
		tcase_add_test(tests, a_given_route_is_installed);
	}
}

const struct test_suite endpoint_suite = {
	.name = "endpoint",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
