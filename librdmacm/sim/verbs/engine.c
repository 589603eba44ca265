/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/engine.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/fork.h"
#include "common/thread.h"
#include "sim/libc/session.h"
#include "sim/verbs/poller.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/syscalls.h"
#include "sim/verbs/transport.h"

/* Nothing says when a program stops polling. Our thread takes over after one to two of these. */
#define LEASE_NS NS_PER_MS

enum {
	POLLS_BEFORE_LEASE = 4,
	/* Then the traffic is not for the waiter, who should be where a signal can interrupt it. */
	MOST_WAITER_TURNS = 64,
};

struct engine {
	struct sleep_set set;
	pthread_t thread;
	int watch; /* readable when a device has changed */
	int64_t next_check;
	int64_t lease_ends; /* NEVER unless the program is counted on to look at the links */
	bool has_looked;
	unsigned int polls;
	bool owes_accept;
};

/* NULL while there is no QP. */
static struct engine *engine;

static struct {
	struct event_queue *queue;
	pthread_t thread;
	bool is_there;
	bool is_asleep;
} waiter;

static bool is_leased(void)
{
	return engine->lease_ends != NEVER;
}

static void announce(void)
{
	if (waiter.is_asleep && waiter.queue)
		links_announce(ATTENTION_WAKE_WAITER);
	else
		links_announce(is_leased() ? ATTENTION_POLLING : ATTENTION_WAKE_THREAD);
}

static void set_alarm(void)
{
	sleep_set_wake_by(&engine->set,
			  MIN(retry_next_deadline(), MIN(engine->next_check, engine->lease_ends)));
}

static void plan_check(void)
{
	if (engine->next_check == NEVER)
		engine->next_check = clock_ns_after(SILENCE_CHECK_NS);
}

static void renew_lease(void)
{
	engine->has_looked = true;
	if (!is_leased())
		engine->lease_ends = clock_ns_after(LEASE_NS);
	announce();
}

static void hear_watch(void)
{
	struct sim_device_event event;
	const long size = kernel_receive(engine->watch, &event, sizeof(event));

	if (size > 0) {
		traffic_fail_removed_devices();
	} else if (size != -EAGAIN) {
		sleep_set_discard(&engine->set, engine->watch);
		engine->watch = -1;
	}
}

static void accept_links(void)
{
	engine->owes_accept = !links_accept();
	if (engine->owes_accept)
		plan_check();
}

static void keep_time(void)
{
	const int64_t now = clock_now_ns();

	sleep_set_clear_alarm(&engine->set);
	if (now >= engine->lease_ends) {
		engine->lease_ends = engine->has_looked ? now + LEASE_NS : NEVER;
		engine->has_looked = false;
	}
	retry_end_pauses(requester_run);
	if (now < engine->next_check)
		return;
	engine->next_check = NEVER;
	traffic_move();
	if (engine->owes_accept)
		accept_links();
	if (traffic_check_silence())
		plan_check();
}

/* True if a peer wants something. */
static bool hear(const int *ready, int count)
{
	bool is_wanted = false;

	for (int i = 0; i < count; i++) {
		is_wanted |= ready[i] != engine->set.timer;
		if (ready[i] == engine->set.timer)
			keep_time();
		else if (ready[i] == engine->watch)
			hear_watch();
		else if (links_is_listener(ready[i]))
			accept_links();
		else
			traffic_hear(ready[i]);
	}
	return is_wanted;
}

/* True if there may be more to do at once. */
static bool work(bool is_wanted)
{
	if (is_leased() && !waiter.is_asleep) {
		if (is_wanted)
			traffic_move();
		announce();
		return false;
	}
	/* Peers do not ring again until they are asked to. */
	for (int turn = 0; traffic_move(); turn++)
		if (turn)
			return true;
	announce();
	return traffic_move();
}

static void *run(void *argument)
{
	const struct engine *own = argument;
	bool is_busy = false;

	pthread_setname_np(pthread_self(), "rdma-sim");
	for (;;) {
		int ready[MAX_READY];
		const int count = sleep_set_wait(&own->set, !is_busy, ready);

		verbs_enter();
		if (engine != own || count < 0)
			break;
		event_queues_defer_mark();
		is_busy = work(hear(ready, count) || is_busy);
		set_alarm();
		event_queues_leave_and_mark();
	}
	if (engine == own)
		explain("the program has closed the simulator's descriptors");
	verbs_leave(0);
	return NULL;
}

static int open_watch(struct engine *own)
{
	int fds[2];
	const int ret = event_queue_watch(fds, SIM_EVERY_DEVICE);

	if (ret)
		return ret;
	kernel_close(fds[1]);
	own->watch = fds[0];
	return sleep_set_add(&own->set, own->watch, false);
}

static void wake_waiter(void)
{
	if (waiter.is_asleep && waiter.queue)
		bell_ring_own(waiter.queue->feed);
	waiter.is_asleep = false;
}

static void close_sockets(void)
{
	while (links)
		link_close(links);
	links_close();
	if (waiter.is_there)
		wake_waiter();
	else
		bell_close();
}

/* A child that was being forked may hold the names of an earlier engine's sockets. */
static int open_sockets(struct engine *own)
{
	int ret = links_open(&own->set);

	if (ret != -EADDRINUSE)
		return ret;
	links_close();
	ret = session_renumber();
	return ret ? ret : links_open(&own->set);
}

static void free_engine(struct engine *own)
{
	kernel_close(own->watch);
	sleep_set_close(&own->set);
	free(own);
}

int engine_start(void)
{
	struct engine *own;
	int ret;

	if (engine)
		return 0;
	own = malloc(sizeof(*own));
	if (!own)
		return -ENOMEM;
	*own = (struct engine){ .watch = -1, .next_check = NEVER, .lease_ends = NEVER };
	ret = sleep_set_open(&own->set);
	if (!ret)
		ret = open_watch(own);
	if (!ret)
		ret = open_sockets(own);
	if (!ret)
		ret = thread_start_joinable(&own->thread, run, own);
	if (!ret) {
		engine = own;
		return 0;
	}
	close_sockets();
	free_engine(own);
	return broken(-ret, "the first QP needs a thread and 5 descriptors: %s", trace_result(ret));
}

void engine_leave(void)
{
	struct engine *own = qp_table_is_empty() ? engine : NULL;
	int cancel_state;

	if (own) {
		engine = NULL;
		close_sockets();
		sleep_set_clear_alarm(&own->set);
		sleep_set_wake_by(&own->set, 0);
	}
	verbs_leave(0);
	if (!own)
		return;
	cancel_state = cancel_disable();
	pthread_join(own->thread, NULL);
	free_engine(own);
	cancel_restore(cancel_state);
}

/* For a thread of the program that has taken wake-ups which were meant for ours. */
static void hand_over(void)
{
	announce();
	if (traffic_move())
		sleep_set_wake_by(&engine->set, 0);
	set_alarm();
}

void engine_drain(void)
{
	const int error = errno;
	int ready[MAX_READY];
	int count;

	if (!engine)
		return;
	/* The listener is reported only once, perhaps to our thread, which now awaits the lock. */
	accept_links();
	count = sleep_set_wait(&engine->set, false, ready);
	hear(ready, count);
	traffic_move_all();
	hand_over();
	errno = error;
}

void engine_after_posting(void)
{
	if (!engine)
		return;
	plan_check();
	set_alarm();
}

void engine_poll(bool is_armed)
{
	if (!engine)
		return;
	if (!is_armed && (is_leased() || ++engine->polls >= POLLS_BEFORE_LEASE))
		renew_lease();
	if (!traffic_move())
		traffic_nudge_slow_peers();
	set_alarm();
}

void engine_expect_sleep(void)
{
	if (!engine)
		return;
	engine->polls = 0;
	if (is_leased()) {
		engine->lease_ends = NEVER;
		hand_over();
	}
	traffic_nudge_before_sleep();
}

bool engine_can_wait(void)
{
	/* It is this thread if a signal handler has jumped out of the wait. */
	return engine && (!waiter.is_there || pthread_equal(waiter.thread, pthread_self()));
}

void engine_forget_queue(const struct event_queue *queue)
{
	if (waiter.queue != queue)
		return;
	wake_waiter();
	waiter.queue = NULL;
}

static void stop_waiting(void)
{
	if (waiter.queue)
		waiter.queue->divert = NULL;
	waiter.queue = NULL;
	waiter.is_there = false;
	waiter.is_asleep = false;
	if (!engine) {
		bell_close();
		return;
	}
	renew_lease();
	set_alarm();
}

static void abandon_wait(void *unused)
{
	(void)unused;
	verbs_enter();
	if (waiter.queue)
		event_queue_settle(waiter.queue);
	stop_waiting();
	verbs_leave(0);
}

static int sleep_on_bell(void)
{
	int ret;

	verbs_leave(0);
	pthread_cleanup_push(abandon_wait, NULL);
	ret = bell_wait();
	pthread_cleanup_pop(0);
	verbs_enter();
	return ret;
}

static int take_turn(void)
{
	int ret = 0;

	if (traffic_move())
		return 0;
	links_announce(ATTENTION_WAKE_WAITER);
	if (!traffic_move()) {
		traffic_nudge_before_sleep();
		engine->lease_ends = NEVER;
		set_alarm();
		waiter.is_asleep = true;
		ret = sleep_on_bell();
		waiter.is_asleep = false;
	}
	return ret;
}

/* As read() does when its descriptor has been closed. */
static int wait_for_signal(void)
{
	verbs_leave(0);
	pause();
	verbs_enter();
	return -EINTR;
}

int engine_wait(struct event_queue *queue)
{
	bool is_gone;
	int ret = 0;

	if (waiter.is_there)
		stop_waiting();
	waiter.queue = queue;
	waiter.thread = pthread_self();
	waiter.is_there = true;
	queue->divert = wake_waiter;
	for (int i = 0; i < MOST_WAITER_TURNS && !ret && engine && waiter.queue && !queue->first;
	     i++)
		ret = take_turn();
	is_gone = !waiter.queue;
	stop_waiting();
	if (is_gone)
		return ret ? ret : wait_for_signal();
	if (queue->first || ret)
		return queue->first ? 0 : ret;
	engine_expect_sleep();
	return queue->first ? 0 : event_queue_wait(queue);
}

/*
 * The child has no part in its parent's traffic. fork() cannot wait for the verbs lock: it would
 * take it before librdmacm's locks, whose holders call verbs.
 */
static void forget_in_child(void)
{
	pthread_mutex_init(&verbs_lock.mutex, NULL);
	event_queues_forget();
	links_forget();
	retry_forget();
	qp_table_forget();
	bell_close();
	memset(&waiter, 0, sizeof(waiter));
	if (engine)
		free_engine(engine);
	engine = NULL;
}

static struct lock fork_lock = LOCK_INITIALIZER;

FORK_GUARD(.lock = &fork_lock, .in_child = forget_in_child)
