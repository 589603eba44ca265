// SPDX-License-Identifier: BSD-2-Clause
/* Keys, bounds and access rights. */
#include "scenario.h"

enum flaw {
	WRONG_KEY,
	DEREGISTERED,
	OTHER_PD,
	BEFORE_THE_START,
	PAST_THE_END,
	NO_RIGHT,
	FLAWS
};

static const char *const rules[FLAWS] = {
	[WRONG_KEY] = "key",
	[DEREGISTERED] = "key",
	[OTHER_PD] = "PD|protection domain",
	[BEFORE_THE_START] = "outside|bounds",
	[PAST_THE_END] = "outside|bounds",
	[NO_RIGHT] = "ACCESS|access",
};

/* Returns a key that fails to cover bytes 8 to 15 of the end's memory with this right. */
static uint32_t flawed_key(const struct end *end, enum flaw flaw, int right)
{
	struct ibv_pd *pd = flaw == OTHER_PD ? ibv_alloc_pd(end->context) : end->pd;
	const size_t start = flaw == BEFORE_THE_START ? 9 : 8;
	const size_t stop = flaw == PAST_THE_END ? 15 : 16;
	int access = FULL_ACCESS;
	struct ibv_mr *mr;
	uint32_t key;

	if (flaw == NO_RIGHT)
		access = right == IBV_ACCESS_LOCAL_WRITE ? IBV_ACCESS_REMOTE_READ : access & ~right;
	REQUIRE(pd && (mr = ibv_reg_mr(pd, end->bytes + start, stop - start, access)));
	key = right & REMOTE_ACCESS ? mr->rkey : mr->lkey;
	if (flaw == DEREGISTERED)
		REQUIRE(ibv_dereg_mr(mr) == 0);
	return flaw == WRONG_KEY ? key ^ 0x550000 : key;
}

static void expect_untouched(void)
{
	expect_bytes(&sender, 0, "abcdefghijklmnopqr");
	expect_bytes(&receiver, 0, "..................");
}

/* An error is reported even if no completion was asked for. */
static void local_source(int flaw)
{
	connect_pair(PLAIN, PLAIN);
	struct request message = request(&sender, 1, IBV_WR_SEND, 8);

	message.wr.send_flags = 0;
	message.sges[0] = sge_at(&sender, 8, 8);
	message.sges[0].lkey = flawed_key(&sender, flaw, 0);
	post_receive(&receiver, 11, 0, 16);
	post(&sender, message);
	expect_completions(&sender, "1 LOC_PROT_ERR");
	expect_state(&sender, "ERR");
	expect_completions(&receiver, "none");
	expect_state(&receiver, "RTS");
	expect_untouched();
	expect_trace(rules[flaw]);
}

static void local_target_of_read(int flaw)
{
	connect_pair(PLAIN, PLAIN);
	struct request read = request(&sender, 1, IBV_WR_RDMA_READ, 8);

	read.sges[0] = sge_at(&sender, 8, 8);
	read.sges[0].lkey = flawed_key(&sender, flaw, IBV_ACCESS_LOCAL_WRITE);
	post(&sender, read);
	expect_completions(&sender, "1 LOC_PROT_ERR");
	expect_state(&sender, "ERR");
	expect_state(&receiver, "RTS");
	expect_untouched();
	expect_trace(rules[flaw]);
}

/* The receive is only looked at once a message needs it. */
static void receive_buffer(int flaw)
{
	connect_pair(PLAIN, PLAIN);
	struct ibv_sge target = sge_at(&receiver, 8, 8);

	target.lkey = flawed_key(&receiver, flaw, IBV_ACCESS_LOCAL_WRITE);
	EXPECT_CALL(try_receive(&receiver, 11, &target, 1), "0");
	post_send(&sender, 1, 8);
	expect_completions(&sender, "1 REM_OP_ERR");
	expect_completions(&receiver, "11 LOC_PROT_ERR");
	expect_state(&sender, "ERR");
	expect_state(&receiver, "ERR");
	expect_untouched();
	expect_trace(rules[flaw]);
}

static void expect_refusal(enum ibv_wr_opcode opcode, const char *completion, const char *event)
{
	post_receive(&receiver, 11, 0, 8);
	post(&sender, request(&sender, 1, opcode, 8));
	expect_completions(&sender, completion);
	expect_state(&sender, "ERR");
	expect_state(&receiver, "ERR");
	expect_completions(&receiver, "11 WR_FLUSH_ERR");
	expect_events(&receiver, event);
	expect_events(&sender, "none");
	expect_untouched();
}

static void remote_region(enum ibv_wr_opcode opcode, int right, enum flaw flaw)
{
	connect_pair(PLAIN, PLAIN);
	sender.peer.address += 8;
	sender.peer.rkey = flawed_key(&receiver, flaw, right);
	expect_refusal(opcode, "1 REM_ACCESS_ERR", "QP_ACCESS_ERR");
	expect_trace(rules[flaw]);
}

static void remote_write(int flaw)
{
	remote_region(IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, flaw);
}

static void remote_read(int flaw)
{
	remote_region(IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, flaw);
}

static void remote_atomic(int flaw)
{
	remote_region(IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC, flaw);
}

static void address_wraps(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	sender.peer.address = UINT64_MAX - 3;
	expect_refusal(IBV_WR_RDMA_WRITE, "1 REM_ACCESS_ERR", "QP_ACCESS_ERR");
	expect_trace(rules[PAST_THE_END]);
}

static void denied_by_qp(enum ibv_wr_opcode opcode, int right)
{
	connect_pair(PLAIN, SHAPE(.denied_access = right));
	expect_refusal(opcode, "1 REM_INV_REQ_ERR", "QP_REQ_ERR");
	expect_trace("qp_access_flags|QP.*(ACCESS|access|allow)");
}

static void qp_denies(int read)
{
	if (read)
		denied_by_qp(IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ);
	else
		denied_by_qp(IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE);
}

static void qp_denies_atomic(int variant UNUSED)
{
	denied_by_qp(IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC);
}

static void misaligned_atomic(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	sender.peer.address += 4;
	expect_error("posting", "0",
		     try_post(&sender, request(&sender, 1, IBV_WR_ATOMIC_FETCH_AND_ADD, 8)));
	expect_completions(&sender, "1 REM_INV_REQ_ERR");
	expect_untouched();
	expect_trace("align|multiple of 8");
}

/* What came before the faulty request is done, and what follows it is not. */
static void error_in_the_middle(bool remote)
{
	connect_pair(PLAIN, PLAIN);
	struct request before = request(&sender, 1, IBV_WR_RDMA_WRITE, 2);
	struct request faulty = request(&sender, 2, IBV_WR_RDMA_WRITE, 4);
	struct request after = request(&sender, 3, IBV_WR_RDMA_WRITE, 6);

	*(remote ? &faulty.wr.wr.rdma.rkey : &faulty.sges[0].lkey) ^= 0x550000;
	faulty.wr.sg_list = faulty.sges;
	after.wr.sg_list = after.sges;
	before.wr.next = &faulty.wr;
	faulty.wr.next = &after.wr;
	post(&sender, before);
	expect_completions(&sender, remote ? "1 RDMA_WRITE, 2 REM_ACCESS_ERR, 3 WR_FLUSH_ERR"
					   : "1 RDMA_WRITE, 2 LOC_PROT_ERR, 3 WR_FLUSH_ERR");
	expect_bytes(&receiver, 0, "ab......");
	expect_trace(remote ? "rkey" : "lkey");
}

/* Soft-RoCE flushes the first request too, which may or may not have arrived. */
static void local_error_in_the_middle(int variant UNUSED)
{
	error_in_the_middle(false);
}

static void remote_error_in_the_middle(int variant UNUSED)
{
	error_in_the_middle(true);
}

/* A region without any right can still be sent from. */
static void least_rights(int variant UNUSED)
{
	connect_pair(PLAIN, SHAPE(.denied_access = REMOTE_ACCESS));
	REQUIRE(sender.mr = ibv_reg_mr(sender.pd, sender.bytes, 4, 0));
	REQUIRE(receiver.mr = ibv_reg_mr(receiver.pd, receiver.bytes, 4, IBV_ACCESS_LOCAL_WRITE));
	post_receive(&receiver, 11, 0, 4);
	post_send(&sender, 1, 4);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 RECV len=4");
	expect_bytes(&receiver, 0, "abcd.");
}

const struct scenario protection_scenarios[] = {
	SCENARIO(local_source, NO_RIGHT, ALL),
	SCENARIO(local_target_of_read, FLAWS, ALL),
	SCENARIO(receive_buffer, FLAWS, ALL),
	SCENARIO(remote_write, FLAWS, ALL),
	SCENARIO(remote_read, FLAWS, ALL),
	SCENARIO(remote_atomic, FLAWS, NOT_MEMIB),
	SCENARIO(address_wraps, 1, ALL),
	SCENARIO(qp_denies, 2, ALL),
	SCENARIO(qp_denies_atomic, 1, NOT_MEMIB),
	SCENARIO(misaligned_atomic, 1, NOT_MEMIB),
	SCENARIO(local_error_in_the_middle, 1, MEMIB | SIMULATOR),
	SCENARIO(remote_error_in_the_middle, 1, ALL),
	SCENARIO(least_rights, 1, ALL),
	{ 0 },
};
