// SPDX-License-Identifier: BSD-2-Clause
/* Posting with ibv_wr_*(), and polling with ibv_start_poll(). */
#include <time.h>

#include "scenario.h"

#define EXTENDED SHAPE(.extended = true)

static struct ibv_qp_ex *start_batch(const struct end *end)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	REQUIRE(qp);
	ibv_wr_start(qp);
	qp->wr_id = 1;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void set_bytes(struct ibv_qp_ex *qp, size_t offset, uint32_t length)
{
	ibv_wr_set_sge(qp, sender.mr->lkey, (uintptr_t)sender.bytes + offset, length);
	qp->wr_id++;
}

static void batch_of_each_kind(int variant UNUSED)
{
	struct ibv_qp_ex *qp;

	connect_pair(EXTENDED, PLAIN);
	EXPECT_TRUE(!ibv_qp_to_qp_ex(receiver.qp));
	post_receive(&receiver, 11, 100, 8);
	post_receive(&receiver, 12, 200, 8);
	qp = start_batch(&sender);
	ibv_wr_send_imm(qp, htobe32(IMMEDIATE));
	set_bytes(qp, 1, 3);
	ibv_wr_rdma_write(qp, sender.peer.rkey, sender.peer.address);
	set_bytes(qp, 4, 2);
	ibv_wr_rdma_write_imm(qp, sender.peer.rkey, sender.peer.address + 2, htobe32(7));
	set_bytes(qp, 0, 1);
	ibv_wr_rdma_read(qp, sender.peer.rkey, sender.peer.address);
	set_bytes(qp, 1000, 4);
	EXPECT_CALL(ibv_wr_complete(qp), "0");
	expect_completions(&sender, "1 SEND, 2 RDMA_WRITE, 3 RDMA_WRITE, 4 RDMA_READ len=4");
	expect_completions(&receiver,
			   "11 RECV len=3 imm=1020304, 12 RECV_RDMA_WITH_IMM len=1 imm=7");
	expect_bytes(&receiver, 100, "bcd.");
	expect_bytes(&sender, 1000, "efa.");
}

static void batch_of_atomics(int variant UNUSED)
{
	uint64_t *target, *results;
	struct ibv_qp_ex *qp;

	connect_pair(EXTENDED, PLAIN);
	target = (void *)receiver.bytes;
	results = (void *)sender.bytes;
	*target = 40;
	qp = start_batch(&sender);
	ibv_wr_atomic_fetch_add(qp, sender.peer.rkey, sender.peer.address, 2);
	set_bytes(qp, 0, 8);
	ibv_wr_atomic_cmp_swp(qp, sender.peer.rkey, sender.peer.address, 42, 7);
	set_bytes(qp, 8, 8);
	EXPECT_CALL(ibv_wr_complete(qp), "0");
	expect_completions(&sender, "1 FETCH_ADD len=8, 2 COMP_SWAP len=8");
	EXPECT_TRUE(results[0] == 40 && results[1] == 42 && *target == 7);
}

static void batch_with_lists(int variant UNUSED)
{
	char first[] = "in", second[] = "line";
	struct ibv_sge list[2];
	struct ibv_qp_ex *qp;

	connect_pair(EXTENDED, PLAIN);
	list[0] = sge_at(&sender, 3, 2);
	/* Soft-RoCE's provider takes every SGE's length from the first. */
	list[1] = sge_at(&sender, 0, 2);
	qp = start_batch(&sender);
	ibv_wr_rdma_write(qp, sender.peer.rkey, sender.peer.address);
	ibv_wr_set_sge_list(qp, 2, list);
	qp->wr_id++;
	ibv_wr_rdma_write(qp, sender.peer.rkey, sender.peer.address + 4);
	ibv_wr_set_inline_data_list(qp, 2, (struct ibv_data_buf[]){ { first, 2 }, { second, 4 } });
	first[0] = '!';
	EXPECT_CALL(ibv_wr_complete(qp), "0");
	expect_completions(&sender, "1 RDMA_WRITE, 2 RDMA_WRITE");
	expect_bytes(&receiver, 0, "deabinline.");
}

static void batch_of_datagrams(int variant UNUSED)
{
	struct ibv_qp_ex *qp;

	connect_pair(SHAPE(.datagrams = true, .extended = true), SHAPE(.datagrams = true));
	post_receive(&receiver, 11, 0, 100);
	qp = start_batch(&sender);
	ibv_wr_send(qp);
	ibv_wr_set_ud_addr(qp, sender.ah, sender.peer.qp_num, QKEY);
	set_bytes(qp, 0, 2);
	EXPECT_CALL(ibv_wr_complete(qp), "0");
	expect_completions(&receiver, running_on(ROCE) ? "11 RECV len=42 grh" : "11 RECV len=42");
	expect_bytes(&receiver, GRH_SIZE, "ab.");
	/* As mlx5 does, the simulator says that the packet was one of IPv4. */
	if (running_on(SIMULATED_ROCE))
		EXPECT_TRUE(receiver.last.sl == 2);
}

/* The first request is a good one, and still is not posted. */
static void failed_batch(int is_aborted)
{
	struct ibv_qp_ex *qp;

	connect_pair(EXTENDED, PLAIN);
	qp = start_batch(&sender);
	ibv_wr_rdma_write(qp, sender.peer.rkey, sender.peer.address);
	set_bytes(qp, 0, 2);
	if (is_aborted) {
		ibv_wr_abort(qp);
	} else {
		ibv_wr_rdma_write(qp, sender.peer.rkey, sender.peer.address);
		ibv_wr_set_inline_data(qp, sender.bytes, MEMORY_SIZE);
		EXPECT_TRUE(ibv_wr_complete(qp) != 0);
		expect_trace("max_inline_data");
	}
	post(&sender, request(&sender, 3, IBV_WR_RDMA_WRITE, 1));
	expect_completions(&sender, "3 RDMA_WRITE");
	expect_bytes(&receiver, 0, "a.");
}

static struct ibv_cq_ex *receive_on_extended_cq(uint64_t wc_flags)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = MAX_DEPTH, .wc_flags = wc_flags };
	struct ibv_qp_init_attr attributes;
	struct ibv_cq_ex *cq;

	open_pair(PLAIN, PLAIN);
	REQUIRE(cq = ibv_create_cq_ex(receiver.context, &attr));
	receiver.cq = ibv_cq_ex_to_cq(cq);
	attributes = qp_attributes(&receiver);
	REQUIRE(receiver.qp = ibv_create_qp(receiver.pd, &attributes));
	sender.peer = qp_info_of(&receiver);
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, IBV_QPS_RTS);
	post_receive(&receiver, 11, 0, 8);
	post_receive(&receiver, 12, 0, 8);
	return cq;
}

static void send_two(void)
{
	post(&sender, request(&sender, 1, IBV_WR_SEND_WITH_IMM, 3));
	post_send(&sender, 2, 5);
	expect_completions(&sender, "1 SEND, 2 SEND");
	expect_state(&receiver, "RTS");
	/* Soft-RoCE acknowledges a message just before it adds the completion. */
	sleep_ms(running_on(GUEST) ? 200 : 0);
}

static void extended_polling(int variant UNUSED)
{
	struct ibv_cq_ex *cq = receive_on_extended_cq(IBV_WC_STANDARD_FLAGS);
	struct ibv_poll_cq_attr none = { 0 };

	EXPECT_TRUE(ibv_start_poll(cq, &none) == ENOENT);
	send_two();
	REQUIRE(ibv_start_poll(cq, &none) == 0);
	EXPECT_TRUE(cq->wr_id == 11 && !cq->status && ibv_wc_read_opcode(cq) == IBV_WC_RECV);
	EXPECT_TRUE(ibv_wc_read_byte_len(cq) == 3 && ibv_wc_read_qp_num(cq) == receiver.qp->qp_num);
	EXPECT_TRUE(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM);
	EXPECT_TRUE(ibv_wc_read_imm_data(cq) == htobe32(IMMEDIATE));
	EXPECT_TRUE(ibv_next_poll(cq) == 0 && cq->wr_id == 12 && ibv_wc_read_byte_len(cq) == 5);
	/* After this, Soft-RoCE's provider would take one completion too many from the CQ. */
	if (running_on(SIMULATOR))
		EXPECT_TRUE(ibv_next_poll(cq) == ENOENT);
	ibv_end_poll(cq);
	expect_completions(&receiver, "none");
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	REQUIRE(ibv_query_rt_values_ex(receiver.context, &values) == 0);
	return (uint64_t)values.raw_clock.tv_sec * 1000000000 + (uint64_t)values.raw_clock.tv_nsec;
}

static void timestamps(int variant UNUSED)
{
	struct ibv_cq_ex *cq =
		receive_on_extended_cq(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
				       IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK);
	const uint64_t before = device_clock();
	const time_t wall_before = time(NULL);
	uint64_t first, after;
	time_t wall;

	send_two();
	after = device_clock();
	REQUIRE(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }) == 0);
	first = ibv_wc_read_completion_ts(cq);
	wall = (time_t)(ibv_wc_read_completion_wallclock_ns(cq) / 1000000000);
	REQUIRE(ibv_next_poll(cq) == 0);
	EXPECT_TRUE(before <= first && first <= ibv_wc_read_completion_ts(cq));
	EXPECT_TRUE(ibv_wc_read_completion_ts(cq) <= after);
	EXPECT_TRUE(wall_before - 1 <= wall && wall <= time(NULL) + 1);
	ibv_end_poll(cq);
}

static void reset_with_completions(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	post_receive(&receiver, 11, 0, 8);
	post_receive(&receiver, 12, 0, 8);
	send_two();
	EXPECT_CALL(modify(&receiver, transition_to(&receiver, IBV_QPS_RESET)), "0");
	expect_completions(&receiver, "none");
}

const struct scenario extended_scenarios[] = {
	SCENARIO(batch_of_each_kind, 1, NOT_MEMIB),
	SCENARIO(batch_of_atomics, 1, NOT_MEMIB),
	SCENARIO(batch_with_lists, 1, NOT_MEMIB),
	SCENARIO(batch_of_datagrams, 1, NOT_MEMIB),
	SCENARIO(failed_batch, 2, NOT_MEMIB),
	SCENARIO(extended_polling, 1, NOT_MEMIB),
	SCENARIO(timestamps, 1, SIMULATOR),
	SCENARIO(reset_with_completions, 1, NOT_MEMIB),
	{ 0 },
};
