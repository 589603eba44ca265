/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/waiter.h"

#include "common/fork.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/transport.h"

enum {
	/*
	 * After this many rounds without its event, the waiter sleeps where a signal can interrupt
	 * it.
	 */
	MAX_WAITER_ROUNDS = 64,
};

struct waiter waiter;

void waiter_wake(void)
{
	if (waiter.is_asleep && waiter.queue)
		doorbell_wake_self(waiter.queue->write_fd);
	waiter.is_asleep = false;
}

bool waiter_is_available(void)
{
	/* The waiter can be this very thread, if a signal handler has jumped out of the wait. */
	return engine_is_running() &&
	       (!waiter.is_there || pthread_equal(waiter.thread, pthread_self()));
}

void waiter_forget_queue(const struct event_queue *queue)
{
	if (waiter.queue != queue)
		return;
	waiter_wake();
	waiter.queue = NULL;
}

static void stop_waiting(void)
{
	if (waiter.queue)
		waiter.queue->wake_instead = NULL;
	waiter.queue = NULL;
	waiter.is_there = false;
	waiter.is_asleep = false;
	if (!engine_is_running()) {
		doorbell_close();
		return;
	}
	engine_expect_poll();
}

static void abandon_wait(void *unused)
{
	(void)unused;
	verbs_enter();
	if (waiter.queue)
		event_queue_sync_fd(waiter.queue);
	stop_waiting();
	verbs_leave(0);
}

static int sleep_on_doorbell(void)
{
	int ret;

	verbs_leave(0);
	pthread_cleanup_push(abandon_wait, NULL);
	ret = doorbell_wait();
	pthread_cleanup_pop(0);
	verbs_enter();
	return ret;
}

static int progress_or_sleep(void)
{
	int ret = 0;

	if (traffic_progress())
		return 0;
	shm_publish_wake_mode(WAKE_WAITER);
	if (!traffic_progress()) {
		traffic_wake_before_sleep();
		engine_end_polling_mode(false);
		waiter.is_asleep = true;
		ret = sleep_on_doorbell();
		waiter.is_asleep = false;
	}
	return ret;
}

/* Blocks as read() does when another thread has closed its descriptor. */
static int wait_for_signal(void)
{
	verbs_leave(0);
	pause();
	verbs_enter();
	return -EINTR;
}

int waiter_await_event(struct event_queue *queue)
{
	bool is_gone;
	int ret = 0;

	if (waiter.is_there)
		stop_waiting();
	waiter.queue = queue;
	waiter.thread = pthread_self();
	waiter.is_there = true;
	queue->wake_instead = waiter_wake;
	for (int i = 0; i < MAX_WAITER_ROUNDS && !ret && engine_is_running() && waiter.queue &&
			!event_queue_has_events(queue);
	     i++)
		ret = progress_or_sleep();
	is_gone = !waiter.queue;
	stop_waiting();
	if (is_gone)
		return ret ? ret : wait_for_signal();
	if (event_queue_has_events(queue))
		return 0;
	if (ret)
		return ret;
	engine_expect_sleep();
	return event_queue_has_events(queue) ? 0 : event_queue_wait(queue);
}

int waiter_begin_poll(struct event_queue *queue)
{
	if (!waiter_is_available() || queue->generation != fork_generation() ||
	    event_queue_has_events(queue))
		return -1;
	if (waiter.is_there)
		stop_waiting();
	shm_publish_wake_mode(WAKE_WAITER);
	if (traffic_progress()) {
		engine_end_polling_mode(true);
		return -1;
	}
	traffic_wake_before_sleep();
	engine_end_polling_mode(false);
	waiter.queue = queue;
	waiter.thread = pthread_self();
	waiter.is_there = true;
	waiter.is_asleep = true;
	return doorbell_descriptor();
}

int waiter_end_poll(bool was_woken)
{
	int readable;

	/* A signal handler may have waited meanwhile, and so ended this wait. */
	if (!waiter.is_there || !pthread_equal(waiter.thread, pthread_self()))
		return -1;
	waiter.is_asleep = false;
	if (was_woken)
		doorbell_clear();
	if (was_woken && engine_is_running())
		traffic_progress();
	readable = waiter.queue && event_queue_has_events(waiter.queue) ? waiter.queue->fd : -1;
	stop_waiting();
	if (readable < 0)
		engine_expect_sleep();
	return readable;
}
