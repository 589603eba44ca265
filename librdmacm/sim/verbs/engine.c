/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/engine.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/fork.h"
#include "common/last_thread.h"
#include "common/preload_hooks.h"
#include "common/thread.h"
#include "sim/libc/session.h"
#include "sim/verbs/link.h"
#include "sim/verbs/poller.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/syscalls.h"
#include "sim/verbs/transport.h"
#include "sim/verbs/waiter.h"

/* A program does not say when it stops polling. The engine thread takes over after 1-2 periods. */
#define POLLING_PERIOD_NS NS_PER_MS

enum {
	POLLS_BEFORE_POLLING_MODE = 4,
};

struct engine {
	struct poller poller;
	pthread_t thread;
	int watch; /* readable when a device has changed */
	int64_t next_check;
	int64_t polling_deadline; /* NEVER unless the program's polling serves the channels */
	bool has_polled;
	unsigned int polls;
	bool accept_pending;
};

/* NULL while there is no QP. */
static struct engine *engine;

static bool is_polling_mode(void)
{
	return engine->polling_deadline != NEVER;
}

static void publish_wake_mode(void)
{
	if (waiter.is_asleep && waiter.queue)
		shm_publish_wake_mode(WAKE_WAITER);
	else
		shm_publish_wake_mode(is_polling_mode() ? WAKE_POLLING : WAKE_THREAD);
}

static void arm_timer(void)
{
	/* A program that polls notices by itself when a delayed packet arrives. */
	const int64_t look = is_polling_mode() ? engine->polling_deadline : arrivals.next;
	const int64_t retry = retry_next_deadline();

	poller_wake_by(&engine->poller, MIN(retry, MIN(engine->next_check, look)));
}

static void schedule_check(void)
{
	if (engine->next_check == NEVER)
		engine->next_check = clock_ns_after(STALL_CHECK_NS);
}

static void extend_polling_mode(void)
{
	engine->has_polled = true;
	if (!is_polling_mode())
		engine->polling_deadline = clock_ns_after(POLLING_PERIOD_NS);
	publish_wake_mode();
}

static void handle_device_event(void)
{
	struct sim_device_event event;
	const long size = raw_receive(engine->watch, &event, sizeof(event));

	if (size > 0) {
		traffic_fail_removed_devices();
	} else if (size != -EAGAIN) {
		poller_discard(&engine->poller, engine->watch);
		engine->watch = -1;
	}
}

static void accept_channels(void)
{
	engine->accept_pending = !shm_accept();
	if (engine->accept_pending)
		schedule_check();
}

static void handle_timer(void)
{
	const int64_t now = clock_now_ns();

	poller_clear_deadline(&engine->poller);
	if (now >= engine->polling_deadline) {
		engine->polling_deadline = engine->has_polled ? now + POLLING_PERIOD_NS : NEVER;
		engine->has_polled = false;
	}
	retry_end_pauses(requester_run);
	if (now >= arrivals.next)
		traffic_progress();
	if (now < engine->next_check)
		return;
	engine->next_check = NEVER;
	traffic_progress();
	if (engine->accept_pending)
		accept_channels();
	if (traffic_check_stalls())
		schedule_check();
}

/* Handles the ready descriptors. True if anything but the timer was among them. */
static bool handle_ready(const int *ready, int count)
{
	bool was_woken = false;

	for (int i = 0; i < count; i++) {
		was_woken |= ready[i] != engine->poller.timer;
		if (ready[i] == engine->poller.timer)
			handle_timer();
		else if (ready[i] == engine->watch)
			handle_device_event();
		else if (shm_is_listener(ready[i]))
			accept_channels();
		else
			traffic_handle_socket(ready[i]);
	}
	return was_woken;
}

/* True if there may be more to do at once. */
static bool work(bool was_woken)
{
	if (is_polling_mode() && !waiter.is_asleep) {
		if (was_woken) {
			traffic_progress();
			poller_wake_by(&engine->poller, arrivals.next);
		}
		publish_wake_mode();
		return false;
	}
	/* Peers send no more wake-ups until the wake mode is published again. */
	for (int turn = 0; traffic_progress(); turn++)
		if (turn)
			return true;
	publish_wake_mode();
	return traffic_progress();
}

/* The wait is a raw system call, and so no cancellation point. */
static int wait_cancellably(const struct engine *own, bool blocks, int ready[MAX_READY])
{
	int count;

	/* NOLINTNEXTLINE(cert-pos47-c): the wait holds nothing */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	count = poller_wait(&own->poller, blocks, ready);
	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
	return count;
}

static void serve(void *argument)
{
	const struct engine *own = argument;
	bool is_busy = false;

	for (;;) {
		int ready[MAX_READY];
		const int count = wait_cancellably(own, !is_busy, ready);

		verbs_enter();
		if (engine != own || count < 0)
			break;
		event_queues_defer_token();
		is_busy = work(handle_ready(ready, count) || is_busy);
		arm_timer();
		event_queues_leave_and_wake();
	}
	if (engine == own)
		verbs_trace("the program has closed the simulator's descriptors");
	verbs_leave(0);
}

static void *run(void *argument);

static void restart_at_exit(void)
{
	pthread_t thread;

	verbs_enter();
	if (engine && !thread_start_joinable(&thread, run, engine)) {
		pthread_detach(engine->thread);
		engine->thread = thread;
	}
	verbs_leave(0);
}

static void *run(void *argument)
{
	preload_adopt_thread();
	run_until_program_ends("rdma-sim", serve, argument, restart_at_exit);
	return NULL;
}

static int open_watch(struct engine *own)
{
	int fds[2];
	const int ret = event_queue_watch(fds, SIM_EVERY_DEVICE);

	if (ret)
		return ret;
	raw_close(fds[1]);
	own->watch = fds[0];
	return poller_add(&own->poller, own->watch, false);
}

static void close_sockets(void)
{
	struct shm_channel *shm, *next;

	list_for_each_safe(shm, next, &shm_channels, node)
		shm_close(shm);
	shm_stop_listening();
	if (waiter.is_there)
		waiter_wake();
	else
		doorbell_close();
}

/* A child in mid-fork may still have an earlier engine's socket names, so retry with new ones. */
static int open_sockets(struct engine *own)
{
	int ret = shm_listen(&own->poller);

	if (ret != -EADDRINUSE)
		return ret;
	shm_stop_listening();
	ret = session_renumber();
	return ret ? ret : shm_listen(&own->poller);
}

static void free_engine(struct engine *own)
{
	raw_close(own->watch);
	poller_close(&own->poller);
	free(own);
}

static int start_thread(struct engine *own)
{
	int ret = poller_open(&own->poller);

	if (ret)
		return ret;
	ret = open_watch(own);
	if (ret)
		return ret;
	ret = open_sockets(own);
	return ret ? ret : thread_start_joinable(&own->thread, run, own);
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
	*own = (struct engine){ .watch = -1, .next_check = NEVER, .polling_deadline = NEVER };
	ret = start_thread(own);
	if (!ret) {
		engine = own;
		return 0;
	}
	close_sockets();
	free_engine(own);
	return verbs_refuse(-ret, "the first QP needs a thread and 5 descriptors: %s",
			    trace_result(ret));
}

void engine_leave(void)
{
	struct engine *own = qp_table_is_empty() ? engine : NULL;
	int cancel_state;

	if (own) {
		engine = NULL;
		close_sockets();
		poller_clear_deadline(&own->poller);
		poller_wake_by(&own->poller, 0);
	}
	verbs_leave(0);
	if (!own)
		return;
	cancel_state = cancel_disable();
	pthread_join(own->thread, NULL);
	free_engine(own);
	cancel_restore(cancel_state);
}

/* Returns the work to the engine thread, after a program's thread has consumed its wake-ups. */
static void hand_over(void)
{
	publish_wake_mode();
	if (traffic_progress())
		poller_wake_by(&engine->poller, 0);
	arm_timer();
}

void engine_drain(void)
{
	const int error = errno;
	int ready[MAX_READY];
	int count;

	if (!engine)
		return;
	/* The listener is edge-triggered, and the engine thread may have taken its event. */
	accept_channels();
	count = poller_wait(&engine->poller, false, ready);
	handle_ready(ready, count);
	traffic_progress_all();
	hand_over();
	errno = error;
}

void engine_after_posting(void)
{
	if (!engine)
		return;
	schedule_check();
	arm_timer();
}

void engine_poll(bool is_armed)
{
	if (!engine)
		return;
	if (!is_armed && (is_polling_mode() || ++engine->polls >= POLLS_BEFORE_POLLING_MODE))
		extend_polling_mode();
	if (!traffic_progress())
		traffic_wake_slow_peers();
	arm_timer();
}

void engine_expect_sleep(void)
{
	if (!engine)
		return;
	engine->polls = 0;
	if (is_polling_mode()) {
		engine->polling_deadline = NEVER;
		hand_over();
	}
	traffic_wake_before_sleep();
}

void engine_expect_poll(void)
{
	extend_polling_mode();
	arm_timer();
}

void engine_end_polling_mode(bool takes_over)
{
	engine->polling_deadline = NEVER;
	if (takes_over)
		hand_over();
	else
		arm_timer();
}

bool engine_is_running(void)
{
	return engine;
}

/*
 * The child has no part in its parent's traffic. fork() cannot wait for the verbs lock: it would
 * take it before librdmacm's locks, whose holders call verbs.
 */
static void forget_in_child(void)
{
	verbs_lock = (struct lock){ 0 };
	event_queues_forget();
	shm_forget_all();
	arrival_forget();
	link_forget();
	retry_forget();
	qp_table_forget();
	objects_forget();
	watch_forget_all();
	doorbell_close();
	memset(&waiter, 0, sizeof(waiter));
	if (engine)
		free_engine(engine);
	engine = NULL;
}

static struct lock fork_lock;

FORK_GUARD(.lock = &fork_lock, .in_child = forget_in_child)

/* Under librspreload a signal handler may use the verbs, also while it interrupts a wait for an
 * event. */
__attribute__((constructor)) static void defer_handlers_under_preload(void)
{
	locks_hold_signals = preload_is_loaded();
}
