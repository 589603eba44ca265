// SPDX-License-Identifier: BSD-2-Clause
/*
 * What only an InfiniBand link has: LIDs, the SA's paths, partitions, two ports and IPoIB's qkey.
 */
#include <arpa/inet.h>

#include "suites.h"

#define OPA_MTU_8192	 6
#define SECOND_PKEY	 0x8001
#define SA_PACKET_LIFE	 14
#define SELECTOR_EXACTLY 2

static uint16_t lid_of(struct rdma_cm_id *id)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(id->verbs, id->port_num, &port));
	return port.lid;
}

static union address gid_in_second_partition(enum fabric_device port)
{
	union address address = fabric_address(port, AF_IB);

	address.sib.sib_pkey = htons(SECOND_PKEY);
	return address;
}

/* Between two ports, so that the route comes from the SA. */
static struct pair pair_across(enum rdma_port_space ps, enum fabric_device from,
			       enum fabric_device to)
{
	struct pair pair = {
		.listener = open_listener(ps, gid_in_second_partition(to)),
		.client = open_bound(ps, gid_in_second_partition(from)),
	};
	long queries = fabric_counter("path_queries");

	resolve_route(pair.client, listener_address(pair.listener));
	ck_assert_int_gt(fabric_counter("path_queries"), queries);
	create_qp(pair.client);
	return pair;
}

static void assert_path(struct rdma_cm_id *id, struct rdma_cm_id *peer)
{
	const struct sockaddr_ib *local = (const void *)rdma_get_local_addr(id);
	const struct sockaddr_ib *remote = (const void *)rdma_get_local_addr(peer);
	const struct ibv_sa_path_rec *path = id->route.path_rec;

	ck_assert_int_eq(id->route.num_paths, 1);
	ck_assert_mem_eq(&path->sgid, &local->sib_addr, sizeof(path->sgid));
	ck_assert_mem_eq(&path->dgid, &remote->sib_addr, sizeof(path->dgid));
	ck_assert_uint_eq(ntohs(path->slid), lid_of(id));
	ck_assert_uint_eq(ntohs(path->dlid), lid_of(peer));
	ck_assert_uint_eq(ntohs(path->pkey), SECOND_PKEY);
	ck_assert_uint_eq(ntohs(id->route.addr.addr.ibaddr.pkey), SECOND_PKEY);
	ck_assert_int_eq(path->mtu_selector, SELECTOR_EXACTLY);
	ck_assert_int_eq(path->mtu, fabric_trait("omni_path") ? OPA_MTU_8192 : IBV_MTU_2048);
	ck_assert_int_eq(path->rate_selector, SELECTOR_EXACTLY);
	ck_assert_int_eq(path->rate, IBV_RATE_10_GBPS);
	ck_assert_int_eq(path->packet_life_time_selector, SELECTOR_EXACTLY);
	ck_assert(path->reversible);
}

static void assert_qp_follows_id(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr initial;
	struct ibv_qp_attr attributes;
	__be16 pkey;

	assert_ok(ibv_query_qp(id->qp, &attributes, IBV_QP_PORT | IBV_QP_PKEY_INDEX, &initial));
	ck_assert_int_eq(attributes.port_num, id->port_num);
	assert_ok(ibv_query_pkey(id->verbs, id->port_num, attributes.pkey_index, &pkey));
	ck_assert_uint_eq(ntohs(pkey), SECOND_PKEY);
}

START_TEST(both_ends_have_the_sas_path_in_network_order)
{
	struct pair pair = pair_across(RDMA_PS_TCP, SECOND_PORT, _i ? OTHER_DEVICE : FIRST_DEVICE);

	assert_path(pair.client, pair.listener);
	ck_assert_int_eq(pair.client->route.path_rec->packet_life_time, SA_PACKET_LIFE);
	pair_request(&pair, NULL);
	assert_path(pair.server, pair.client);
	pair_accept(&pair, NULL);
	assert_qp_follows_id(pair.client);
	assert_qp_follows_id(pair.server);
	ck_assert_uint_eq(query_qp(pair.client->qp).ah_attr.dlid, lid_of(pair.server));
	assert_message_passes(pair.client, pair.server);
	assert_message_passes(pair.server, pair.client);
	pair_disconnect(&pair);
	pair_close(&pair);
}
END_TEST

START_TEST(a_datagram_crosses_ports_in_its_partition)
{
	struct pair pair = pair_across(RDMA_PS_UDP, OTHER_DEVICE, SECOND_PORT);
	struct rdma_ud_param target;

	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, NULL));
	target = take_target(pair.client);
	ck_assert_uint_eq(target.ah_attr.dlid, lid_of(pair.server));
	assert_qp_follows_id(pair.client);
	assert_qp_follows_id(pair.server);
	assert_datagram_passes(pair.client, &target, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(the_second_ports_address_connects_there)
{
	struct pair pair = {
		.listener = open_listener(RDMA_PS_TCP, fabric_address(SECOND_PORT, FAMILY)),
	};

	ck_assert_ptr_eq(pair.listener->verbs, listed_context(FIRST_DEVICE));
	ck_assert_int_eq(pair.listener->port_num, 2);
	pair.client = open_client(pair.listener);
	create_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	ck_assert_int_eq(pair.server->port_num, 2);
	ck_assert_int_eq(query_qp(pair.server->qp).port_num, 2);
	/* Without a source, a GID is reached from the first port on its subnet. */
	ck_assert_int_eq(pair.client->port_num, FAMILY == AF_IB ? 1 : 2);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(a_gid_that_no_port_has_is_neither_bound_nor_routed)
{
	union address stranger = fabric_address(FIRST_DEVICE, AF_IB);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_cm_event *event;

	stranger.sib.sib_addr.sib_raw[15] = 0x77;
	assert_fails(rdma_bind_addr(id, &stranger.sa), ENODEV);
	resolve_address(id, stranger);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	event = take_event(id->channel, RDMA_CM_EVENT_ROUTE_ERROR);
	ck_assert_int_lt(event->status, 0);
	ck_assert_ptr_null(id->route.path_rec);
	assert_ok(rdma_ack_cm_event(event));
	close_id(id);
}
END_TEST

START_TEST(ipoib_datagrams_have_the_links_qkey)
{
	struct pair pair = pair_prepare(RDMA_PS_IPOIB, FAMILY);
	struct rdma_ud_param target;

	ck_assert_uint_eq(query_qp(pair.client->qp).qkey, IPOIB_QKEY);
	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, NULL));
	target = take_target(pair.client);
	ck_assert_uint_eq(target.qkey, IPOIB_QKEY);
	assert_datagram_passes(pair.client, &target, pair.server);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, both_ends_have_the_sas_path_in_network_order, 0, 2);
	tcase_add_test(tests, a_datagram_crosses_ports_in_its_partition);
	add_for_ip_and_gid(tests, the_second_ports_address_connects_there);
	tcase_add_test(tests, a_gid_that_no_port_has_is_neither_bound_nor_routed);
	add_for_each_family(tests, ipoib_datagrams_have_the_links_qkey);
}

const struct test_suite infiniband_suite = {
	.name = "infiniband",
	.needs = FABRIC_INFINIBAND,
	.add_tests = add_tests,
};
