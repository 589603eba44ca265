// SPDX-License-Identifier: BSD-2-Clause
#include "background.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "assertions.h"
#include "process.h"
#include "simulator.h"

static void *run_call(void *argument)
{
	struct background *job = argument;

	job->task = gettid();
	job->result = job->call(job->argument);
	job->error = errno;
	job->returned = true;
	return NULL;
}

void background_start(struct background *job, int (*call)(void *argument), void *argument)
{
	*job = (struct background){ .call = call, .argument = argument };
	assert_ok(pthread_create(&job->thread, NULL, run_call, job));
}

bool background_sleeps_in(const struct background *job, long system_call)
{
	char path[64];
	char text[32];
	long number;
	char *end;

	/* The file starts with the number of the call, or with "running". */
	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", job->task);
	if (!read_text_file(path, text, sizeof(text)))
		return false;
	number = strtol(text, &end, 10);
	/*
	 * The simulator's own write to a channel never sleeps, so seeing one here does not count.
	 */
	if (on_simulator())
		number = number == SYS_write ? -1 : simulator_system_call(text);
	return number == system_call && end != text;
}

void background_await_sleep(struct background *job, long system_call)
{
	for (int waited_ms = 0; !background_sleeps_in(job, system_call); waited_ms++) {
		require(!job->returned, "the call returned %d instead of waiting", job->result);
		require(waited_ms < WAIT_LIMIT_MS, "the call never went to sleep");
		usleep(1000);
	}
}

int background_finish(struct background *job)
{
	for (int waited_ms = 0; !job->returned; waited_ms += 5) {
		require(waited_ms < WAIT_LIMIT_MS, "the call does not return");
		usleep(5000);
	}
	assert_ok(pthread_join(job->thread, NULL));
	errno = job->error;
	return job->result;
}
