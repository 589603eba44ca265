/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks that may never return. They run in a child process, which is killed when its time is up.
 * So they can block at will, and leave it to the kernel to free what they have made.
 *
 * Only such children have the library open a device, since even that can hang.
 */
#ifndef EXAMPLES_ATTEMPT_H
#define EXAMPLES_ATTEMPT_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <sys/types.h>

#include "address.h"

struct attempt {
	const char *step; /* the current or failed step: a literal that follows "cannot" */
	int error;	  /* an errno value; ETIME if the time ran out, and 0 for success */
	char cause[200];
};

/* Runs @job on @state, of @size bytes. What the job wrote there is kept, even if it was killed. */
struct attempt attempt_run(void (*job)(void *state), void *state, size_t size, int timeout_ms);

/* attempt_run() in two halves, for jobs that run side by side. */
struct job {
	pid_t process;
	int end_fd; /* becomes readable when the job has ended */
	struct job_memory *memory;
	size_t size;
};

struct job attempt_start(void (*job)(void *state), const void *state, size_t size);
/* Waits for up to @timeout_ms, kills a job that has not ended by then, and copies its @state. */
struct attempt attempt_finish(struct job *job, void *state, int timeout_ms);
/* Gives the finished jobs' processes this long to release what they hold in the kernel. */
void attempt_reap(int timeout_ms);

/* The functions below are for jobs. A failure in one of them ends the job. */
void attempt_step(const char *step);
_Noreturn void attempt_fail(int error, const char *cause);
_Noreturn void attempt_fail_with_errno(void);

static inline void attempt_check(bool failed)
{
	if (failed)
		attempt_fail_with_errno();
}

/* Visits the ports in the order that gives them their loopback addresses. */
void attempt_for_each_port(void (*visit)(void *state, struct ibv_context *verbs, uint8_t number),
			   void *state);

/* An id for RC, on a channel of its own. */
struct rdma_cm_id *attempt_open_id(void);
/* The next event on @id's channel has to be of this type. Returns the id that it names. */
struct rdma_cm_id *attempt_expect(struct rdma_cm_id *id, enum rdma_cm_event_type type);
void attempt_resolve_address(struct rdma_cm_id *id, union address *destination, int timeout_ms);
void attempt_resolve_route(struct rdma_cm_id *id, int timeout_ms);

#endif
