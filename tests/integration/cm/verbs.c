// SPDX-License-Identifier: BSD-2-Clause
/* The inline helpers of rdma_verbs.h. */
#include <rdma/rdma_verbs.h>
#include <sys/syscall.h>

#include "suites.h"

#define TEXT "0123456789abcde"
#define SIZE sizeof(TEXT)
#define HALF (SIZE / 2)

/* A connection with a registered buffer at each end. The client's starts with TEXT. */
static struct {
	struct pair pair;
	char near[SIZE], far[SIZE];
	struct ibv_mr *near_mr, *far_mr;
} wire;

static void open_wire(struct ibv_mr *(*register_far)(struct rdma_cm_id *, void *, size_t))
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);

	attributes.cap.max_inline_data = SIZE;
	wire.pair.listener = open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	wire.pair.client = open_client(wire.pair.listener);
	assert_ok(rdma_create_qp(wire.pair.client, NULL, &attributes));
	pair_request(&wire.pair, NULL);
	pair_accept(&wire.pair, NULL);
	memcpy(wire.near, TEXT, SIZE);
	memset(wire.far, 0, SIZE);
	/* iWARP delivers the answer to a read as a remote write. */
	wire.near_mr = rdma_reg_write(wire.pair.client, wire.near, SIZE);
	wire.far_mr = register_far(wire.pair.server, wire.far, SIZE);
	require(wire.near_mr && wire.far_mr, "cannot register: %s", strerror(errno));
}

static void close_wire(void)
{
	assert_ok(rdma_dereg_mr(wire.near_mr));
	assert_ok(rdma_dereg_mr(wire.far_mr));
	pair_close(&wire.pair);
}

/* Two entries that cover the buffer with its halves swapped. */
static void swap_halves(struct ibv_sge list[2], const struct ibv_mr *mr)
{
	list[0] = (struct ibv_sge){ (uintptr_t)mr->addr + HALF, HALF, mr->lkey };
	list[1] = (struct ibv_sge){ (uintptr_t)mr->addr, HALF, mr->lkey };
}

static void assert_halves_swapped(const char *buffer)
{
	ck_assert_mem_eq(buffer, &TEXT[HALF], HALF);
	ck_assert_mem_eq(buffer + HALF, TEXT, HALF);
}

static void assert_completion(const struct ibv_wc *completion, enum ibv_wc_opcode opcode,
			      const void *context)
{
	require(completion->status == IBV_WC_SUCCESS, "%s", ibv_wc_status_str(completion->status));
	require(completion->opcode == opcode, "the opcode is %d", completion->opcode);
	require(completion->wr_id == (uintptr_t)context, "the context is not the request's");
}

static int finish_send(enum ibv_wc_opcode opcode)
{
	struct ibv_wc completion;
	int count = rdma_get_send_comp(wire.pair.client, &completion);

	require(count == 1, "rdma_get_send_comp returned %d", count);
	assert_completion(&completion, opcode, wire.near);
	return 0;
}

static int finish_receive(void *server)
{
	struct ibv_wc completion;
	int count = rdma_get_recv_comp(server, &completion);

	require(count == 1, "rdma_get_recv_comp returned %d", count);
	assert_completion(&completion, IBV_WC_RECV, wire.far);
	return (int)completion.byte_len;
}

static void post_message(void)
{
	assert_ok(rdma_post_recv(wire.pair.server, wire.far, wire.far, SIZE, wire.far_mr));
	assert_ok(rdma_post_send(wire.pair.client, wire.near, wire.near, SIZE, wire.near_mr, 0));
}

START_TEST(verbs_codes_move_into_errno)
{
	assert_ok(rdma_seterrno(0));
	assert_fails(rdma_seterrno(EBUSY), EBUSY);
}
END_TEST

START_TEST(a_receiver_sleeps_until_its_message_comes)
{
	struct background receiver;

	open_wire(rdma_reg_msgs);
	background_start(&receiver, finish_receive, wire.pair.server);
	background_await_sleep(&receiver, SYS_read);
	post_message();
	finish_send(IBV_WC_SEND);
	ck_assert_int_eq(background_finish(&receiver), SIZE);
	ck_assert_str_eq(wire.far, TEXT);
	close_wire();
}
END_TEST

START_TEST(lists_gather_and_scatter)
{
	struct ibv_sge list[2];

	open_wire(rdma_reg_msgs);
	swap_halves(list, _i ? wire.far_mr : wire.near_mr);
	if (_i) {
		assert_ok(rdma_post_recvv(wire.pair.server, wire.far, list, 2));
		assert_ok(rdma_post_send(wire.pair.client, wire.near, wire.near, SIZE, wire.near_mr,
					 0));
	} else {
		assert_ok(rdma_post_recv(wire.pair.server, wire.far, wire.far, SIZE, wire.far_mr));
		assert_ok(rdma_post_sendv(wire.pair.client, wire.near, list, 2, 0));
	}
	finish_send(IBV_WC_SEND);
	ck_assert_int_eq(finish_receive(wire.pair.server), SIZE);
	assert_halves_swapped(wire.far);
	close_wire();
}
END_TEST

START_TEST(an_inline_send_needs_no_region)
{
	open_wire(rdma_reg_msgs);
	assert_ok(rdma_post_recv(wire.pair.server, wire.far, wire.far, SIZE, wire.far_mr));
	assert_ok(rdma_post_send(wire.pair.client, wire.near, "hi", 3, NULL, IBV_SEND_INLINE));
	finish_send(IBV_WC_SEND);
	ck_assert_int_eq(finish_receive(wire.pair.server), 3);
	ck_assert_str_eq(wire.far, "hi");
	close_wire();
}
END_TEST

static void finish_write(void)
{
	finish_send(IBV_WC_RDMA_WRITE);
	/* Once a later message has arrived, so has the write. */
	assert_message_passes(wire.pair.client, wire.pair.server);
}

START_TEST(writes_reach_a_writable_region)
{
	struct ibv_sge list[2];

	open_wire(rdma_reg_write);
	assert_ok(rdma_post_write(wire.pair.client, wire.near, wire.near, SIZE, wire.near_mr, 0,
				  (uintptr_t)wire.far, wire.far_mr->rkey));
	finish_write();
	ck_assert_str_eq(wire.far, TEXT);

	swap_halves(list, wire.near_mr);
	assert_ok(rdma_post_writev(wire.pair.client, wire.near, list, 2, 0, (uintptr_t)wire.far,
				   wire.far_mr->rkey));
	finish_write();
	assert_halves_swapped(wire.far);
	close_wire();
}
END_TEST

START_TEST(reads_fetch_from_a_readable_region)
{
	struct ibv_sge list[2];

	open_wire(rdma_reg_read);
	memcpy(wire.far, "far", 3);
	assert_ok(rdma_post_read(wire.pair.client, wire.near, wire.near, SIZE, wire.near_mr, 0,
				 (uintptr_t)wire.far, wire.far_mr->rkey));
	finish_send(IBV_WC_RDMA_READ);
	ck_assert_str_eq(wire.near, "far");

	/* iWARP reads into one entry only. */
	swap_halves(list, wire.near_mr);
	assert_ok(rdma_post_readv(wire.pair.client, wire.near, list, 1, 0, (uintptr_t)wire.far,
				  wire.far_mr->rkey));
	finish_send(IBV_WC_RDMA_READ);
	ck_assert_str_eq(wire.near + HALF, "far");
	close_wire();
}
END_TEST

START_TEST(a_message_region_refuses_remote_writes)
{
	struct ibv_wc completion;

	open_wire(rdma_reg_msgs);
	assert_ok(rdma_post_write(wire.pair.client, NULL, wire.near, SIZE, wire.near_mr, 0,
				  (uintptr_t)wire.far, wire.far_mr->rkey));
	ck_assert_int_eq(rdma_get_send_comp(wire.pair.client, &completion), 1);
	ck_assert_int_eq(completion.status, IBV_WC_REM_ACCESS_ERR);
	ck_assert_str_eq(wire.far, "");
	close_wire();
}
END_TEST

START_TEST(a_full_queue_gives_minus_one_and_errno)
{
	int result = 0;

	open_wire(rdma_reg_msgs);
	for (int i = 0; i < 10000 && result == 0; i++)
		result = rdma_post_recv(wire.pair.server, NULL, wire.far, SIZE, wire.far_mr);
	ck_assert_int_eq(result, -1);
	ck_assert_int_ne(errno, 0);
	rdma_destroy_qp(wire.pair.server);
	close_wire();
}
END_TEST

static int (*real_poll_cq)(struct ibv_cq *cq, int count, struct ibv_wc *completions);

static int poll_too_early_once(struct ibv_cq *cq, int count, struct ibv_wc *completions)
{
	(void)count;
	(void)completions;
	cq->context->ops.poll_cq = real_poll_cq;
	return 0;
}

static int finish_plain_send(void *unused)
{
	(void)unused;
	return finish_send(IBV_WC_SEND);
}

/* The first poll misses a completion that is there, as if it came just before the CQ is armed. */
START_TEST(a_completion_that_races_with_arming_is_not_slept_through)
{
	struct ibv_cq *cq, *notified;
	struct background waiter;
	void *context;

	open_wire(rdma_reg_msgs);
	cq = _i ? wire.pair.server->recv_cq : wire.pair.client->send_cq;
	assert_ok(ibv_req_notify_cq(cq, 0));
	post_message();
	ck_assert(is_readable(cq->channel->fd, WAIT_LIMIT_MS));
	assert_ok(ibv_get_cq_event(cq->channel, &notified, &context));
	ibv_ack_cq_events(notified, 1);

	real_poll_cq = cq->context->ops.poll_cq;
	cq->context->ops.poll_cq = poll_too_early_once;
	background_start(&waiter, _i ? finish_receive : finish_plain_send, wire.pair.server);
	ck_assert_int_eq(background_finish(&waiter), _i ? SIZE : 0);
	take_completion(_i ? wire.pair.client->send_cq : wire.pair.server->recv_cq);
	close_wire();
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, verbs_codes_move_into_errno);
	tcase_add_test(tests, a_receiver_sleeps_until_its_message_comes);
	tcase_add_loop_test(tests, lists_gather_and_scatter, 0, 2);
	if (!fabric_trait("no_inline"))
		tcase_add_test(tests, an_inline_send_needs_no_region);
	tcase_add_test(tests, writes_reach_a_writable_region);
	tcase_add_test(tests, reads_fetch_from_a_readable_region);
	tcase_add_test(tests, a_full_queue_gives_minus_one_and_errno);
	tcase_add_loop_test(tests, a_completion_that_races_with_arming_is_not_slept_through, 0, 2);
	if (fabric_has(FABRIC_IB_CM))
		tcase_add_test(tests, a_message_region_refuses_remote_writes);
}

const struct test_suite verbs_suite = {
	.name = "verbs",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
