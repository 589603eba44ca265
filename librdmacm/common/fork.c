// SPDX-License-Identifier: BSD-2-Clause
#include "common/fork.h"

unsigned int forks_since_load;

static struct list guards; /* newest first, which is the order of locking */

/* These two are of the forking thread, which holds every lock. */
static int cancel_state;
static bool holds_signals;

static void before_fork(void)
{
	const bool are_held = signals_hold_for_lock();
	const int state = cancel_disable();
	const struct fork_guard *guard;

	list_for_each(guard, &guards, node) {
		mutex_lock(&guard->lock->mutex);
		if (guard->before)
			guard->before();
	}
	cancel_state = state;
	holds_signals = are_held;
}

static void after_fork(void)
{
	const int state = cancel_state;
	const bool are_held = holds_signals;
	const struct fork_guard *guard;

	list_for_each(guard, &guards, node) {
		if (guard->after)
			guard->after();
		mutex_unlock(&guard->lock->mutex);
	}
	cancel_restore(state);
	signals_release_if(are_held);
}

static void in_child(void)
{
	const struct fork_guard *guard;

	forks_since_load++;
	list_for_each(guard, &guards, node)
		if (guard->in_child)
			guard->in_child();
	after_fork();
}

void fork_guard_add(struct fork_guard *guard)
{
	if (list_is_empty(&guards))
		pthread_atfork(before_fork, after_fork, in_child);
	list_prepend(&guards, &guard->node);
}
