// SPDX-License-Identifier: BSD-2-Clause
/* Memory windows. Each lies on the receiver's bytes 8 to 15, whose MR has no remote rights. */
#include "scenario.h"

enum {
	WINDOW_START = 8,
	WINDOW_SIZE = 8,
};

static struct ibv_mr *backing;
static struct ibv_mw *window;
static uint32_t key;

static void prepare(enum ibv_mw_type type, int access)
{
	connect_pair(PLAIN, PLAIN);
	backing = register_again(&receiver, MEMORY_SIZE, access);
	REQUIRE(window = ibv_alloc_mw(receiver.pd, type));
}

static void post_bind(uint64_t length)
{
	const struct ibv_mw_bind_info info = { backing, (uintptr_t)receiver.bytes + WINDOW_START,
					       length, IBV_ACCESS_REMOTE_WRITE };
	struct request bind = request(&receiver, 11, IBV_WR_BIND_MW, 0);

	if (window->type == IBV_MW_TYPE_1) {
		REQUIRE(ibv_bind_mw(receiver.qp, window,
				    &(struct ibv_mw_bind){ 11, IBV_SEND_SIGNALED, info }) == 0);
		key = window->rkey;
		return;
	}
	key = ibv_inc_rkey(key ? key : window->rkey);
	bind.wr.imm_data = 0; /* or Soft-RoCE refuses it */
	bind.wr.bind_mw.mw = window;
	bind.wr.bind_mw.rkey = key;
	bind.wr.bind_mw.bind_info = info;
	post(&receiver, bind);
}

static void open_window(enum ibv_mw_type type)
{
	prepare(type, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	post_bind(WINDOW_SIZE);
	expect_completions(&receiver, "11 BIND_MW");
}

static void use_window(enum ibv_wr_opcode opcode, uint32_t rkey, uint32_t length,
		       const char *expected)
{
	struct request access = request(&sender, 1, opcode, length);

	access.wr.wr.rdma.remote_addr += WINDOW_START;
	access.wr.wr.rdma.rkey = rkey;
	post(&sender, access);
	expect_completions(&sender, expected);
}

enum misuse {
	BEYOND,
	WITHOUT_RIGHT,
	DEALLOCATED,
	MISUSES
};

static void window_limits(int variant)
{
	static const char *const rules[] = { "outside the memory window", "lacks that right",
					     "no MR has that key" };
	const enum misuse misuse = variant % MISUSES;

	open_window(variant < MISUSES ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
	use_window(IBV_WR_RDMA_WRITE, key, WINDOW_SIZE, "1 RDMA_WRITE");
	if (misuse == DEALLOCATED)
		EXPECT_CALL(ibv_dealloc_mw(window), "0");
	use_window(misuse == WITHOUT_RIGHT ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, key,
		   WINDOW_SIZE + (misuse == BEYOND), "1 REM_ACCESS_ERR");
	expect_trace(rules[misuse]);
	expect_bytes(&receiver, 0, "........abcdefgh.");
}

static void window_bound_again(int variant UNUSED)
{
	uint32_t old_key;

	open_window(IBV_MW_TYPE_1);
	old_key = key;
	post_bind(WINDOW_SIZE);
	expect_completions(&receiver, "11 BIND_MW");
	use_window(IBV_WR_RDMA_WRITE, key, 1, "1 RDMA_WRITE");
	use_window(IBV_WR_RDMA_WRITE, old_key, 1, "1 REM_ACCESS_ERR");
}

static void window_invalidated(int by_peer)
{
	struct end *end = by_peer ? &sender : &receiver;
	struct request invalidate;

	open_window(IBV_MW_TYPE_2);
	invalidate = request(end, 2, by_peer ? IBV_WR_SEND_WITH_INV : IBV_WR_LOCAL_INV, by_peer);
	invalidate.wr.invalidate_rkey = key;
	if (by_peer)
		post_receive(&receiver, 12, 100, 8);
	post(end, invalidate);
	expect_completions(end, by_peer ? "2 SEND" : "2 LOCAL_INV");
	if (by_peer) {
		expect_completions(&receiver, "12 RECV len=1 invalidating");
		EXPECT_TRUE(receiver.last.invalidated_rkey == key);
	}
	use_window(IBV_WR_RDMA_WRITE, key, 1, "1 REM_ACCESS_ERR");
	expect_trace("not bound");
}

static void wrong_bind(int variant)
{
	static const int rights[] = { IBV_ACCESS_LOCAL_WRITE, IBV_ACCESS_MW_BIND,
				      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND };
	static const char *const rules[] = { "lacks IBV_ACCESS_MW_BIND", "IBV_ACCESS_LOCAL_WRITE",
					     "outside the MR" };

	prepare(IBV_MW_TYPE_2, rights[variant]);
	post_bind(variant == 2 ? MEMORY_SIZE : WINDOW_SIZE);
	expect_completions(&receiver, "11 MW_BIND_ERR");
	expect_trace(rules[variant]);
}

/* Nothing waits for the write's acknowledgement but the bind. */
static void bind_after_a_write(int variant UNUSED)
{
	struct request write;

	prepare(IBV_MW_TYPE_2, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	write = request(&receiver, 10, IBV_WR_RDMA_WRITE, 1);
	write.wr.send_flags = 0;
	post(&receiver, write);
	post_bind(WINDOW_SIZE);
	expect_completions(&receiver, "11 BIND_MW");
	expect_bytes(&sender, 0, ".b");
}

static void window_holds_its_mr(int variant UNUSED)
{
	open_window(IBV_MW_TYPE_1);
	EXPECT_CALL(ibv_dereg_mr(backing), "EBUSY");
	EXPECT_CALL(ibv_dealloc_mw(window), "0");
	EXPECT_CALL(ibv_dereg_mr(backing), "0");
}

const struct scenario window_scenarios[] = {
	SCENARIO(window_limits, 2 * MISUSES, NOT_MEMIB),
	SCENARIO(window_bound_again, 1, NOT_MEMIB),
	SCENARIO(window_invalidated, 2, NOT_MEMIB),
	SCENARIO(wrong_bind, 3, NOT_MEMIB),
	SCENARIO(bind_after_a_write, 1, NOT_MEMIB),
	SCENARIO(window_holds_its_mr, 1, SIMULATOR),
	{ 0 },
};
