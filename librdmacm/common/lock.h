/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A mutex whose holder cannot be cancelled. Kernel commands and verbs calls are cancellation
 * points, and a thread that died in one would take the lock with it. Release in reverse order.
 */
#ifndef COMMON_LOCK_H
#define COMMON_LOCK_H

#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#include "common/compat.h"
#include "common/list.h"
#include "common/mutex.h"

/* A lock starts as zeros, and so does a condition. */
struct lock {
	struct mutex mutex;
	int cancel_state; /* the holder's state from before it took the lock */
	bool holds_signals;
};

struct condition {
	struct list waiters;
};

/* Once this is set, no handler runs in a lock's holder, so that handlers can take the lock too. */
extern __attribute__((visibility("hidden"))) atomic_bool locks_hold_signals;

bool signal_is_fault(int number);
void signals_block_all_but_faults(sigset_t *previous);

/* Block and unblock all signals but faults, for this thread. The calls nest. */
void signals_block(void);
void signals_unblock(void);

/* The same, but the preload library does it with no system call, by deferring the handlers. */
void signals_hold(void);
void signals_release(void);

/* Returns the state for cancel_restore(). */
static inline int cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void cancel_restore(int state)
{
	pthread_setcancelstate(state, NULL);
}

/* Returns the argument for signals_release_if(). */
static inline bool signals_hold_for_lock(void)
{
	const bool holds = atomic_load_explicit(&locks_hold_signals, memory_order_relaxed);

	if (unlikely(holds))
		signals_hold();
	return holds;
}

static inline void signals_release_if(bool are_held)
{
	if (unlikely(are_held))
		signals_release();
}

/* These two are for a holder that never waits, and disables cancellation where it needs to. */
static inline void lock_acquire_briefly(struct lock *lock)
{
	const bool holds_signals = signals_hold_for_lock();

	mutex_lock(&lock->mutex);
	lock->holds_signals = holds_signals;
}

static inline void lock_release_briefly(struct lock *lock)
{
	const bool holds_signals = lock->holds_signals;

	mutex_unlock(&lock->mutex);
	signals_release_if(holds_signals);
}

static inline void lock_acquire(struct lock *lock)
{
	lock_acquire_briefly(lock);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lock->cancel_state);
}

bool lock_try(struct lock *lock);

static inline void lock_release(struct lock *lock)
{
	const int state = lock->cancel_state;
	const bool holds_signals = lock->holds_signals;

	mutex_unlock(&lock->mutex);
	if (state != PTHREAD_CANCEL_DISABLE)
		cancel_restore(state);
	signals_release_if(holds_signals);
}

/*
 * Keeps cancellation disabled while the holder gives the lock up for a wait. Returns the state for
 * lock_end_uncancellable().
 */
static inline int lock_begin_uncancellable(struct lock *lock)
{
	const int state = lock->cancel_state;

	lock->cancel_state = PTHREAD_CANCEL_DISABLE;
	return state;
}

static inline void lock_end_uncancellable(struct lock *lock, int state)
{
	lock->cancel_state = state;
}

/*
 * Gives the lock up until the condition is signalled, or fails with -ETIMEDOUT at the deadline. It
 * may also return early. The holder can be cancelled meanwhile, and its clean-up handler then has
 * the lock.
 */
int lock_wait(struct lock *lock, struct condition *condition, int64_t deadline);

void condition_wake_waiters(struct condition *condition);

/* Needs the lock that the waiters have given up. */
static inline void condition_signal(struct condition *condition)
{
	if (!list_is_empty(&condition->waiters))
		condition_wake_waiters(condition);
}

#endif
