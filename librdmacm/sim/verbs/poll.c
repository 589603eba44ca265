/* SPDX-License-Identifier: BSD-2-Clause */
/* Polling CQs, and waiting for their events. */
#include <fcntl.h>
#include <sched.h>

#include "sim/verbs/engine.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/process.h"

enum {
	/* The peer may be waiting for this CPU. */
	EMPTY_POLLS_BEFORE_YIELDING = 4,
	/*
	 * After this many ibv_get_cq_event() calls that did not block, assume the program uses
	 * poll().
	 */
	DIRECT_WAIT_CREDIT = 8,
};

int operation_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
	static unsigned int empty_polls;
	struct cq *own = cq_of(cq);
	bool should_yield;
	int taken;

	verbs_enter();
	if (!own->count)
		engine_poll(own->arming);
	taken = cq_take(own, most, wc);
	/* Polls of an armed CQ do not count, since the program is about to sleep anyway. */
	empty_polls = taken || own->arming ? 0 : empty_polls + 1;
	should_yield = empty_polls >= EMPTY_POLLS_BEFORE_YIELDING;
	verbs_leave(0);
	if (should_yield)
		sched_yield();
	return taken;
}

int operation_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct cq *own = cq_of(cq);

	verbs_enter();
	if (own->arming != ARMED_ALL)
		own->arming = solicited_only ? ARMED_SOLICITED : ARMED_ALL;
	if (cq->channel && !channel_of(cq->channel)->direct_waits)
		engine_expect_sleep();
	return verbs_leave(0);
}

static int await_event(struct comp_channel *channel)
{
	if (!engine_can_wait() || fcntl(channel->ibv.fd, F_GETFL) & O_NONBLOCK) {
		channel->direct_waits = 0;
		engine_expect_sleep();
		if (event_queue_has_events(&channel->events))
			return 0;
		return event_queue_wait(&channel->events);
	}
	channel->direct_waits = DIRECT_WAIT_CREDIT;
	return engine_wait(&channel->events);
}

API int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct comp_channel *own = channel_of(channel);
	struct ibv_async_event event;
	int ret;

	pthread_testcancel();
	verbs_enter();
	ret = event_queue_adopt(&own->events);
	if (own->direct_waits)
		own->direct_waits--;
	while (!ret && !event_queue_take(&own->events, &event))
		ret = await_event(own);
	if (ret)
		return verbs_leave_minus_one(ret);
	*cq = event.element.cq;
	*cq_context = event.element.cq->cq_context;
	return verbs_leave(0);
}
