// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/engine.h"

#include "common/compat.h"
#include "common/thread.h"
#include "preload/base/caller.h"
#include "preload/base/deferral.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/policy.h"
#include "preload/base/pool.h"
#include "preload/tcp/channels.h"
#include "preload/tcp/futex.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/setup.h"
#include "preload/tcp/threads.h"
#include "preload/tcp/tracking.h"
#include "preload/tcp/wakeup.h"

/* How long the thread stays after the last move, in case another follows. */
#define LINGER_TIME NS_PER_S
/* The thread resets late moves itself, so this limit is reached only if the thread is stuck. */
#define LONGEST_SUSPENDING (LONGEST_RETURN + 2 * NS_PER_S)

/* After a try in vain the next ones do not wait, since a server's accept() may fail in a loop. */
#define LONGEST_TRY	(3 * NS_PER_S)
#define PAUSE_AFTER_TRY (30 * NS_PER_S)

static struct pool move_pool = { .size = sizeof(struct move) };

/* fork() takes this lock, so that a child finds the verbs libraries and the moves consistent. */
static struct lock work_lock;
static struct list moves; /* only the background thread uses this list */

static struct {
	struct lock lock;
	struct list moves; /* not yet taken by the thread */
	atomic_bool has_fork_handlers;
	bool is_running;
	bool needs_join;
	pthread_t thread;
	atomic_uint suspensions;
	atomic_uint tries;     /* suspensions that set no deadline for a reset */
	atomic_uint releasers; /* suspensions that are waiting for the thread to end */
	const char *_Atomic reason;
} queue;

/* The share of `queue.suspensions` that this thread has made. */
static THREAD_LOCAL unsigned int own_suspensions;

/* A child of fork() lacks the threads that would end the other suspensions. */
static void keep_own_suspensions(void)
{
	queue.suspensions = own_suspensions;
	queue.tries = 0;
}

__attribute__((constructor)) static void add_child_handler(void)
{
	pthread_atfork(NULL, NULL, keep_own_suspensions);
}

static void begin_work(void)
{
	lock_acquire(&work_lock);
}

static void end_work(void)
{
	lock_release(&work_lock);
}

static void take_new_moves(void)
{
	lock_acquire(&queue.lock);
	while (!list_is_empty(&queue.moves))
		list_append(&moves, list_pop(&queue.moves));
	lock_release(&queue.lock);
}

static void return_all(void)
{
	const int64_t deadline =
		queue.suspensions > queue.tries ? clock_ns_after(LONGEST_RETURN) : NEVER;
	struct move *move;

	list_for_each(move, &moves, node) {
		lock_acquire(&move->sock->lock);
		if (move->phase != ENDED && (move->reset_at > deadline || !move->is_demanded))
			move_demand_return(move, queue.reason, deadline);
		lock_release(&move->sock->lock);
	}
}

/* The QP stays until the peer has stopped too, so that it gets our messages and sees no failure. */
static bool can_release(const struct move *move)
{
	if (move->phase != ENDED)
		return false;
	if (!move->is_connected || move->peer_has_stopped || move->rings.fault)
		return true;
	return !clock_ns_until(move->deadline) &&
	       (queue.releasers || rings_messages_are_delivered(&move->rings));
}

/* Returns true if the move's resources are released, and the caller must free it. */
static bool run_timer(struct move *move)
{
	struct tcp_socket *sock = move->sock;
	bool is_done;

	lock_acquire(&sock->lock);
	move->due = NEVER;
	move_on_timer(move);
	/* free() could block on a thread that is calling _exit() from a signal handler. */
	is_done = can_release(move) && !(queue.suspensions && moves_active);
	if (move->phase == ENDED && !is_done)
		move_schedule(move, clock_ns_after(LINGER_TIME / 16));
	lock_release(&sock->lock);

	if (is_done) {
		setup_release(move);
		move->sock = NULL;
		object_put(&sock->object);
	} else if (!move->watch.on_ready && move->phase == MEETING) {
		setup_start(move);
	} else if (move->phase <= CONNECTING) {
		setup_on_timer(move);
	} else if (move->phase == ON_RDMA) {
		setup_after_proof(move);
	}
	return is_done;
}

static void run_timers(void)
{
	const int64_t now = clock_now_ns();
	struct move *move, *following;

	list_for_each_safe(move, following, &moves, node) {
		const bool is_due = move->due <= now || move->sock->shared.state->return_wanted;

		if (is_due && run_timer(move)) {
			list_remove(&moves, &move->node);
			pool_put(&move_pool, move);
		} else {
			loop_wake_by(move->due);
		}
	}
}

/* Returns true if the thread is to exit. `idle_until` is 0 while there are moves. */
static bool try_to_finish(int64_t *idle_until)
{
	bool is_finished;

	if (!list_is_empty(&moves)) {
		*idle_until = 0;
		return false;
	}
	if (!*idle_until)
		*idle_until = clock_ns_after(LINGER_TIME);
	loop_wake_by(*idle_until);
	lock_acquire(&queue.lock);
	is_finished =
		list_is_empty(&queue.moves) && (queue.releasers || !clock_ns_until(*idle_until));
	if (is_finished) {
		channels_close();
		wakeups_close_unused();
		loop_close();
		queue.is_running = false;
	}
	lock_release(&queue.lock);
	return is_finished;
}

static void end_with_programs_threads(void)
{
	if (queue.releasers || !only_library_threads_remain()) {
		loop_wake_by(clock_ns_after(LINGER_TIME / 4));
		return;
	}
	queue.reason = "the process is ending";
	queue.suspensions++;
	lock_acquire(&queue.lock);
	queue.releasers++;
	lock_release(&queue.lock);
}

static void *run(void *unused)
{
	int64_t idle_until = 0;
	bool is_finished = false;

	pthread_setname_np(pthread_self(), "rdmacm-preload");
	preload_is_calling = true;
	/* This selects the private heap, and the thread's signals are blocked already. */
	signals_hold();
	deferral_check_handlers();
	while (!is_finished) {
		loop_run(begin_work, end_work);
		begin_work();
		take_new_moves();
		if (main_thread_has_exited)
			end_with_programs_threads();
		if (queue.suspensions)
			return_all();
		run_timers();
		is_finished = try_to_finish(&idle_until);
		end_work();
	}
	return unused;
}

static void before_fork(void)
{
	lock_acquire(&work_lock);
	lock_acquire(&queue.lock);
}

static void after_fork(void)
{
	lock_release(&queue.lock);
	lock_release(&work_lock);
}

/* The child leaves the moves to its parent, and requests a return when it needs a connection. */
static void forget_in_child(void)
{
	const struct move *move;

	list_for_each(move, &moves, node) {
		hidden_fd_close(move->setup.listener);
		hidden_fd_close(move->setup.side);
		if (move->fd != move->program_fd && move->phase != ENDED)
			hidden_fd_close(move->fd);
	}
	channels_close_in_child();
	wakeups_close_in_child();
	loop_close();
	moves = queue.moves = (struct list){ 0 };
	moves_active = 0;
	queue.is_running = queue.needs_join = false;
	queue.releasers = 0;
	main_thread_has_exited = false;
	after_fork();
}

/* This is not a constructor, because before_fork() must run before the inner locks' handlers. */
static void add_fork_handlers(void)
{
	pthread_atfork(before_fork, after_fork, forget_in_child);
	queue.has_fork_handlers = true;
}

/* The caller holds the queue's lock. */
static int ensure_thread(void)
{
	int ret;

	if (queue.is_running)
		return 0;
	if (queue.needs_join)
		pthread_join(queue.thread, NULL);
	queue.needs_join = false;
	ret = loop_open();
	if (ret)
		return ret;
	ret = thread_start_joinable(&queue.thread, run, NULL);
	if (ret)
		loop_close();
	queue.is_running = queue.needs_join = !ret;
	return ret;
}

/* The caller holds the socket's lock and the queue's lock. */
static int enqueue(struct tcp_socket *sock, int fd)
{
	const int ret = ensure_thread();
	struct move *move = ret ? NULL : pool_get(&move_pool);

	if (!move)
		return ret ? ret : -ENOMEM;
	move_start(move, sock, fd);
	list_append(&queue.moves, &move->node);
	/* A concurrent close() may have missed the new move. */
	if (!object_is_at(&sock->object, fd))
		move_end(move, "it is closing", 0);
	loop_wake_by(0);
	return 0;
}

void engine_submit(struct tcp_socket *sock, int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int ret = 0;

	if (queue.suspensions || is_vfork_child())
		return;
	if (clock_ns_until(setup_possible_at)) {
		if (sock->next_attempt != setup_possible_at)
			tcp_explain(sock, fd, "the host has no usable RDMA; see rdma_doctor", 0);
		sock->next_attempt = setup_possible_at;
		return;
	}
	signals_hold();
	pthread_once(&once, add_fork_handlers);
	lock_acquire(&sock->lock);
	lock_acquire(&queue.lock);
	if (!sock->move && !queue.suspensions)
		ret = enqueue(sock, fd);
	lock_release(&queue.lock);
	lock_release(&sock->lock);
	signals_release();
	if (!ret)
		return;
	tcp_explain(sock, fd, "there is no thread or descriptor for RDMA", ret);
	move_postpone(sock);
}

static void await_thread(int64_t deadline)
{
	const struct timespec pause = clock_timespec(NS_PER_MS);
	bool is_running = true;

	while (is_running && clock_ns_until(deadline)) {
		lock_acquire(&queue.lock);
		is_running = queue.is_running;
		if (!is_running && queue.needs_join) {
			pthread_join(queue.thread, NULL);
			queue.needs_join = false;
		}
		lock_release(&queue.lock);
		if (is_running)
			nanosleep(&pause, NULL);
	}
}

static void suspend(const char *reason, bool releases, int64_t deadline)
{
	const int error = errno;
	const int state = cancel_disable();

	queue.reason = reason;
	own_suspensions++;
	queue.suspensions++;
	/* Until the fork handlers exist, a child could inherit the queue's lock held. */
	if (!queue.has_fork_handlers) {
		cancel_restore(state);
		return;
	}
	lock_acquire(&queue.lock);
	queue.releasers += releases;
	if (queue.is_running)
		loop_wake_by(0);
	lock_release(&queue.lock);

	for (unsigned int active; (active = moves_active) && clock_ns_until(deadline);)
		futex_wait(&moves_active, active, deadline);
	if (releases) {
		await_thread(deadline);
		lock_acquire(&queue.lock);
		queue.releasers--;
		lock_release(&queue.lock);
	}
	cancel_restore(state);
	errno = error;
}

void engine_suspend(const char *reason, enum suspension suspension)
{
	suspend(reason, suspension == UNTIL_RELEASED, clock_ns_after(LONGEST_SUSPENDING));
}

void engine_try_to_release(const char *reason)
{
	static _Atomic int64_t next_try;

	if (moves_active && clock_ns_until(next_try))
		return;
	queue.tries++;
	suspend(reason, true, clock_ns_after(LONGEST_TRY));
	next_try = moves_active ? clock_ns_after(PAUSE_AFTER_TRY) : 0;
	engine_resume();
	queue.tries--;
}

void engine_note_thread_exit(void)
{
	if (gettid() != getpid())
		return;
	main_thread_has_exited = true;
	lock_acquire(&queue.lock);
	if (queue.is_running)
		loop_wake_by(clock_ns_after(NS_PER_MS));
	lock_release(&queue.lock);
}

void engine_resume(void)
{
	queue.suspensions--;
	own_suspensions--;
}
