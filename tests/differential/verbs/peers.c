// SPDX-License-Identifier: BSD-2-Clause
/* Peers that are gone, and peers in another process that make no call. */
#include "peer.h"
#include "scenario.h"

enum absence {
	DESTROYED,
	IN_ERROR,
	NEVER_READY,
	ABSENCES
};

static void expect_silence(void)
{
	post_receive(&sender, 3, 0, 8);
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE, 8));
	expect_completions(&sender, "2 RETRY_EXC_ERR, 3 WR_FLUSH_ERR");
	expect_state(&sender, "ERR");
	expect_trace("answer|retr");
}

static void absent_qp(int absence)
{
	open_pair(FEW_RETRIES, PLAIN);
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, absence == NEVER_READY ? IBV_QPS_INIT : IBV_QPS_RTS);
	if (absence == DESTROYED)
		EXPECT_CALL(ibv_destroy_qp(receiver.qp), "0");
	if (absence == IN_ERROR)
		EXPECT_CALL(modify(&receiver, transition_to(&receiver, IBV_QPS_ERR)), "0");
	/* A QP learns that its peer is gone only by sending. */
	expect_events(&sender, "none");
	expect_state(&sender, "RTS");
	expect_silence();
	expect_bytes(&receiver, 0, "........");
}

static void spin_until_written(void)
{
	while (__atomic_load_n(&receiver.bytes[200], __ATOMIC_ACQUIRE) == '.')
		;
	/* The acknowledgement of that write may still be on its way. */
	sleep_for_good();
}

static void killed_peer(int variant UNUSED)
{
	const pid_t peer = start_peer(FEW_RETRIES, sleep_for_good);

	kill_peer(peer);
	expect_silence();
}

/* The send has been waiting for a receive. */
static void killed_while_waited_for(int variant UNUSED)
{
	const pid_t peer = start_peer(PLAIN, sleep_for_good);
	struct transition quick = transition_to(&sender, IBV_QPS_RTS);

	REQUIRE(modify(&sender, transition_to(&sender, IBV_QPS_RESET)) == 0);
	bring_up(&sender, IBV_QPS_RTR);
	quick.attr.timeout = 14;
	quick.attr.retry_cnt = 3;
	REQUIRE(modify(&sender, quick) == 0);
	post_send(&sender, 1, 4);
	expect_completions(&sender, "1 SEND");
	post_send(&sender, 2, 4);
	expect_completions(&sender, "none");
	kill_peer(peer);
	expect_completions(&sender, "2 RETRY_EXC_ERR");
}

static void passive_peer(int spins)
{
	const pid_t peer = start_peer(PLAIN, spins ? spin_until_written : sleep_for_good);
	struct request read = request(&sender, 3, IBV_WR_RDMA_READ, 104);

	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 3));
	post_send(&sender, 2, 2);
	read.sges[0].addr += 1000;
	post(&sender, read);
	expect_completions(&sender, "1 RDMA_WRITE, 2 SEND, 3 RDMA_READ len=104");
	expect_bytes(&sender, 1000, "abc..");
	expect_bytes(&sender, 1099, ".ab..");
	if (running_on(NOT_MEMIB)) {
		post(&sender, request(&sender, 4, IBV_WR_ATOMIC_FETCH_AND_ADD, 8));
		expect_completions(&sender, "4 FETCH_ADD len=8");
		expect_bytes(&sender, 0, "abc.....ij");
	}
	kill_peer(peer);
}

static void answer_a_write(void)
{
	while (__atomic_load_n(&receiver.bytes[3], __ATOMIC_ACQUIRE) == '.')
		;
	post_send(&receiver, 12, 5);
	sleep_for_good();
}

static void answer_a_notification(void)
{
	struct ibv_cq *cq;
	void *context;

	REQUIRE(ibv_get_cq_event(receiver.channel, &cq, &context) == 0);
	post_send(&receiver, 12, 5);
	sleep_for_good();
}

/* The peer watches its memory, or is blocked on its channel. It never polls its CQ. */
static void woken_peer(int blocked)
{
	const pid_t peer = start_peer(PLAIN, blocked ? answer_a_notification : answer_a_write);
	struct request write =
		request(&sender, 1, blocked ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE, 4);

	post_receive(&sender, 2, 100, 8);
	write.wr.send_flags = 0;
	post(&sender, write);
	expect_completions(&sender, "2 RECV len=5");
	expect_bytes(&sender, 100, "abcd.b");
	kill_peer(peer);
}

const struct scenario peer_scenarios[] = {
	SCENARIO(absent_qp, ABSENCES, ALL),
	SCENARIO(killed_peer, 1, ALL),
	SCENARIO(killed_while_waited_for, 1, ALL),
	SCENARIO(passive_peer, 2, ALL),
	SCENARIO(woken_peer, 2, ALL),
	{ 0 },
};
