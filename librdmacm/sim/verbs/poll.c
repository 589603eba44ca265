/* SPDX-License-Identifier: BSD-2-Clause */
/* Polling CQs, and waiting for their events. */
#include <fcntl.h>
#include <sched.h>

#include "common/clock.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/process.h"
#include "sim/verbs/waiter.h"

enum {
	/* The peer may be waiting for this CPU. */
	EMPTY_POLLS_BEFORE_YIELDING = 4,
	/*
	 * After this many ibv_get_cq_event() calls that did not block, assume the program uses
	 * poll().
	 */
	DIRECT_WAIT_CREDIT = 8,
	/* A channel with a higher descriptor is served by the engine thread during poll(). */
	NOTED_DESCRIPTORS = 4096,
};

static struct comp_channel *_Atomic channels[NOTED_DESCRIPTORS];
static atomic_bool has_had_channel;

bool poll_has_had_channel(void)
{
	return has_had_channel;
}

void poll_note_channel(int fd, struct comp_channel *channel)
{
	has_had_channel = true;
	if ((unsigned int)fd < NOTED_DESCRIPTORS)
		channels[fd] = channel;
}

struct comp_channel *poll_find_channel(int fd)
{
	return (unsigned int)fd < NOTED_DESCRIPTORS ? channels[fd] : NULL;
}

static void begin_polling(struct cq *cq)
{
	verbs_enter();
	if (!cq->count)
		engine_poll(cq->arming);
}

static void end_polling(const struct cq *cq, bool found)
{
	static unsigned int empty_polls;
	bool should_yield;

	/* Polls of an armed CQ do not count, since the program is about to sleep anyway. */
	empty_polls = found || cq->arming ? 0 : empty_polls + 1;
	should_yield = empty_polls >= EMPTY_POLLS_BEFORE_YIELDING;
	verbs_leave(0);
	if (should_yield)
		sched_yield();
}

int operation_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
	struct cq *own = cq_of(cq);
	int taken = 0;

	begin_polling(own);
	while (taken < most && own->count)
		wc[taken++] = cq_take(own)->wc;
	end_polling(own, taken);
	return taken;
}

static struct cq *cq_of_extended(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct cq, extended);
}

static bool take_current(struct cq *cq)
{
	const struct completion *completion = cq_take(cq);

	if (completion) {
		cq->current = *completion;
		cq->extended.wr_id = completion->wc.wr_id;
		cq->extended.status = completion->wc.status;
	}
	return completion;
}

/* As in providers, other threads wait from a successful start until ibv_end_poll(). */
static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	struct cq *own = cq_of_extended(cq);
	bool found;

	if (attr && attr->comp_mask)
		return -verbs_refuse(EINVAL, "ibv_start_poll() has no attributes");
	pthread_mutex_lock(&cq->mutex);
	begin_polling(own);
	found = take_current(own);
	if (!found)
		pthread_mutex_unlock(&cq->mutex);
	end_polling(own, found);
	return found ? 0 : ENOENT;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	struct cq *own = cq_of_extended(cq);
	bool found;

	begin_polling(own);
	found = take_current(own);
	end_polling(own, found);
	return found ? 0 : ENOENT;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	pthread_mutex_unlock(&cq->mutex);
}

#define DEFINE_READER(type, field)                           \
	static type read_##field(struct ibv_cq_ex *cq)       \
	{                                                    \
		return cq_of_extended(cq)->current.wc.field; \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode)
DEFINE_READER(uint32_t, vendor_err)
DEFINE_READER(uint32_t, byte_len)
DEFINE_READER(__be32, imm_data)
DEFINE_READER(uint32_t, qp_num)
DEFINE_READER(uint32_t, src_qp)
DEFINE_READER(unsigned int, wc_flags)
DEFINE_READER(uint32_t, slid)
DEFINE_READER(uint8_t, sl)
DEFINE_READER(uint8_t, dlid_path_bits)

static uint64_t read_time(struct ibv_cq_ex *cq)
{
	return (uint64_t)cq_of_extended(cq)->current.time;
}

static uint64_t read_wall_time(struct ibv_cq_ex *cq)
{
	const uint64_t age = (uint64_t)clock_now_ns() - read_time(cq);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec - age;
}

void poll_set_operations(struct ibv_cq_ex *cq)
{
	pthread_mutex_init(&cq->mutex, NULL);
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_slid = read_slid;
	cq->read_sl = read_sl;
	cq->read_dlid_path_bits = read_dlid_path_bits;
	cq->read_completion_ts = read_time;
	cq->read_completion_wallclock_ns = read_wall_time;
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
	if (!waiter_is_available() || fcntl(channel->ibv.fd, F_GETFL) & O_NONBLOCK) {
		channel->direct_waits = 0;
		engine_expect_sleep();
		if (event_queue_has_events(&channel->events))
			return 0;
		return event_queue_wait(&channel->events);
	}
	channel->direct_waits = DIRECT_WAIT_CREDIT;
	return waiter_await_event(&channel->events);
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
