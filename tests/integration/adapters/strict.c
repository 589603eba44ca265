// SPDX-License-Identifier: BSD-2-Clause
/* A device that checks masks, inline sizes, keys and the room in its send queues. */
#include <rdma/rdma_verbs.h>
#include <unistd.h>

#include "helpers.h"

enum {
	MAX_INLINE = 48,
	LONGEST_SEND_QUEUE = 4096,
};

static int try_qp(struct rdma_cm_id *id, uint32_t sends, uint32_t inline_size)
{
	struct ibv_qp_init_attr attr = qp_attributes(IBV_QPT_RC);

	attr.cap.max_send_wr = sends;
	attr.cap.max_inline_data = inline_size;
	return rdma_create_qp(id, NULL, &attr);
}

START_TEST(a_pkey_or_a_value_out_of_range_is_refused_on_the_way_to_rtr)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr odd;
	int mask;

	pair_request(&pair, NULL);
	assert_ok(rdma_init_qp_attr(pair.server, &attr, &mask));
	ck_assert_int_eq(ibv_modify_qp(pair.server->qp, &attr, mask | IBV_QP_PKEY_INDEX), EINVAL);
	odd = attr;
	odd.min_rnr_timer = 32;
	ck_assert_int_eq(ibv_modify_qp(pair.server->qp, &odd, mask), EINVAL);
	odd = attr;
	odd.ah_attr.static_rate = 63;
	ck_assert_int_eq(ibv_modify_qp(pair.server->qp, &odd, mask), EINVAL);
	assert_ok(ibv_modify_qp(pair.server->qp, &attr, mask));
	pair_close(&pair);
}
END_TEST

/* The library corrects the pkey, as upstream's does, but not on the way to RTR. */
START_TEST(a_qp_that_the_program_has_put_into_another_partition_connects)
{
	const union address own = parse_address(test_variable("PKEY2_ADDR"), 0);
	const struct pair pair = pair_between(RDMA_PS_TCP, own, own);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .pkey_index = 0 };

	assert_ok(ibv_modify_qp(pair.client->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX));
	assert_pair_works(pair);
}
END_TEST

START_TEST(a_qp_gets_no_more_inline_data_than_it_asks_for)
{
	struct pair pair = pair_connect(AF_INET);
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);

	assert_fails(rdma_post_send(pair.client, NULL, "x", 1, NULL, IBV_SEND_INLINE), EINVAL);
	assert_fails(try_qp(id, 1, MAX_INLINE + 1), EINVAL);
	assert_ok(try_qp(id, 1, MAX_INLINE));
	close_id(id);
	pair_close(&pair);
}
END_TEST

START_TEST(key_0_is_refused_in_a_write_of_no_bytes)
{
	struct pair pair = pair_connect(AF_INET);
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE, .wr.rdma.rkey = 1 };

	ck_assert_int_eq(carry_out(pair.client, write), IBV_WC_SUCCESS);
	write.wr.rdma.rkey = 0;
	ck_assert_int_eq(carry_out(pair.client, write), IBV_WC_REM_ACCESS_ERR);
	pair_close(&pair);
}
END_TEST

START_TEST(only_polling_frees_the_send_queue)
{
	struct pair pair = pair_connect(AF_INET);
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE, .wr.rdma.rkey = 1 }, *refused;

	for (int i = 0; i < QUEUE_DEPTH; i++)
		assert_ok(ibv_post_send(pair.client->qp, &write, &refused));
	ck_assert_int_eq(ibv_post_send(pair.client->qp, &write, &refused), ENOMEM);
	take_completion(pair.client->send_cq);
	assert_ok(ibv_post_send(pair.client->qp, &write, &refused));
	pair_close(&pair);
}
END_TEST

START_TEST(a_flushed_receive_has_a_false_opcode)
{
	struct pair pair = pair_connect(AF_INET);
	struct ibv_wc wc;

	assert_ok(rdma_post_recvv(pair.client, NULL, NULL, 0));
	assert_ok(rdma_disconnect(pair.client));
	wc = take_completion(pair.client->recv_cq);
	ck_assert(wc.status == IBV_WC_WR_FLUSH_ERR && wc.opcode != IBV_WC_RECV);
	pair_close(&pair);
}
END_TEST

START_TEST(a_send_queue_within_max_qp_wr_can_be_refused)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(id->verbs, &device));
	ck_assert_int_gt(device.max_qp_wr, LONGEST_SEND_QUEUE);
	assert_fails(try_qp(id, LONGEST_SEND_QUEUE + 1, 0), EINVAL);
	assert_ok(try_qp(id, LONGEST_SEND_QUEUE, 0));
	close_id(id);
}
END_TEST

START_TEST(a_stream_settles_for_what_the_device_grants)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM);
	struct ends ends;

	set_number(client, SOL_RDMA, RDMA_SQSIZE, 16000);
	ends = connect_ends(client, listener);
	ck_assert_int_eq(get_number(client, SOL_RDMA, RDMA_SQSIZE), 4000);
	ck_assert_int_eq(get_number(client, SOL_RDMA, RDMA_INLINE), 32);
	assert_ends_work(ends);
	close_ends(ends);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(a_datagram_socket_settles_for_a_shorter_send_queue)
{
	const struct verb_counts *counts = count_verbs();
	const int fd = open_socket(AF_INET, SOCK_DGRAM);
	union address own = fabric_address(FIRST_DEVICE, AF_INET);
	char byte;

	set_number(fd, SOL_RDMA, RDMA_SQSIZE, LONGEST_SEND_QUEUE + 100);
	set_number(fd, SOL_SOCKET, SO_SNDBUF, 10 << 20);
	assert_ok(rbind(fd, &own.sa, sizeof(own.sin)));
	own = local_address(fd);
	for (int waited_ms = 0; !counts->arrivals; waited_ms += 5) {
		require(waited_ms < WAIT_LIMIT_MS, "the datagrams stay on UDP");
		ck_assert_int_eq(rsendto(fd, "x", 1, 0, &own.sa, sizeof(own.sin)), 1);
		ck_assert_int_eq(rrecv(fd, &byte, 1, 0), 1);
		usleep(5000);
	}
	assert_ok(rclose(fd));
}
END_TEST

static void load(void)
{
	fabric_command("traits strict_masks=1 strict_inline=1 strict_keys=1 strict_queues=1");
}

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, load, NULL);
	tcase_add_test(tests, a_pkey_or_a_value_out_of_range_is_refused_on_the_way_to_rtr);
	tcase_add_test(tests, a_qp_that_the_program_has_put_into_another_partition_connects);
	tcase_add_test(tests, a_qp_gets_no_more_inline_data_than_it_asks_for);
	tcase_add_test(tests, key_0_is_refused_in_a_write_of_no_bytes);
	tcase_add_test(tests, only_polling_frees_the_send_queue);
	tcase_add_test(tests, a_flushed_receive_has_a_false_opcode);
	tcase_add_test(tests, a_send_queue_within_max_qp_wr_can_be_refused);
	tcase_add_test(tests, a_stream_settles_for_what_the_device_grants);
	tcase_add_test(tests, a_datagram_socket_settles_for_a_shorter_send_queue);
}

const struct test_suite strict_suite = { "strict", FABRIC_INFINIBAND, add_tests, true };
