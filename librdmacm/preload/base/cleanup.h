/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Clean-up for a wrapper that may never return. Unlike pthread_cleanup_push(), these older calls of
 * libc also run the function when a signal handler leaves the wrapper by longjmp().
 */
#ifndef PRELOAD_BASE_CLEANUP_H
#define PRELOAD_BASE_CLEANUP_H

#include <pthread.h>

void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *),
			   void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

struct cleanup {
	struct _pthread_cleanup_buffer buffer;
};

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
