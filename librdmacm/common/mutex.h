/* SPDX-License-Identifier: BSD-2-Clause */
/* An inline mutex. Locking and unlocking libc's would be a quarter of a short send and receive. */
#ifndef COMMON_MUTEX_H
#define COMMON_MUTEX_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/macros.h"

enum mutex_state {
	MUTEX_FREE,
	MUTEX_HELD,
	MUTEX_CONTENDED,
};

/* A mutex starts as zeros. */
struct mutex {
	atomic_uint state;
};

/* In a program that is built with ThreadSanitizer, these tell it of the mutex. */
__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);

void mutex_await(struct mutex *mutex);
void mutex_wake(struct mutex *mutex);

static inline bool mutex_try(struct mutex *mutex)
{
	unsigned int state = MUTEX_FREE;

	if (!atomic_compare_exchange_strong_explicit(&mutex->state, &state, MUTEX_HELD,
						     memory_order_acquire, memory_order_relaxed))
		return false;
	if (unlikely(__tsan_acquire))
		__tsan_acquire(mutex);
	return true;
}

static inline bool mutex_is_awaited(const struct mutex *mutex)
{
	return atomic_load_explicit(&mutex->state, memory_order_relaxed) == MUTEX_CONTENDED;
}

static inline void mutex_lock(struct mutex *mutex)
{
	if (!mutex_try(mutex))
		mutex_await(mutex);
}

static inline void mutex_unlock(struct mutex *mutex)
{
	if (unlikely(__tsan_release))
		__tsan_release(mutex);
	if (unlikely(atomic_exchange_explicit(&mutex->state, MUTEX_FREE, memory_order_release) !=
		     MUTEX_HELD))
		mutex_wake(mutex);
}

#endif
