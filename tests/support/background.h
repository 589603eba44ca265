/* SPDX-License-Identifier: BSD-2-Clause */
/* A call that may block, run in a thread of its own. */
#ifndef TEST_BACKGROUND_H
#define TEST_BACKGROUND_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct background {
	int (*call)(void *argument);
	void *argument;
	pthread_t thread;
	_Atomic pid_t task;
	atomic_bool returned;
	int result;
	int error;
};

void background_start(struct background *job, int (*call)(void *argument), void *argument);
/* Whether the call is in this system call (SYS_*) at the moment. */
bool background_sleeps_in(const struct background *job, long system_call);
/* Waits until the call sleeps in this system call. Fails if the call returns instead. */
void background_await_sleep(struct background *job, long system_call);
/* Waits for the call, and gives its result and errno. */
int background_finish(struct background *job);

#endif
