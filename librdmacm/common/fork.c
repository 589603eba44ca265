// SPDX-License-Identifier: BSD-2-Clause
#include "common/fork.h"

static struct fork_guard *guards;
static unsigned int generation;
static int cancel_state; /* the forking thread's, which holds every lock */

static void before_fork(void)
{
	const int state = cancel_disable();

	if (signal_blocking_is_on())
		signals_block();
	for (const struct fork_guard *guard = guards; guard; guard = guard->next) {
		pthread_mutex_lock(&guard->lock->mutex);
		if (guard->before)
			guard->before();
	}
	cancel_state = state;
}

static void after_fork(void)
{
	const int state = cancel_state;

	for (const struct fork_guard *guard = guards; guard; guard = guard->next) {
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
	generation++;
	for (const struct fork_guard *guard = guards; guard; guard = guard->next)
		if (guard->in_child)
			guard->in_child();
	after_fork();
}

void fork_guard_add(struct fork_guard *guard)
{
	if (!guards)
		pthread_atfork(before_fork, after_fork, in_child);
	guard->next = guards;
	guards = guard;
}

unsigned int fork_generation(void)
{
	return generation;
}
