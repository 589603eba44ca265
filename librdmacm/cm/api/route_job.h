/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Handing an id's route to the kernel: at once, or later from one of the library's threads.
 * All but route_job_resume() need the id's lock.
 */
#ifndef CM_API_ROUTE_JOB_H
#define CM_API_ROUTE_JOB_H

#include "cm/acm/acm_job.h"
#include "cm/event/shared_query.h"

/* What one of the library's threads does for an id, which is pinned. */
struct route_job {
	union {
		struct acm_job acm;
		struct follower follower;
	};
	struct id *id;
	int error; /* for the ROUTE_ERROR that is yet to be queued */
	struct timer retry;
	int timeout_ms;
	int64_t ttl; /* read beforehand, since the program may be changing its environment */
	int64_t began_at;
};

int route_set_paths(struct id *id, const void *paths, size_t size);
int route_ask_kernel(struct id *id, int timeout_ms);

/* Pins the id, and returns 0. The thread may have the job already, but needs the lock to end. */
int route_leave_to_thread(struct id *id);

/* Locks the id. False if the job is no longer wanted. */
bool route_job_resume(const struct route_job *job);

/* On the event loop. Unlocks the id, and frees the job once any error has been queued. */
void route_job_end(struct route_job *job, int ret);

#endif
