/* SPDX-License-Identifier: BSD-2-Clause */
/* Finishes ibacm lookups for callers that must not wait. The thread exists only while it has work.
 */
#ifndef CM_ACM_ACM_JOB_H
#define CM_ACM_ACM_JOB_H

#include "cm/acm/acm.h"

struct acm_job {
	struct acm_job *next;
	struct acm_lookup lookup; /* begun */
	/* Called once, on the thread, with no lock held. The answer is NULL if there is none. */
	void (*finish)(struct acm_job *job, const struct acm_answer *answer);
};

/*
 * Returns -EINPROGRESS if the thread has taken the job. Otherwise the lookup has ended at once,
 * as it does when there is no daemon, and `finish` is not called.
 */
int acm_thread_submit(struct acm_job *job, struct acm_answer *answer);

#endif
