/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Clean-up for a call that may never return. Unlike pthread_cleanup_push(), these older calls of
 * glibc also run the function when a signal handler leaves the call by longjmp(). musl's do not.
 */
#ifndef COMMON_CLEANUP_H
#define COMMON_CLEANUP_H

#include <pthread.h>

/*
 * For a function with a struct cleanup. glibc orders these by their addresses, and drops one that
 * AddressSanitizer has moved off the thread's stack.
 */
#define OWNS_CLEANUP __attribute__((no_sanitize_address))

#ifdef __GLIBC__

void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *),
			   void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

struct cleanup {
	struct _pthread_cleanup_buffer buffer;
};
#else
struct cleanup {
	struct __ptcb buffer;
};
#endif

static inline void cleanup_push(struct cleanup *cleanup, void (*function)(void *), void *argument)
{
	_pthread_cleanup_push(&cleanup->buffer, function, argument);
}

static inline void cleanup_run(struct cleanup *cleanup)
{
	_pthread_cleanup_pop(&cleanup->buffer, 1);
}

static inline void cleanup_dismiss(struct cleanup *cleanup)
{
	_pthread_cleanup_pop(&cleanup->buffer, 0);
}

#endif
