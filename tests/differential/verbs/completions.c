// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues and their channels. */
#include <fcntl.h>
#include <sched.h>

#include "scenario.h"

static void send_with_flags(uint64_t id, unsigned int flags)
{
	struct request message = request(&sender, id, IBV_WR_SEND, 1);

	post_receive(&receiver, 10 + id, 0, 8);
	message.wr.send_flags = flags;
	post(&sender, message);
}

static void unsignalled(int signal_all)
{
	connect_pair(SHAPE(.signal_all = signal_all), PLAIN);
	send_with_flags(1, 0);
	send_with_flags(2, IBV_SEND_SIGNALED);
	send_with_flags(3, 0);
	expect_completions(&receiver, "11 RECV len=1, 12 RECV len=1, 13 RECV len=1");
	expect_completions(&sender, signal_all ? "1 SEND, 2 SEND, 3 SEND" : "2 SEND");
	expect_completions(&sender, "none");
}

static void notified_once(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	send_with_flags(1, IBV_SEND_SOLICITED);
	expect_completions(&receiver, "11 RECV len=1");
	expect_notifications(&receiver, "none");

	EXPECT_CALL(ibv_req_notify_cq(receiver.cq, 0), "0");
	EXPECT_CALL(ibv_req_notify_cq(receiver.cq, 0), "0");
	EXPECT_CALL(ibv_req_notify_cq(sender.cq, 0), "0");
	expect_notifications(&receiver, "none");
	send_with_flags(2, IBV_SEND_SIGNALED);
	send_with_flags(3, IBV_SEND_SIGNALED);
	expect_notifications(&receiver, "CQ");
	expect_notifications(&sender, "CQ");
	expect_completions(&receiver, "12 RECV len=1, 13 RECV len=1");
	expect_completions(&sender, "2 SEND, 3 SEND");
	expect_notifications(&receiver, "none");
}

/* A notification stays in the channel after its completion is gone, and they add up. */
static void notifications_queue(int variant UNUSED)
{
	struct ibv_cq *cq;
	void *context;

	connect_pair(PLAIN, PLAIN);
	/* Run ahead of the driver's worker, so that it finds both requests waiting. */
	if (running_on(GUEST))
		REQUIRE(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
	for (int i = 0; i < 2; i++) {
		EXPECT_CALL(ibv_req_notify_cq(receiver.cq, 0), "0");
		send_with_flags(1, IBV_SEND_SIGNALED);
		expect_completions(&sender, "1 SEND");
		expect_completions(&receiver, "11 RECV len=1");
	}
	expect_notifications(&receiver, "CQ, CQ");
	REQUIRE(fcntl(receiver.channel->fd, F_SETFL, O_NONBLOCK) == 0);
	EXPECT_CALL(ibv_get_cq_event(receiver.channel, &cq, &context), "EAGAIN");
}

static void solicited_only(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	EXPECT_CALL(ibv_req_notify_cq(receiver.cq, 1), "0");
	EXPECT_CALL(ibv_req_notify_cq(sender.cq, 1), "0");
	send_with_flags(1, 0);
	expect_completions(&receiver, "11 RECV len=1");
	expect_notifications(&receiver, "none");
	send_with_flags(2, IBV_SEND_SOLICITED | IBV_SEND_SIGNALED);
	expect_notifications(&receiver, "CQ");
	expect_completions(&receiver, "12 RECV len=1");
	expect_completions(&sender, "2 SEND");
	expect_notifications(&sender, "none");

	/* An error counts as solicited. */
	post_receive(&sender, 3, 0, 8);
	EXPECT_CALL(modify(&sender, transition_to(&sender, IBV_QPS_ERR)), "0");
	expect_notifications(&sender, "CQ");
	expect_completions(&sender, "3 WR_FLUSH_ERR");
}

static void overrun(int variant UNUSED)
{
	connect_pair(PLAIN, SHAPE(.cq_size = 3));
	REQUIRE(receiver.cq->cqe >= 3 && receiver.cq->cqe < MAX_DEPTH);
	for (int i = 0; i < receiver.cq->cqe; i++)
		send_with_flags(1, i == receiver.cq->cqe - 1 ? IBV_SEND_SIGNALED : 0);
	expect_completions(&sender, "1 SEND");
	expect_events(&receiver, "none");
	send_with_flags(2, 0);
	expect_events(&receiver, "CQ_ERR, QP_FATAL");
	expect_state(&receiver, "ERR");
	expect_trace("overr[ua]n|full");
}

static void resize(int variant UNUSED)
{
	connect_pair(PLAIN, SHAPE(.cq_size = 3));
	send_with_flags(1, 0);
	send_with_flags(2, 0);
	send_with_flags(3, IBV_SEND_SIGNALED);
	expect_completions(&sender, "3 SEND");
	EXPECT_CALL(ibv_resize_cq(receiver.cq, 1), "EINVAL");
	expect_trace("CQ");
	EXPECT_CALL(ibv_resize_cq(receiver.cq, 40), "0");
	EXPECT_TRUE(receiver.cq->cqe >= 40);
	send_with_flags(4, 0);
	send_with_flags(5, IBV_SEND_SIGNALED);
	expect_completions(&sender, "5 SEND");
	expect_completions(
		&receiver,
		"11 RECV len=1, 12 RECV len=1, 13 RECV len=1, 14 RECV len=1, 15 RECV len=1");
	expect_events(&receiver, "none");
}

static void polled_in_batches(int variant UNUSED)
{
	struct ibv_wc wc[4] = { 0 };

	connect_pair(PLAIN, PLAIN);
	send_with_flags(1, 0);
	send_with_flags(2, 0);
	send_with_flags(3, IBV_SEND_SIGNALED);
	expect_completions(&sender, "3 SEND");
	expect("taken", "0", "%d", ibv_poll_cq(receiver.cq, 0, wc));
	expect("taken", "2", "%d", ibv_poll_cq(receiver.cq, 2, wc));
	expect("taken", "1", "%d", ibv_poll_cq(receiver.cq, 2, wc + 2));
	expect("ids", "11 12 13 0", "%d %d %d %d", (int)wc[0].wr_id, (int)wc[1].wr_id,
	       (int)wc[2].wr_id, (int)wc[3].wr_id);
}

const struct scenario completion_scenarios[] = {
	SCENARIO(unsignalled, 2, ALL),
	SCENARIO(notified_once, 1, ALL),
	SCENARIO(notifications_queue, 1, ALL),
	SCENARIO(solicited_only, 1, ALL),
	SCENARIO(overrun, 1, ALL),
	SCENARIO(resize, 1, NOT_MEMIB),
	SCENARIO(polled_in_batches, 1, ALL),
	{ 0 },
};
