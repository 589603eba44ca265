// SPDX-License-Identifier: BSD-2-Clause
/* Omni-Path: paths whose MTUs libibverbs has no names for, and no inline data. */
#include <netinet/tcp.h>

#include "helpers.h"

static const struct partition {
	uint16_t pkey;
	int mtu;
	int mtu_bytes;
	const char *peer;
} partitions[] = { { 0xffff, 7, 10240, "PEER_ADDR" }, { 0x8001, 6, 8192, "PEER_PKEY2_ADDR" } };

static union address gid_in(const struct partition *partition, enum fabric_device device)
{
	union address address = fabric_address(device, AF_IB);

	address.sib.sib_pkey = htobe16(partition->pkey);
	return address;
}

static struct pair pair_in(const struct partition *partition)
{
	return pair_between(RDMA_PS_TCP, gid_in(partition, FIRST_DEVICE),
			    gid_in(partition, OTHER_DEVICE));
}

START_TEST(a_qp_takes_a_path_mtu_beyond_the_ports)
{
	struct pair pair = pair_in(&partitions[_i]);

	ck_assert_int_eq(port_of(pair.client).active_mtu, IBV_MTU_4096);
	ck_assert_int_eq(pair.client->route.path_rec->mtu, partitions[_i].mtu);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	ck_assert_int_eq(query_qp(pair.client->qp).path_mtu, partitions[_i].mtu);
	ck_assert_int_eq(query_qp(pair.server->qp).path_mtu, partitions[_i].mtu);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(the_inline_flag_is_ignored)
{
	struct pair pair = pair_connect(AF_INET);
	struct ibv_sge unregistered = { (uintptr_t) "x", 1, 0 };
	const struct ibv_send_wr send = { .opcode = IBV_WR_SEND,
					  .send_flags = IBV_SEND_INLINE,
					  .sg_list = &unregistered,
					  .num_sge = 1 };
	struct ibv_recv_wr receive = { .sg_list = &unregistered, .num_sge = 1 }, *refused;

	ck_assert_uint_eq(query_qp(pair.client->qp).cap.max_inline_data, 0);
	assert_ok(ibv_post_recv(pair.server->qp, &receive, &refused));
	ck_assert_int_eq(carry_out(pair.client, send), IBV_WC_LOC_PROT_ERR);
	pair_close(&pair);
}
END_TEST

START_TEST(an_rsocket_reports_the_mtu_and_sends_nothing_inline)
{
	const union address own = gid_in(&partitions[_i], FIRST_DEVICE);
	const int listener = listen_on(gid_in(&partitions[_i], OTHER_DEVICE));
	const int client = open_socket(AF_IB, SOCK_STREAM);
	struct ends ends;

	assert_ok(rbind(client, &own.sa, sizeof(own.sib)));
	ends = connect_ends(client, listener);
	ck_assert_int_eq(get_number(client, IPPROTO_TCP, TCP_MAXSEG), partitions[_i].mtu_bytes);
	ck_assert_int_eq(get_number(client, SOL_RDMA, RDMA_INLINE), 0);
	assert_ends_work(ends);
	close_ends(ends);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(the_routes_of_ibacm_are_used)
{
	const char *node = test_variable("%s", partitions[_i].peer);
	struct ibv_path_record path;

	ck_assert(look_up_route(node, &path));
	ck_assert_int_eq(path.mtu & 0x3f, partitions[_i].mtu);
}
END_TEST

static void load(void)
{
	fabric_command("traits omni_path=1 no_inline=1");
	shell("fabric acm start && fabric peer fabric acm start");
}

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, load, NULL);
	tcase_add_loop_test(tests, a_qp_takes_a_path_mtu_beyond_the_ports, 0, 2);
	tcase_add_test(tests, the_inline_flag_is_ignored);
	tcase_add_loop_test(tests, an_rsocket_reports_the_mtu_and_sends_nothing_inline, 0, 2);
	tcase_add_loop_test(tests, the_routes_of_ibacm_are_used, 0, 2);
}

const struct test_suite omni_path_suite = { "omni_path", FABRIC_INFINIBAND, add_tests, true };
