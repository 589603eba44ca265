// SPDX-License-Identifier: BSD-2-Clause
#include "blocking.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "transcript.h"

struct watched_call {
	int (*function)(struct rdma_cm_id *id);
	struct rdma_cm_id *id;
	atomic_int thread;
	atomic_bool returned;
	int result;
};

static void *make_call(void *argument)
{
	struct watched_call *call = argument;

	call->thread = gettid();
	call->result = call->function(call->id);
	call->returned = true;
	return NULL;
}

/* Uses no lock of libc, so that it cannot be the reason for a wait. */
static bool waits_in(long system_call, pid_t thread)
{
	char path[64], text[32] = "";
	bool waits;
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return false;
	waits = read(fd, text, sizeof(text) - 1) > 0 && strtol(text, NULL, 10) == system_call;
	close(fd);
	return waits;
}

void note_whether_it_blocks(long system_call, int (*function)(struct rdma_cm_id *id),
			    struct rdma_cm_id *id)
{
	static struct watched_call call;
	pthread_t thread;

	call.function = function;
	call.id = id;
	REQUIRE(pthread_create(&thread, NULL, make_call, &call) == 0);
	while (!call.returned && !waits_in(system_call, call.thread))
		usleep(1000);
	if (call.returned)
		note("the call", "returns %d", call.result);
	else
		note("the call", "blocks");
}
