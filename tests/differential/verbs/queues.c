// SPDX-License-Identifier: BSD-2-Clause
/* Work queues that are full, empty or shared, and receives that are too short. */
#include <string.h>

#include "scenario.h"

#define SHARED SHAPE(.shared_receives = true)

static uint32_t receive_capacity(const struct end *end)
{
	struct ibv_srq_attr attr;

	if (!end->srq)
		return end->cap.max_recv_wr;
	REQUIRE(ibv_query_srq(end->srq, &attr) == 0);
	return attr.max_wr;
}

static void full_receive_queue(int shared)
{
	connect_pair(PLAIN, SHAPE(.shared_receives = shared));
	EXPECT_TRUE(receive_capacity(&receiver) >= MAX_DEPTH);
	for (uint32_t i = 0; i < receive_capacity(&receiver); i++)
		post_receive(&receiver, 11, 0, 8);
	EXPECT_CALL(try_receive(&receiver, 12, NULL, 0), "ENOMEM");
	EXPECT_TRUE(receiver.blamed_the_request);
	expect_trace("full");
	post_send(&sender, 1, 1);
	expect_completions(&receiver, "11 RECV len=1");
	EXPECT_CALL(try_receive(&receiver, 13, NULL, 0), "0");
}

static void full_send_queue(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	EXPECT_TRUE(sender.cap.max_send_wr >= MAX_DEPTH);
	for (uint32_t i = 0; i < sender.cap.max_send_wr; i++)
		post_send(&sender, 1, 1);
	EXPECT_CALL(try_post(&sender, request(&sender, 2, IBV_WR_SEND, 1)), "ENOMEM");
	EXPECT_TRUE(sender.blamed_the_request);
	expect_trace("full");
	post_receive(&receiver, 11, 0, 8);
	expect_completions(&sender, "1 SEND");
	EXPECT_CALL(try_post(&sender, request(&sender, 3, IBV_WR_SEND, 1)), "0");
}

/* A request keeps its place until its completion, or a later one, has been polled. */
static void never_signalled(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	struct request write = request(&sender, 1, IBV_WR_RDMA_WRITE, 1);

	write.wr.send_flags = 0;
	for (uint32_t i = 1; i < sender.cap.max_send_wr; i++)
		post(&sender, write);
	write.wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	post_receive(&receiver, 11, 0, 8);
	post(&sender, write);
	expect_completions(&receiver, "11 RECV_RDMA_WITH_IMM len=1 imm=1020304");
	expect_completions(&sender, "none");
	/* A software device frees the places once it has seen the acknowledgements. */
	for (int tries = 0; running_on(GUEST) && tries < 1000 && try_post(&sender, write); tries++)
		sleep_ms(10);
	EXPECT_CALL(try_post(&sender, write), "ENOMEM");
	expect_trace("full");
}

static void oversized_requests(int variant UNUSED)
{
	struct ibv_sge many[64];

	connect_pair(PLAIN, PLAIN);
	struct request long_inline =
		request(&sender, 2, IBV_WR_SEND, sender.cap.max_inline_data + 1);
	struct ibv_send_wr second = { .wr_id = 4, .opcode = IBV_WR_SEND, .sg_list = many },
			   *bad = NULL;
	struct ibv_send_wr first = request(&sender, 3, IBV_WR_RDMA_WRITE, 0).wr;

	for (int i = 0; i < COUNT(many); i++)
		many[i] = sge_at(&sender, 0, 1);
	REQUIRE(sender.cap.max_send_sge < COUNT(many) && sender.cap.max_recv_sge < COUNT(many));
	EXPECT_CALL(try_receive(&sender, 1, many, sender.cap.max_recv_sge + 1), "EINVAL");
	expect_trace("SGE|sge");
	long_inline.wr.send_flags |= IBV_SEND_INLINE;
	EXPECT_CALL(try_post(&sender, long_inline), "EINVAL");
	expect_trace("inline");

	/* What comes before the bad request in a list is carried out. */
	first.next = &second;
	second.num_sge = (int)sender.cap.max_send_sge + 1;
	EXPECT_CALL(ibv_post_send(sender.qp, &first, &bad), "EINVAL");
	EXPECT_TRUE(bad == &second);
	expect_trace("SGE|sge");
	expect_completions(&sender, "3 RDMA_WRITE");
	expect_state(&sender, "RTS");
}

static void short_receive(int several_packets)
{
	const uint32_t room = several_packets ? 3000 : 7;

	connect_pair(PLAIN, PLAIN);
	post_receive(&receiver, 11, 0, room);
	post_receive(&receiver, 12, 0, MEMORY_SIZE);
	post_send(&sender, 1, room + 1);
	expect_completions(&sender, "1 REM_INV_REQ_ERR");
	expect_completions(&receiver, "11 LOC_LEN_ERR, 12 WR_FLUSH_ERR");
	expect_state(&sender, "ERR");
	expect_state(&receiver, "ERR");
	expect_bytes(&receiver, room, "..");
	expect_trace("receive");
}

static void missing_receive(int write)
{
	connect_pair(SHAPE(.few_rnr_retries = true), PLAIN);
	post_receive(&sender, 2, 0, 8);
	post(&sender, request(&sender, 1, write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND, 4));
	expect_completions(&sender, "1 RNR_RETRY_EXC_ERR, 2 WR_FLUSH_ERR");
	expect_state(&sender, "ERR");
	expect_state(&receiver, "RTS");
	expect_events(&receiver, "none");
	expect_trace("no receive");
}

/* What follows the send waits with it. */
static void late_receive(int shared)
{
	connect_pair(PLAIN, SHAPE(.shared_receives = shared));
	post_send(&sender, 1, 4);
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE, 2));
	sleep_ms(20);
	expect_completions(&sender, "none");
	expect_bytes(&receiver, 0, "........");
	post_receive(&receiver, 11, 3, 8);
	expect_completions(&sender, "1 SEND, 2 RDMA_WRITE");
	expect_completions(&receiver, "11 RECV len=4");
	expect_bytes(&receiver, 0, "ab.abcd.");
}

/* Every send is turned away at first, with more behind it than fits on the way. */
static void done_once_despite_retries(int variant UNUSED)
{
	const uint32_t size = 100000;
	uint64_t sum;

	connect_pair(SHAPE(.memory_size = 2 * size), SHAPE(.memory_size = 2 * size));
	struct request add = request(&sender, 2, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	memset(receiver.bytes, 0, sizeof(sum));
	add.sges[0].addr += size;
	for (int i = 0; i < MAX_DEPTH / 2; i++) {
		post_send(&sender, 1, size);
		post(&sender, add);
	}
	for (int i = 0; i < MAX_DEPTH / 2; i++) {
		memset(receiver.bytes + size, 0, size);
		post_receive(&receiver, 11, size, size);
		expect_completions(&receiver, "11 RECV len=100000");
		expect_completions(&sender, "1 SEND, 2 FETCH_ADD len=8");
		EXPECT_TRUE(memcmp(receiver.bytes + size, sender.bytes, size) == 0);
	}
	memcpy(&sum, receiver.bytes, sizeof(sum));
	EXPECT_TRUE(sum == MAX_DEPTH / 2);
}

static void shared_by_two(int variant UNUSED)
{
	struct end other_sender = { .name = "other sender" }, other_receiver;

	connect_pair(PLAIN, SHARED);
	struct ibv_qp_init_attr attributes = qp_attributes(&receiver);
	struct ibv_recv_wr wr = { 0 }, *bad;

	open_end(&other_sender, PLAIN);
	other_receiver = receiver;
	REQUIRE(other_receiver.qp = ibv_create_qp(receiver.pd, &attributes));
	other_sender.peer = qp_info_of(&other_receiver);
	other_receiver.peer = qp_info_of(&other_sender);
	bring_up(&other_sender, IBV_QPS_RTS);
	bring_up(&other_receiver, IBV_QPS_RTS);
	for (int i = 0; i < 3; i++)
		post_receive(&receiver, 11 + i, 4 * i, 4);
	post_send(&other_sender, 1, 2);
	expect_completions(&receiver, "11 RECV len=2 of another QP");
	post_send(&sender, 2, 3);
	expect_completions(&receiver, "12 RECV len=3");
	EXPECT_CALL(ibv_post_recv(receiver.qp, &wr, &bad), "EINVAL");
	expect_trace("SRQ");

	/* The shared receives outlive a QP. */
	EXPECT_CALL(modify(&receiver, transition_to(&receiver, IBV_QPS_ERR)), "0");
	/* Soft-RoCE sometimes raises the event twice. */
	if (running_on(SOFT_ROCE))
		expect_repeatable_event(&receiver, "QP_LAST_WQE_REACHED");
	else
		expect_events(&receiver, "QP_LAST_WQE_REACHED");
	expect_completions(&receiver, "none");
	post_send(&other_sender, 3, 1);
	expect_completions(&receiver, "13 RECV len=1 of another QP");
}

static void consume_receive(void)
{
	post_send(&sender, 1, 1);
	expect_completions(&receiver, "11 RECV len=1");
}

static void expect_limit(const char *expected)
{
	struct ibv_srq_attr attr;

	REQUIRE(ibv_query_srq(receiver.srq, &attr) == 0);
	expect("limit", expected, "%u", attr.srq_limit);
}

static void shared_limit(int variant UNUSED)
{
	struct ibv_srq_attr two = { .srq_limit = 2 }, too_high = { .srq_limit = 1000 };

	connect_pair(PLAIN, SHARED);
	for (int i = 0; i < 3; i++)
		post_receive(&receiver, 11, 0, 8);
	EXPECT_CALL(ibv_modify_srq(receiver.srq, &too_high, IBV_SRQ_LIMIT), "EINVAL");
	expect_trace("limit");
	EXPECT_CALL(ibv_modify_srq(receiver.srq, &two, IBV_SRQ_LIMIT), "0");
	consume_receive();
	expect_events(&receiver, "none");
	expect_limit("2");
	consume_receive();
	expect_events(&receiver, "SRQ_LIMIT_REACHED");
	expect_limit("0");
	consume_receive();
	expect_events(&receiver, "none");
}

const struct scenario queue_scenarios[] = {
	SCENARIO(full_receive_queue, 2, ALL),
	SCENARIO(full_send_queue, 1, ALL),
	SCENARIO(never_signalled, 1, ALL),
	SCENARIO(oversized_requests, 1, ALL),
	SCENARIO(short_receive, 2, ALL),
	SCENARIO(missing_receive, 2, ALL),
	SCENARIO(late_receive, 2, ALL),
	SCENARIO(shared_by_two, 1, ALL),
	SCENARIO(shared_limit, 1, ALL),
	SCENARIO(done_once_despite_retries, 1, NOT_MEMIB),
	{ 0 },
};
