/* SPDX-License-Identifier: BSD-2-Clause */
/* The library's threads. */
#ifndef COMMON_THREAD_H
#define COMMON_THREAD_H

#include <pthread.h>

/* Starts a thread that receives none of the program's signals. */
int thread_start_joinable(pthread_t *thread, void *(*run)(void *), void *argument);

/* As thread_start_joinable(), but the thread is detached. */
int thread_start(void *(*run)(void *), void *argument);

#endif
