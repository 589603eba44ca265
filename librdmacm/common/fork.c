// SPDX-License-Identifier: BSD-2-Clause
#include "common/fork.h"

static struct list guards; /* newest first, which is the order of locking */
static unsigned int generation;
static int cancel_state; /* of the forking thread, which holds every lock */

static void before_fork(void)
{
	const int state = cancel_disable();
	const struct fork_guard *guard;

	if (signal_blocking_is_on())
		signals_block();
	list_for_each(guard, &guards, node) {
		pthread_mutex_lock(&guard->lock->mutex);
		if (guard->before)
			guard->before();
	}
	cancel_state = state;
}

static void after_fork(void)
{
	const int state = cancel_state;
	const struct fork_guard *guard;

	list_for_each(guard, &guards, node) {
		if (guard->after)
			guard->after();
		pthread_mutex_unlock(&guard->lock->mutex);
	}
	cancel_restore(state);
	if (signal_blocking_is_on())
		signals_unblock();
}

static void in_child(void)
{
	const struct fork_guard *guard;

	generation++;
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

unsigned int fork_generation(void)
{
	return generation;
}
