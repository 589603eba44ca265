// SPDX-License-Identifier: BSD-2-Clause
/* rdma_set_option. */
#include <arpa/inet.h>

#include "suites.h"

static int set_byte_option(struct rdma_cm_id *id, int name, uint8_t value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof(value));
}

static struct rdma_cm_id *open_with_option(int name, int value)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_ok(set_int_option(id, name, value));
	return id;
}

/* Connects a client that set the option before it resolved anything. */
static struct pair connect_with_option(int name, uint8_t value)
{
	struct pair pair = {
		.listener = open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET)),
		.client = open_id(RDMA_PS_TCP),
	};

	assert_ok(set_byte_option(pair.client, name, value));
	resolve_route(pair.client, listener_address(pair.listener));
	create_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	return pair;
}

START_TEST(unknown_options_and_wrong_lengths_are_refused)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	int value = 1;

	assert_fails(rdma_set_option(id, 99, RDMA_OPTION_ID_TOS, &value, 1), ENOSYS);
	assert_fails(set_int_option(id, 99, 1), ENOSYS);
	assert_fails(set_int_option(id, RDMA_OPTION_ID_TOS, 1), EINVAL);
	assert_fails(set_int_option(id, RDMA_OPTION_ID_ACK_TIMEOUT, 1), EINVAL);
	assert_fails(set_byte_option(id, RDMA_OPTION_ID_REUSEADDR, 1), EINVAL);
	assert_fails(set_byte_option(id, RDMA_OPTION_ID_AFONLY, 1), EINVAL);
	assert_ok(set_byte_option(id, RDMA_OPTION_ID_TOS, 1));
	close_id(id);
}
END_TEST

START_TEST(reuseaddr_shares_a_port_until_one_owner_listens)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *one = open_with_option(RDMA_OPTION_ID_REUSEADDR, 1);
	struct rdma_cm_id *two = open_with_option(RDMA_OPTION_ID_REUSEADDR, 1);

	assert_ok(rdma_bind_addr(one, &address.sa));
	assert_ok(rdma_bind_addr(two, rdma_get_local_addr(one)));
	assert_fails(set_int_option(one, RDMA_OPTION_ID_REUSEADDR, 0), EINVAL);
	assert_fails(rdma_listen(one, 0), EADDRINUSE);
	close_id(two);
	assert_ok(rdma_listen(one, 0));
	assert_fails(set_int_option(one, RDMA_OPTION_ID_REUSEADDR, 1), EINVAL);
	close_id(one);
}
END_TEST

START_TEST(afonly_lets_the_families_share_a_port)
{
	struct rdma_cm_id *ipv4 = open_bound(RDMA_PS_TCP, wildcard_address(AF_INET));
	struct rdma_cm_id *ipv6 = open_with_option(RDMA_OPTION_ID_AFONLY, 0);
	union address address = parse_address("::", ntohs(rdma_get_src_port(ipv4)));

	assert_fails(rdma_bind_addr(ipv6, &address.sa), EADDRNOTAVAIL);
	assert_ok(set_int_option(ipv6, RDMA_OPTION_ID_AFONLY, 1));
	assert_ok(rdma_bind_addr(ipv6, &address.sa));
	assert_ok(rdma_listen(ipv6, 0));
	assert_fails(set_int_option(ipv6, RDMA_OPTION_ID_AFONLY, 0), EINVAL);
	close_id(ipv4);
	close_id(ipv6);
}
END_TEST

START_TEST(the_type_of_service_becomes_the_traffic_class)
{
	struct pair pair = connect_with_option(RDMA_OPTION_ID_TOS, 0x20);

	ck_assert_int_eq(pair.client->route.path_rec->traffic_class, 0x20);
	ck_assert_int_eq(query_qp(pair.client->qp).ah_attr.grh.traffic_class, 0x20);
	pair_close(&pair);
}
END_TEST

START_TEST(the_ack_timeout_reaches_the_qp)
{
	struct pair pair = connect_with_option(RDMA_OPTION_ID_ACK_TIMEOUT, 19);
	struct rdma_cm_id *datagram = open_id(RDMA_PS_UDP);

	ck_assert_int_eq(query_qp(pair.client->qp).timeout, 19);
	assert_fails(set_byte_option(datagram, RDMA_OPTION_ID_ACK_TIMEOUT, 19), EINVAL);
	close_id(datagram);
	pair_close(&pair);
}
END_TEST

static int set_path(struct rdma_cm_id *id, struct ibv_path_data *path, size_t size)
{
	return rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, path, size);
}

START_TEST(a_given_path_replaces_route_resolution)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_path_data paths[2] = { [1] = marked_path(pair.client) };

	close_id(pair.client);
	pair.client = open_id(RDMA_PS_TCP);
	assert_fails(set_path(pair.client, paths, sizeof(paths)), EINVAL);
	resolve_address(pair.client, listener_address(pair.listener));
	assert_fails(set_path(pair.client, paths, sizeof(paths[0])), EINVAL);
	assert_ok(set_path(pair.client, paths, sizeof(paths)));
	expect_event(pair.client, RDMA_CM_EVENT_ROUTE_RESOLVED);
	ck_assert_int_eq(pair.client->route.path_rec->mtu, MARKED_MTU);
	ck_assert_uint_eq(ntohl(pair.client->route.path_rec->flow_label), MARKED_FLOW_LABEL);
	pair_close(&pair);
}
END_TEST

START_TEST(setting_a_path_does_not_wait_on_a_synchronous_id)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_path_data path = marked_path(pair.client);
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	resolve_address(id, listener_address(pair.listener));
	assert_ok(set_path(id, &path, sizeof(path)));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	destroy_id(id);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, unknown_options_and_wrong_lengths_are_refused);
	tcase_add_test(tests, reuseaddr_shares_a_port_until_one_owner_listens);
	tcase_add_test(tests, afonly_lets_the_families_share_a_port);
	if (fabric_has(FABRIC_ROCE))
		tcase_add_test(tests, the_type_of_service_becomes_the_traffic_class);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_test(tests, the_ack_timeout_reaches_the_qp);
		tcase_add_test(tests, a_given_path_replaces_route_resolution);
		tcase_add_test(tests, setting_a_path_does_not_wait_on_a_synchronous_id);
	}
}

const struct test_suite options_suite = {
	.name = "options",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
