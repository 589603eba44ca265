// SPDX-License-Identifier: BSD-2-Clause
/* The states of a QP, and the ways between them. */
#include "scenario.h"

static const char *const names[] = { "RESET", "INIT", "RTR", "RTS" };

static int enter(struct end *end, enum ibv_qp_state state)
{
	return modify(end, transition_to(end, state));
}

static void missing_attributes(int datagrams)
{
	open_pair(SHAPE(.datagrams = datagrams), PLAIN);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		const struct transition whole = transition_to(&sender, state);

		for (int bit = IBV_QP_STATE << 1; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
			const struct transition partial = { whole.attr, whole.mask & ~bit };

			if (!(whole.mask & bit))
				continue;
			note("without", "%#x", bit);
			EXPECT_CALL(modify(&sender, partial), "EINVAL");
			expect_trace("needs|lacks|missing|requires");
		}
		expect_state(&sender, names[state - 1]);
		EXPECT_CALL(modify(&sender, whole), "0");
		expect_state(&sender, names[state]);
	}
}

static void forbidden_attributes(int datagrams)
{
	const int forbidden[][2][3] = {
		[IBV_QPS_INIT] = { { IBV_QP_QKEY, IBV_QP_SQ_PSN, IBV_QP_PATH_MTU },
				   { IBV_QP_ACCESS_FLAGS, IBV_QP_SQ_PSN, IBV_QP_DEST_QPN } },
		[IBV_QPS_RTR] = { { IBV_QP_QKEY, IBV_QP_SQ_PSN, IBV_QP_TIMEOUT },
				  { IBV_QP_PATH_MTU, IBV_QP_RQ_PSN, IBV_QP_PORT } },
		[IBV_QPS_RTS] = { { IBV_QP_RQ_PSN, IBV_QP_DEST_QPN, IBV_QP_PKEY_INDEX },
				  { IBV_QP_TIMEOUT, IBV_QP_RETRY_CNT, IBV_QP_PKEY_INDEX } },
	};

	open_pair(SHAPE(.datagrams = datagrams), PLAIN);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		for (int i = 0; i < 3; i++) {
			struct transition excessive = transition_to(&sender, state);

			note("with", "%#x", forbidden[state][datagrams][i]);
			excessive.mask |= forbidden[state][datagrams][i];
			EXPECT_CALL(modify(&sender, excessive), "EINVAL");
			expect_trace("allow|forbid|take");
		}
		EXPECT_CALL(enter(&sender, state), "0");
	}
}

static void wrong_order(int variant UNUSED)
{
	open_pair(PLAIN, PLAIN);
	EXPECT_CALL(enter(&sender, IBV_QPS_RTR), "EINVAL");
	expect_trace("RESET.*RTR");
	EXPECT_CALL(enter(&sender, IBV_QPS_RTS), "EINVAL");
	EXPECT_CALL(enter(&sender, IBV_QPS_INIT), "0");
	EXPECT_CALL(enter(&sender, IBV_QPS_INIT), "0");
	EXPECT_CALL(enter(&sender, IBV_QPS_RTS), "EINVAL");
	EXPECT_CALL(enter(&sender, IBV_QPS_RTR), "0");
	EXPECT_CALL(enter(&sender, IBV_QPS_RTR), "EINVAL");
	EXPECT_CALL(enter(&sender, IBV_QPS_INIT), "EINVAL");
	EXPECT_CALL(enter(&sender, IBV_QPS_RTS), "0");
	EXPECT_CALL(enter(&sender, IBV_QPS_SQE), "EINVAL");
	EXPECT_CALL(enter(&sender, IBV_QPS_ERR), "0");
	EXPECT_CALL(enter(&sender, IBV_QPS_ERR), "0");
	EXPECT_CALL(enter(&sender, IBV_QPS_INIT), "EINVAL");
	EXPECT_CALL(enter(&sender, IBV_QPS_RESET), "0");
	expect_state(&sender, "RESET");
	expect_events(&sender, "none");
}

static void wrong_values(int variant UNUSED)
{
	open_pair(PLAIN, PLAIN);
	struct transition no_such_port = transition_to(&sender, IBV_QPS_INIT);
	struct transition no_such_gid = transition_to(&sender, IBV_QPS_RTR);
	struct transition too_many_reads = transition_to(&sender, IBV_QPS_RTS);

	no_such_port.attr.port_num = 9;
	EXPECT_CALL(modify(&sender, no_such_port), "EINVAL");
	expect_trace("IBV_QP_PORT");
	bring_up(&sender, IBV_QPS_INIT);
	if (running_on(ROCE)) {
		no_such_gid.attr.ah_attr.is_global = 0;
		EXPECT_CALL(modify(&sender, no_such_gid), "EINVAL");
		expect_trace("GRH|global");
	}
	EXPECT_CALL(enter(&sender, IBV_QPS_RTR), "0");
	too_many_reads.attr.max_rd_atomic = 255;
	EXPECT_CALL(modify(&sender, too_many_reads), "EINVAL");
	expect_trace("IBV_QP_MAX_QP_RD_ATOMIC");
	expect_state(&sender, "RTR");
}

static void attributes_read_back(int variant UNUSED)
{
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr attr;

	connect_pair(SHAPE(.signal_all = true, .denied_access = IBV_ACCESS_REMOTE_READ), PLAIN);
	const int mask = transition_to(&sender, IBV_QPS_INIT).mask |
			 transition_to(&sender, IBV_QPS_RTR).mask |
			 transition_to(&sender, IBV_QPS_RTS).mask | IBV_QP_CAP;

	EXPECT_CALL(ibv_query_qp(sender.qp, &attr, mask, &created), "0");
	expect("port, MTU and access", "1 3 0xa", "%d %d %#x", attr.port_num, attr.path_mtu,
	       attr.qp_access_flags);
	expect("timers and retries", "18 14 7 7", "%d %d %d %d", attr.timeout, attr.min_rnr_timer,
	       attr.retry_cnt, attr.rnr_retry);
	expect("depths", "4 4", "%d %d", attr.max_rd_atomic, attr.max_dest_rd_atomic);
	expect("PSNs", "fffffe fffffe", "%x %x", attr.sq_psn, attr.rq_psn);
	EXPECT_TRUE(attr.dest_qp_num == receiver.qp->qp_num);
	EXPECT_TRUE(created.send_cq == sender.cq && created.qp_type == IBV_QPT_RC &&
		    created.sq_sig_all);
	EXPECT_TRUE(created.cap.max_send_wr == sender.cap.max_send_wr);
}

static void posting_too_early(int state)
{
	open_pair(PLAIN, PLAIN);
	bring_up(&sender, state);
	EXPECT_CALL(try_receive(&sender, 1, NULL, 0), state == IBV_QPS_RESET ? "EINVAL" : "0");
	EXPECT_CALL(try_post(&sender, request(&sender, 2, IBV_WR_SEND, 1)), "EINVAL");
	EXPECT_TRUE(sender.blamed_the_request);
	expect_trace(names[state]);
	expect_completions(&sender, "none");
	expect_state(&sender, names[state]);
}

static void receiving_in_rtr(int variant UNUSED)
{
	open_pair(PLAIN, PLAIN);
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, IBV_QPS_RTR);
	post_receive(&receiver, 11, 0, 8);
	post_receive(&receiver, 12, 0, 8);
	post_send(&sender, 1, 1);
	post_send(&sender, 2, 2);
	expect_completions(&receiver, "11 RECV len=1, 12 RECV len=2");
	expect_events(&receiver, "COMM_EST");
	expect_state(&receiver, "RTR");
}

/* Retries bridge the time until the peer is ready. */
static void peer_ready_late(int variant UNUSED)
{
	open_pair(PLAIN, PLAIN);
	struct transition to_rts = transition_to(&sender, IBV_QPS_RTS);

	to_rts.attr.timeout = 16;
	bring_up(&sender, IBV_QPS_RTR);
	REQUIRE(modify(&sender, to_rts) == 0);
	bring_up(&receiver, IBV_QPS_INIT);
	post_receive(&receiver, 11, 0, 8);
	post_send(&sender, 1, 1);
	expect_completions(&receiver, "none");
	REQUIRE(enter(&receiver, IBV_QPS_RTR) == 0);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 RECV len=1");
}

/* Unsignalled requests are flushed too, and so is whatever is posted afterwards. */
static void flushed_sends(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	struct request unsignalled = request(&sender, 2, IBV_WR_SEND, 1);

	unsignalled.wr.send_flags = 0;
	post_send(&sender, 1, 1);
	post(&sender, unsignalled);
	EXPECT_CALL(enter(&sender, IBV_QPS_ERR), "0");
	expect_completions(&sender, "1 WR_FLUSH_ERR, 2 WR_FLUSH_ERR");
	EXPECT_CALL(try_post(&sender, request(&sender, 3, IBV_WR_SEND, 1)), "0");
	expect_completions(&sender, "3 WR_FLUSH_ERR");
	expect_events(&sender, "none");
	expect_state(&receiver, "RTS");
}

static void flushed_receives(int datagrams)
{
	open_end(&receiver, SHAPE(.datagrams = datagrams));
	bring_up(&receiver, IBV_QPS_INIT);
	post_receive(&receiver, 11, 0, 8);
	post_receive(&receiver, 12, 0, 8);
	EXPECT_CALL(enter(&receiver, IBV_QPS_ERR), "0");
	expect_completions(&receiver, "11 WR_FLUSH_ERR, 12 WR_FLUSH_ERR");
	EXPECT_CALL(try_receive(&receiver, 13, NULL, 0), "0");
	expect_completions(&receiver, "13 WR_FLUSH_ERR");
}

/* A reset drops requests without a word, and the QP is as good as new. */
static void reset_and_reused(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	post_receive(&receiver, 11, 0, 8);
	post_receive(&receiver, 12, 0, 8);
	post_send(&sender, 1, 1);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 RECV len=1");
	EXPECT_CALL(enter(&sender, IBV_QPS_RESET), "0");
	EXPECT_CALL(enter(&receiver, IBV_QPS_RESET), "0");
	expect_completions(&receiver, "none");
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, IBV_QPS_RTS);
	post_receive(&receiver, 13, 0, 8);
	post_send(&sender, 2, 2);
	expect_completions(&sender, "2 SEND");
	expect_completions(&receiver, "13 RECV len=2");
}

static void mismatch(int variant)
{
	static const struct {
		const char *completion, *rule;
	} outcomes[] = { { "1 RETRY_EXC_ERR", "PSN" },
			 { "1 REM_INV_REQ_ERR", "path_mtu" },
			 { "1 REM_INV_REQ_ERR", "max_dest_rd_atomic" } };

	open_pair(FEW_RETRIES, PLAIN);
	struct transition odd = transition_to(&receiver, IBV_QPS_RTR);

	odd.attr.rq_psn -= variant == 0;
	odd.attr.path_mtu -= variant == 1;
	odd.attr.max_dest_rd_atomic = variant != 2;
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, IBV_QPS_INIT);
	REQUIRE(modify(&receiver, odd) == 0);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_READ, 1024));
	expect_completions(&sender, outcomes[variant].completion);
	expect_trace(outcomes[variant].rule);
}

/* What has been begun is finished, and the rest waits. */
static void drained(int variant UNUSED)
{
	const struct transition drain = { { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 },
					  IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY };
	const struct transition resume = { { .qp_state = IBV_QPS_RTS }, IBV_QP_STATE };

	connect_pair(PLAIN, PLAIN);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 1));
	EXPECT_CALL(modify(&sender, drain), "0");
	post(&sender, request(&sender, 2, IBV_WR_RDMA_WRITE, 2));
	expect_events(&sender, "SQ_DRAINED");
	expect_completions(&sender, "1 RDMA_WRITE");
	expect_bytes(&receiver, 0, "a.");
	EXPECT_CALL(modify(&sender, resume), "0");
	expect_completions(&sender, "2 RDMA_WRITE");
}

const struct scenario state_scenarios[] = {
	SCENARIO(mismatch, 3, SIMULATOR),	SCENARIO(drained, 1, SIMULATOR),
	SCENARIO(missing_attributes, 2, ALL),	SCENARIO(forbidden_attributes, 2, ALL),
	SCENARIO(wrong_order, 1, ALL),		SCENARIO(wrong_values, 1, ALL),
	SCENARIO(attributes_read_back, 1, ALL), SCENARIO(posting_too_early, IBV_QPS_RTS, ALL),
	SCENARIO(receiving_in_rtr, 1, ALL),	SCENARIO(peer_ready_late, 1, ALL),
	SCENARIO(flushed_sends, 1, ALL),	SCENARIO(flushed_receives, 2, ALL),
	SCENARIO(reset_and_reused, 1, ALL),	{ 0 },
};
