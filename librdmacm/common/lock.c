// SPDX-License-Identifier: BSD-2-Clause
#include "common/lock.h"

#include <semaphore.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/preload_hooks.h"

struct waiter {
	struct list_node node;
	struct lock *lock;
	struct condition *condition;
	int cancel_state;
	bool holds_signals;
	sem_t wakeup;
};

atomic_bool locks_hold_signals;

static _Thread_local unsigned int signal_block_depth;
static _Thread_local sigset_t before;

/* A blocked fault would kill the program instead of reaching its handler. */
static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP };

bool signal_is_fault(int number)
{
	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		if (faults[i] == number)
			return true;
	return false;
}

void signals_block_all_but_faults(sigset_t *previous)
{
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, previous);
}

void signals_block(void)
{
	if (!signal_block_depth)
		signals_block_all_but_faults(&before);
	signal_block_depth++;
}

void signals_unblock(void)
{
	if (!--signal_block_depth)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void signals_hold(void)
{
	if (rspreload_defer_handlers)
		rspreload_defer_handlers();
	else
		signals_block();
}

void signals_release(void)
{
	if (rspreload_resume_handlers)
		rspreload_resume_handlers();
	else
		signals_unblock();
}

bool lock_try(struct lock *lock)
{
	const bool holds_signals = signals_hold_for_lock();

	if (!mutex_try(&lock->mutex)) {
		signals_release_if(holds_signals);
		return false;
	}
	lock->cancel_state = cancel_disable();
	lock->holds_signals = holds_signals;
	return true;
}

static void end_wait(void *argument)
{
	struct waiter *waiter = argument;

	cancel_disable();
	mutex_lock(&waiter->lock->mutex);
	waiter->lock->cancel_state = waiter->cancel_state;
	waiter->lock->holds_signals = waiter->holds_signals;
	list_remove(&waiter->condition->waiters, &waiter->node);
	sem_destroy(&waiter->wakeup);
}

static int await_wakeup(sem_t *wakeup, int64_t deadline)
{
	const struct timespec limit = clock_timespec(deadline);
	const int failed = deadline == NEVER ? sem_wait(wakeup)
					     : sem_clockwait(wakeup, CLOCK_MONOTONIC, &limit);

	return failed && errno == ETIMEDOUT ? -ETIMEDOUT : 0;
}

int lock_wait(struct lock *lock, struct condition *condition, int64_t deadline)
{
	struct waiter waiter = { .lock = lock,
				 .condition = condition,
				 .cancel_state = lock->cancel_state,
				 .holds_signals = lock->holds_signals };
	int ret;

	sem_init(&waiter.wakeup, 0, 0);
	list_append(&condition->waiters, &waiter.node);
	mutex_unlock(&lock->mutex);
	pthread_cleanup_push(end_wait, &waiter);
	cancel_restore(waiter.cancel_state);
	ret = await_wakeup(&waiter.wakeup, deadline);
	pthread_cleanup_pop(1);
	return ret;
}

void condition_wake_waiters(struct condition *condition)
{
	struct waiter *waiter;

	list_for_each(waiter, &condition->waiters, node)
		sem_post(&waiter->wakeup);
}
