// SPDX-License-Identifier: BSD-2-Clause
/* Unreliable connections. */
#include <string.h>

#include "scenario.h"

#define UNRELIABLE SHAPE(.unreliable = true)

static void unreliable_transfers(int variant UNUSED)
{
	connect_pair(UNRELIABLE, UNRELIABLE);
	post_receive(&receiver, 11, 4000, 8);
	post_receive(&receiver, 12, 0, 0);
	post_send(&sender, 1, 4);
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE_WITH_IMM, 3000));
	expect_completions(&sender, "1 SEND, 2 RDMA_WRITE");
	expect_completions(&receiver, "11 RECV len=4, 12 RECV_RDMA_WITH_IMM len=3000 imm=1020304");
	expect_bytes(&receiver, 4000, "abcd.");
	EXPECT_TRUE(memcmp(sender.bytes, receiver.bytes, 3000) == 0);
}

/* The sender never learns of a lost message, and the next one gets through. */
static void unreliable_loss(int variant UNUSED)
{
	connect_pair(UNRELIABLE, UNRELIABLE);
	struct request wrong = request(&sender, 1, IBV_WR_RDMA_WRITE, 8);

	wrong.wr.wr.rdma.rkey ^= 0x550000;
	post_receive(&receiver, 11, 4, 8);
	post(&sender, wrong);
	post_send(&sender, 2, 2);
	expect_completions(&sender, "1 RDMA_WRITE, 2 SEND");
	expect_completions(&receiver, "11 RECV len=2");
	expect_bytes(&receiver, 0, "....ab..");
	expect_state(&receiver, "RTS");
	expect_trace("dropped: rkey");
}

static void unreliable_read(int variant UNUSED)
{
	connect_pair(UNRELIABLE, UNRELIABLE);
	EXPECT_CALL(try_post(&sender, request(&sender, 1, IBV_WR_RDMA_READ, 8)), "EINVAL");
	expect_trace("UC");
}

const struct scenario unreliable_scenarios[] = {
	SCENARIO(unreliable_transfers, 1, NOT_MEMIB),
	SCENARIO(unreliable_loss, 1, NOT_MEMIB),
	SCENARIO(unreliable_read, 1, SIMULATOR),
	{ 0 },
};
