/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A mutex whose holder cannot be cancelled. Kernel commands and verbs calls are cancellation
 * points, and a thread that died in one would take the lock with it. Release in reverse order.
 */
#ifndef COMMON_LOCK_H
#define COMMON_LOCK_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/compat.h"

struct lock {
	pthread_mutex_t mutex;
	int cancel_state; /* the holder's state from before it took the lock */
};

#ifdef __CHECKER__ /* sparse objects to the zeros in libc's initialiser */
#define LOCK_INITIALIZER          \
	{                         \
		.cancel_state = 0 \
	}
#else
#define LOCK_INITIALIZER                           \
	{                                          \
		.mutex = PTHREAD_MUTEX_INITIALIZER \
	}
#endif

/* Once this is set, a lock blocks its holder's signals, so that handlers can take the lock too. */
extern atomic_bool locks_block_signals;

bool signal_is_fault(int number);
void signals_block_all_but_faults(sigset_t *previous);

/* Block and unblock all signals but faults, for this thread. The calls nest. */
void signals_block(void);
void signals_unblock(void);
extern _Thread_local unsigned int signal_block_depth;

static inline bool signal_blocking_is_on(void)
{
	return atomic_load_explicit(&locks_block_signals, memory_order_relaxed);
}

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

static inline void lock_acquire(struct lock *lock)
{
	const int state = cancel_disable();

	if (signal_blocking_is_on())
		signals_block();
	pthread_mutex_lock(&lock->mutex);
	lock->cancel_state = state;
}

static inline bool lock_try(struct lock *lock)
{
	const int state = cancel_disable();

	if (pthread_mutex_trylock(&lock->mutex)) {
		cancel_restore(state);
		return false;
	}
	if (signal_blocking_is_on())
		signals_block();
	lock->cancel_state = state;
	return true;
}

static inline void lock_release(struct lock *lock)
{
	const int state = lock->cancel_state;

	pthread_mutex_unlock(&lock->mutex);
	cancel_restore(state);
	if (signal_blocking_is_on())
		signals_unblock();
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
 * Gives the lock up until the condition is signalled, or the CLOCK_MONOTONIC time `limit` if there
 * is one. The holder can be cancelled meanwhile, and its clean-up handler then has the lock.
 */
static inline int lock_wait(struct lock *lock, pthread_cond_t *condition,
			    const struct timespec *limit)
{
	const int state = lock->cancel_state;
	int error;

	cancel_restore(state);
	if (limit)
		error = pthread_cond_clockwait(condition, &lock->mutex, CLOCK_MONOTONIC, limit);
	else
		error = pthread_cond_wait(condition, &lock->mutex);
	cancel_disable();
	lock->cancel_state = state;
	return -error;
}

#endif
