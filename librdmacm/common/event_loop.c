// SPDX-License-Identifier: BSD-2-Clause
#include "common/event_loop.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fd_map.h"
#include "common/fork.h"
#include "common/last_thread.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/thread.h"

enum {
	BATCH = 64
};

struct event_loop {
	int epoll_fd;
	int timer_fd;
	unsigned int references;
	struct timer_heap timers;
	int64_t wake_at; /* the timerfd's setting, which is no later than the first timer */
	bool is_broken;	 /* the program has closed a descriptor, and may have reused its number */
	const void *running; /* the timer or the watch whose callback runs */
	struct condition has_returned;

	const char *name; /* NULL until the thread has started */
	pthread_t thread;
	bool is_running;   /* the thread has started, and has not found the loop broken */
	bool frees_itself; /* nobody joins the thread */
};

/* Guards every field of a loop. A loop stops being current when it loses its last reference. */
static struct lock lock;
static struct event_loop *current;

/* Events name descriptors and not watches, so a late event for a freed watch is harmless. */
static struct fd_map watches;

static _Thread_local bool runs_loop;

static void close_descriptors(const struct event_loop *loop)
{
	if (loop->is_broken)
		return;
	if (loop->timer_fd >= 0)
		fd_close(loop->timer_fd);
	if (loop->epoll_fd >= 0)
		fd_close(loop->epoll_fd);
}

static void forget_in_child(void)
{
	if (current)
		close_descriptors(current);
	current = NULL;
	runs_loop = false;
}

/* This guard is added first and so locked last: the loop's lock may be taken under the others. */
__attribute__((constructor(101))) static void add_fork_guard(void)
{
	static struct fork_guard guard = { .lock = &lock, .in_child = forget_in_child };

	fork_guard_add(&guard);
}

static void destroy(struct event_loop *loop)
{
	close_descriptors(loop);
	free(loop);
}

static int control(const struct event_loop *loop, int operation, int fd, uint32_t events)
{
	struct epoll_event event = { events, { .u64 = (uint32_t)fd } };

	return epoll_ctl(loop->epoll_fd, operation, fd, &event) ? last_error() : 0;
}

static int create(void)
{
	struct event_loop *loop = malloc(sizeof(*loop));
	int ret;

	if (!loop)
		return -ENOMEM;
	*loop = (struct event_loop){ .epoll_fd = fd_hide(epoll_create1(EPOLL_CLOEXEC)),
				     .timer_fd = -1,
				     .wake_at = NEVER };
	if (loop->epoll_fd >= 0)
		loop->timer_fd = fd_hide(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	ret = loop->timer_fd < 0 ? last_error()
				 : control(loop, EPOLL_CTL_ADD, loop->timer_fd, EPOLLIN);
	if (ret)
		destroy(loop);
	else
		current = loop;
	return ret;
}

int event_loop_get(void)
{
	int ret;

	lock_acquire(&lock);
	ret = current ? 0 : create();
	if (!ret)
		current->references++;
	lock_release(&lock);
	return ret;
}

/* Any setting also clears the timerfd's readiness. */
static void set_timer_fd(struct event_loop *loop, int64_t due)
{
	const struct itimerspec setting = { .it_value = clock_timespec(due == NEVER ? 0 : due) };

	loop->wake_at = due;
	if (!loop->is_broken && timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL))
		loop->is_broken = true;
}

static bool is_loop_thread(const struct event_loop *loop)
{
	return loop->name && pthread_equal(loop->thread, pthread_self());
}

/* Returns the loop if the caller has to end it. */
static struct event_loop *drop_reference(void)
{
	struct event_loop *loop = current;

	if (--loop->references)
		return NULL;
	current = NULL;
	set_timer_fd(loop, 1);
	/* Nothing can wake the thread of a broken loop. */
	loop->frees_itself = is_loop_thread(loop) || (loop->is_broken && loop->is_running);
	return loop->frees_itself ? NULL : loop;
}

bool event_loop_is_this_thread(void)
{
	return runs_loop;
}

void event_loop_put(void)
{
	const int state = cancel_disable();
	struct event_loop *ended;

	lock_acquire(&lock);
	ended = drop_reference();
	lock_release(&lock);
	if (ended && ended->name)
		pthread_join(ended->thread, NULL);
	if (ended)
		destroy(ended);
	cancel_restore(state);
}

static struct fd_watch *watch_at(int fd)
{
	return (struct fd_watch *)(uintptr_t)fd_map_peek(&watches, fd);
}

int event_loop_watch(struct fd_watch *watch, int fd, uint32_t events)
{
	int ret = fd_map_reserve(&watches, fd);

	if (ret)
		return ret;
	lock_acquire(&lock);
	ret = control(current, watch->is_added ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events);
	if (!ret) {
		watch->fd = fd;
		watch->is_added = true;
		fd_map_swap(&watches, fd, (atomic_uint *)(uintptr_t)watch);
	}
	lock_release(&lock);
	return ret;
}

void event_loop_unwatch(struct fd_watch *watch)
{
	lock_acquire(&lock);
	if (watch->is_added && watch_at(watch->fd) == watch) {
		control(current, EPOLL_CTL_DEL, watch->fd, 0);
		fd_map_swap(&watches, watch->fd, NULL);
	}
	watch->is_added = false;
	lock_release(&lock);
}

void event_loop_set_timer(struct timer *timer, int64_t due)
{
	lock_acquire(&lock);
	if (due == NEVER)
		timer_heap_remove(&current->timers, timer);
	else
		timer_heap_add(&current->timers, timer, due > 0 ? due : 1);
	if (due != NEVER && timer->due < current->wake_at)
		set_timer_fd(current, timer->due);
	lock_release(&lock);
}

void event_loop_await(const void *timer_or_watch)
{
	const int state = cancel_disable();

	lock_acquire(&lock);
	while (current->running == timer_or_watch && !is_loop_thread(current))
		lock_wait(&lock, &current->has_returned, NEVER);
	lock_release(&lock);
	cancel_restore(state);
}

/* The lock is free between begin_callback() and end_callback(). */
static void begin_callback(struct event_loop *loop, const void *timer_or_watch)
{
	loop->running = timer_or_watch;
	lock_release(&lock);
}

static void end_callback(struct event_loop *loop)
{
	lock_acquire(&lock);
	loop->running = NULL;
	condition_signal(&loop->has_returned);
}

/* Runs a batch at most, so that descriptors get a turn. The timerfd then stays readable. */
static void run_timers(struct event_loop *loop)
{
	const int64_t now = clock_now_ns();

	for (int i = 0; i < BATCH && loop == current; i++) {
		struct timer *first = loop->timers.first;

		if (!first || first->due > now) {
			set_timer_fd(loop, first ? first->due : NEVER);
			return;
		}
		timer_heap_remove(&loop->timers, first);
		begin_callback(loop, first);
		first->expired(first);
		end_callback(loop);
	}
}

static void run_watch(struct event_loop *loop, int fd)
{
	struct fd_watch *watch = watch_at(fd);

	if (!watch)
		return;
	begin_callback(loop, watch);
	watch->ready(watch);
	end_callback(loop);
}

/* The only place at which the thread can be cancelled. */
static int await_events(struct event_loop *loop, struct epoll_event *events)
{
	int count;

	lock_release(&lock);
	cancel_restore(PTHREAD_CANCEL_ENABLE);
	count = epoll_wait(loop->epoll_fd, events, BATCH, -1);
	count = count < 0 ? last_error() : count;
	cancel_disable();
	lock_acquire(&lock);
	loop->is_broken |= count < 0 && count != -EINTR;
	return count;
}

static void dispatch(void *argument)
{
	struct event_loop *loop = argument;
	struct epoll_event events[BATCH];
	bool frees_itself;

	cancel_disable();
	lock_acquire(&lock);
	while (loop == current && !loop->is_broken) {
		const int count = await_events(loop, events);

		for (int i = 0; i < count && loop == current; i++)
			if ((int)events[i].data.u64 == loop->timer_fd)
				run_timers(loop);
			else
				run_watch(loop, (int)events[i].data.u64);
	}
	loop->is_running = false;
	frees_itself = loop->frees_itself;
	lock_release(&lock);
	if (frees_itself) {
		pthread_detach(pthread_self());
		destroy(loop);
	}
}

static void *run(void *argument);

/* Needs the lock. */
static int start_thread(const char *name)
{
	const int ret = thread_start_joinable(&current->thread, run, current);

	current->name = ret ? NULL : name;
	current->is_running = !ret;
	return ret;
}

/* Exit handlers may use the library, and the last sends need the thread. */
static void restart_at_exit(void)
{
	lock_acquire(&lock);
	if (current && current->is_running) {
		pthread_detach(current->thread);
		start_thread(current->name);
	}
	lock_release(&lock);
}

static void *run(void *argument)
{
	struct event_loop *loop = argument;
	const char *name;

	preload_adopt_thread();
	runs_loop = true;
	/* Under the lock, since start_thread() stores the name only once the thread exists. */
	lock_acquire(&lock);
	name = loop->name;
	lock_release(&lock);
	run_until_program_ends(name, dispatch, loop, restart_at_exit);
	return NULL;
}

int event_loop_start(const char *name)
{
	int ret = 0;

	lock_acquire(&lock);
	if (current->is_broken)
		ret = -EBADF;
	else if (!current->name)
		ret = start_thread(name);
	lock_release(&lock);
	return ret;
}

int event_loop_join(const char *name)
{
	int ret = event_loop_get();

	if (ret)
		return ret;
	ret = event_loop_start(name);
	if (ret)
		event_loop_put();
	return ret;
}
