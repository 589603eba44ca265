/* SPDX-License-Identifier: BSD-2-Clause */
/* Finishes an ibacm lookup on the event loop, for a caller that must not wait. */
#ifndef CM_ACM_ACM_JOB_H
#define CM_ACM_ACM_JOB_H

#include "cm/acm/acm.h"
#include "common/event_loop.h"
#include "common/list.h"

/* Zero it, and set the first two. */
struct acm_job {
	struct acm_lookup lookup; /* begun */
	/* Called once, on the loop, with no lock held. The answer is NULL if there is none. */
	void (*finish)(struct acm_job *job, const struct acm_answer *answer);

	struct fd_watch watch;
	struct timer timer;
	struct list_node node; /* while it waits for a connection */
	bool is_waiting;
};

/*
 * Returns -EINPROGRESS if the loop has taken the job. Otherwise the lookup has ended at once, as it
 * does when there is no daemon, and `finish` is not called.
 */
int acm_job_submit(struct acm_job *job, struct acm_answer *answer);

#endif
