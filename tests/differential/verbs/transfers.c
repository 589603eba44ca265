// SPDX-License-Identifier: BSD-2-Clause
/* Requests that succeed on a reliable connection. */
#include <string.h>
#include <unistd.h>

#include "scenario.h"

static void send_in_order(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	for (int i = 0; i < 3; i++)
		post_receive(&receiver, 11 + i, 6 * i, 6);
	post_send(&sender, 1, 1);
	post_send(&sender, 2, 6);
	post(&sender, request(&sender, 3, IBV_WR_SEND_WITH_IMM, 4));
	expect_completions(&sender, "1 SEND, 2 SEND, 3 SEND");
	expect_completions(&receiver, "11 RECV len=1, 12 RECV len=6, 13 RECV len=4 imm=1020304");
	expect_bytes(&receiver, 0, "a.....abcdefabcd....");
	expect_events(&sender, "none");
	expect_events(&receiver, "none");
}

static void send_to_itself(int variant UNUSED)
{
	open_end(&sender, PLAIN);
	sender.peer = qp_info_of(&sender);
	bring_up(&sender, IBV_QPS_RTS);
	post_receive(&sender, 11, 8, 8);
	struct request unsignalled = request(&sender, 1, IBV_WR_SEND, 4);

	unsignalled.wr.send_flags = 0;
	post(&sender, unsignalled);
	expect_completions(&sender, "11 RECV len=4");
	expect_bytes(&sender, 0, "abcdefghabcdmn");
}

static struct request in_three_pieces(enum ibv_wr_opcode opcode)
{
	struct request pieces = request(&sender, 1, opcode, 1);

	pieces.wr.num_sge = 3;
	pieces.sges[0] = sge_at(&sender, 10, 3);
	pieces.sges[1] = sge_at(&sender, 0, 1);
	pieces.sges[2] = sge_at(&sender, 4, 4);
	return pieces;
}

static void gather_and_scatter(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	struct ibv_sge targets[] = { sge_at(&receiver, 12, 2), sge_at(&receiver, 1, 5),
				     sge_at(&receiver, 8, 3) };

	EXPECT_CALL(try_receive(&receiver, 11, targets, COUNT(targets)), "0");
	post(&sender, in_three_pieces(IBV_WR_SEND));
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 RECV len=8");
	expect_bytes(&receiver, 0, ".maefg..h...kl..");
}

/* A write leaves the target's receive alone, unless it has immediate data. */
static void write_gathered(int immediate)
{
	connect_pair(PLAIN, PLAIN);
	struct request write =
		in_three_pieces(immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE);

	post_receive(&receiver, 11, 12, 2);
	write.wr.wr.rdma.remote_addr += 3;
	post(&sender, write);
	expect_completions(&sender, "1 RDMA_WRITE");
	expect_completions(&receiver,
			   immediate ? "11 RECV_RDMA_WITH_IMM len=8 imm=1020304" : "none");
	expect_bytes(&receiver, 0, "...klmaefgh....");
}

static void read_scattered(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	memcpy(receiver.bytes, "01234567", 8);
	post(&sender, in_three_pieces(IBV_WR_RDMA_READ));
	expect_completions(&sender, "1 RDMA_READ len=8");
	expect_completions(&receiver, "none");
	expect_bytes(&sender, 0, "3bcd4567ij012no");
}

/* The bytes are taken while the request is posted, from memory that need not be registered. */
static void inline_data(int write)
{
	char text[] = "on the stack";

	connect_pair(PLAIN, PLAIN);
	struct request message = request(&sender, 1, write ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, 1);

	message.wr.send_flags |= IBV_SEND_INLINE;
	message.wr.num_sge = 2;
	message.sges[0] = (struct ibv_sge){ (uintptr_t)text + 7, 5, 0xbad };
	message.sges[1] = (struct ibv_sge){ (uintptr_t)text, 2, 0xbad };
	post(&sender, message);
	explicit_bzero(text, sizeof(text));
	post_receive(&receiver, 11, 0, 16);
	expect_completions(&sender, write ? "1 RDMA_WRITE" : "1 SEND");
	expect_completions(&receiver, write ? "none" : "11 RECV len=7");
	expect_bytes(&receiver, 0, "stackon..");
}

/* Nobody checks the key or the address of no bytes. */
static void zero_length(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	sender.peer.rkey = 0;
	sender.peer.address = 0;
	EXPECT_CALL(try_receive(&receiver, 11, NULL, 0), "0");
	EXPECT_CALL(try_receive(&receiver, 12, NULL, 0), "0");
	post_send(&sender, 1, 0);
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE, 0));
	post(&sender, request(&sender, 3, IBV_WR_RDMA_WRITE_WITH_IMM, 0));
	post(&sender, request(&sender, 4, IBV_WR_RDMA_READ, 0));
	expect_completions(&sender, "1 SEND, 2 RDMA_WRITE, 3 RDMA_WRITE, 4 RDMA_READ len=0");
	expect_completions(&receiver, "11 RECV len=0, 12 RECV_RDMA_WITH_IMM len=0 imm=1020304");
}

static const struct {
	enum ibv_wr_opcode opcode;
	const char *senders, *receivers;
} large_messages[] = {
	{ IBV_WR_SEND, "1 SEND", "11 RECV len=3000001" },
	{ IBV_WR_RDMA_WRITE_WITH_IMM, "1 RDMA_WRITE",
	  "11 RECV_RDMA_WITH_IMM len=3000001 imm=1020304" },
	{ IBV_WR_RDMA_READ, "1 RDMA_READ len=3000001", "none" },
};

static void large(int variant)
{
	const enum ibv_wr_opcode opcode = large_messages[variant].opcode;
	const struct end *source = opcode == IBV_WR_RDMA_READ ? &receiver : &sender;
	const uint32_t size = 3000001;

	connect_pair(SHAPE(.memory_size = size + 1), SHAPE(.memory_size = size + 1));
	for (uint32_t i = 0; i < size / sizeof(i); i++)
		memcpy(source->bytes + i * sizeof(i), &i, sizeof(i));
	post_receive(&receiver, 11, 0, size + 1);
	post(&sender, request(&sender, 1, opcode, size));
	expect_completions(&sender, large_messages[variant].senders);
	expect_completions(&receiver, large_messages[variant].receivers);
	EXPECT_TRUE(memcmp(sender.bytes, receiver.bytes, size) == 0);
	expect_bytes(&sender, size, "r");
	expect_bytes(&receiver, size, ".");
}

static void expect_numbers(const char *expected)
{
	uint64_t fetched, target;

	memcpy(&fetched, sender.bytes, sizeof(fetched));
	memcpy(&target, receiver.bytes, sizeof(target));
	expect("fetched and target", expected, "%llx %llx", (unsigned long long)fetched,
	       (unsigned long long)target);
}

static void atomics(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	struct request add = request(&sender, 1, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	struct request swap = request(&sender, 2, IBV_WR_ATOMIC_CMP_AND_SWP, 8);

	memcpy(receiver.bytes, &(uint64_t){ 0xffffffff }, 8);
	post(&sender, add);
	expect_completions(&sender, "1 FETCH_ADD len=8");
	expect_numbers("ffffffff 100000000");

	swap.wr.wr.atomic.swap = UINT64_MAX;
	post(&sender, swap);
	expect_completions(&sender, "2 COMP_SWAP len=8");
	expect_numbers("100000000 100000000");

	swap.wr.wr.atomic.compare_add = 0x100000000;
	post(&sender, swap);
	expect_completions(&sender, "2 COMP_SWAP len=8");
	expect_numbers("100000000 ffffffffffffffff");

	post(&sender, add);
	expect_completions(&sender, "1 FETCH_ADD len=8");
	expect_numbers("ffffffffffffffff 0");
	expect_completions(&receiver, "none");
}

/* A read sees the write before it, and a fenced send sees what the read brought. */
static void chained_and_fenced(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	struct request write = request(&sender, 1, IBV_WR_RDMA_WRITE, 3);
	struct request read = request(&sender, 2, IBV_WR_RDMA_READ, 5);
	struct request send = request(&sender, 3, IBV_WR_SEND, 5);

	read.sges[0] = send.sges[0] = sge_at(&sender, 100, 5);
	read.wr.sg_list = read.sges;
	send.wr.sg_list = send.sges;
	send.wr.send_flags |= IBV_SEND_FENCE;
	write.wr.next = &read.wr;
	read.wr.next = &send.wr;
	post_receive(&receiver, 11, 6, 8);
	post(&sender, write);
	expect_completions(&sender, "1 RDMA_WRITE, 2 RDMA_READ len=5, 3 SEND");
	expect_completions(&receiver, "11 RECV len=5");
	expect_bytes(&receiver, 0, "abc...abc...");
}

/* More than max_rd_atomic wait their turn. */
static void many_reads(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	for (int i = 0; i < 12; i++) {
		struct request read = request(&sender, i, IBV_WR_RDMA_READ, 1);

		read.sges[0].addr += 2 * i;
		read.wr.send_flags = i == 11 ? IBV_SEND_SIGNALED : 0;
		post(&sender, read);
	}
	expect_completions(&sender, "11 RDMA_READ len=1");
	expect_bytes(&sender, 0, ".b.d.f.h.j.l.n.p.r.t.v.xyz");
}

static void chosen_iova(int variant UNUSED)
{
	struct ibv_mr *window;

	connect_pair(PLAIN, PLAIN);
	REQUIRE(window = ibv_reg_mr_iova(receiver.pd, receiver.bytes + 4, 16, 0x5004, FULL_ACCESS));
	sender.peer.rkey = window->rkey;
	sender.peer.address = 0x5006;
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 3));
	expect_completions(&sender, "1 RDMA_WRITE");
	expect_bytes(&receiver, 0, "......abc..");
}

static void reregistered_at_iova_zero(int is_zero_based)
{
	const int access = is_zero_based ? IBV_ACCESS_ZERO_BASED : 0;
	const size_t page_size = (size_t)getpagesize();
	struct ibv_mr *window;
	size_t lead;
	char *page;

	connect_pair(PLAIN, SHAPE(.memory_size = 2 * page_size));
	lead = -(uintptr_t)receiver.bytes % page_size;
	page = receiver.bytes + lead;
	REQUIRE(window = ibv_reg_mr_iova(receiver.pd, page, 16, is_zero_based ? (uintptr_t)page : 0,
					 access));
	EXPECT_CALL(ibv_rereg_mr(window, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				 access | FULL_ACCESS),
		    "0");
	sender.peer.rkey = window->rkey;
	sender.peer.address = 2;
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 3));
	expect_completions(&sender, "1 RDMA_WRITE");
	expect_bytes(&receiver, lead, "..abc..");
}

static void path_mtu_beyond_the_ports(int is_read)
{
	const enum ibv_wr_opcode opcode = is_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
	struct end *const ends[] = { &sender, &receiver };
	uint32_t most;

	open_pair(FEW_RETRIES, PLAIN);
	for (int i = 0; i < COUNT(ends); i++) {
		struct transition ready = transition_to(ends[i], IBV_QPS_RTR);

		ready.attr.path_mtu = IBV_MTU_4096;
		bring_up(ends[i], IBV_QPS_INIT);
		REQUIRE(modify(ends[i], ready) == 0);
		REQUIRE(modify(ends[i], transition_to(ends[i], IBV_QPS_RTS)) == 0);
	}
	most = 128U << port_of(&sender).active_mtu;
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, most));
	expect_completions(&sender, "1 RDMA_WRITE");
	post(&sender, request(&sender, 2, opcode, most + 1));
	expect_completions(&sender, "2 RETRY_EXC_ERR");
	expect_trace("path_mtu.*active_mtu");
}

const struct scenario transfer_scenarios[] = {
	SCENARIO(send_in_order, 1, ALL),
	SCENARIO(send_to_itself, 1, ALL),
	SCENARIO(gather_and_scatter, 1, ALL),
	SCENARIO(write_gathered, 2, ALL),
	SCENARIO(read_scattered, 1, ALL),
	SCENARIO(inline_data, 2, ALL),
	SCENARIO(zero_length, 1, ALL),
	SCENARIO(large, COUNT(large_messages), ALL),
	SCENARIO(atomics, 1, NOT_MEMIB),
	SCENARIO(chained_and_fenced, 1, ALL),
	SCENARIO(many_reads, 1, ALL),
	SCENARIO(chosen_iova, 1, ALL),
	SCENARIO(reregistered_at_iova_zero, 2, SIMULATOR),
	SCENARIO(path_mtu_beyond_the_ports, 2, SIMULATOR),
	{ 0 },
};
