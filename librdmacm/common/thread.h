/* SPDX-License-Identifier: BSD-2-Clause */
/* The library's threads, and a pool of them for blocking work. */
#ifndef COMMON_THREAD_H
#define COMMON_THREAD_H

#include <pthread.h>

#include "common/list.h"

/* Starts a thread that receives none of the program's signals. */
int thread_start_joinable(pthread_t *thread, void *(*run)(void *), void *argument);

/* As thread_start_joinable(), but the thread is detached. */
int thread_start(void *(*run)(void *));

struct task {
	struct list_node node;
	void (*run)(struct task *task);
};

/* Queues the task for the pool, whose threads exist only while there are tasks. */
int worker_submit(struct task *task);

#endif
