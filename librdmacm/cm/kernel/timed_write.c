// SPDX-License-Identifier: BSD-2-Clause
/*
 * Only a signal interrupts a kernel command. So a helper thread issues the command, and is
 * cancelled at the deadline: the program does not see libc's cancellation signal.
 */
#include "cm/kernel/ucma.h"

#include <semaphore.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/compat.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/thread.h"

struct writer {
	int fd;
	const void *command;
	size_t size;
	int result;
	sem_t is_done;
};

static void *run(void *argument)
{
	struct writer *writer = argument;
	ssize_t written;

	pthread_setname_np(pthread_self(), "rdmacm-connect");
	written = write(writer->fd, writer->command, writer->size);
	if (written < 0)
		writer->result = last_error();
	else
		writer->result = (size_t)written == writer->size ? 0 : -ENODATA;
	sem_post(&writer->is_done);
	return NULL;
}

int ucma_write_until(int fd, const void *command, size_t size, int64_t deadline)
{
	struct writer writer = { .fd = fd, .command = command, .size = size, .result = -ECANCELED };
	const struct timespec limit = clock_timespec(deadline);
	const int state = cancel_disable();
	pthread_t thread;
	int ret;

	sem_init(&writer.is_done, 0, 0);
	ret = thread_start_joinable(&thread, run, &writer);
	if (!ret) {
		while (sem_clockwait(&writer.is_done, CLOCK_MONOTONIC, &limit) && errno == EINTR)
			continue;
		if (!clock_ns_until(deadline))
			pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
	sem_destroy(&writer.is_done);
	cancel_restore(state);
	return ret ? ret : writer.result;
}
