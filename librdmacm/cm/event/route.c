// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/route_job.h"

#include <stdlib.h>

#include "cm/id/post.h"
#include "common/clock.h"
#include "common/trace.h"

int route_set_paths(struct id *id, const void *paths, size_t size)
{
	const int ret = ucma_set_option(id_handle(id), RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, paths,
					(uint32_t)size);

	if (!ret)
		id->route_state = ROUTE_WITH_KERNEL;
	return ret;
}

int route_ask_kernel(struct id *id, int timeout_ms)
{
	const int ret = ucma_resolve_route(id_handle(id), timeout_ms);

	if (!ret)
		id->route_state = ROUTE_WITH_KERNEL;
	return ret;
}

bool route_job_resume(const struct route_job *job)
{
	lock_acquire(&job->id->lock);
	if (job->id->state == ID_DESTROYED || job->id->route_state != ROUTE_WITH_THREAD)
		return false;
	job->id->route_state = ROUTE_WANTED;
	return true;
}

static void free_job(struct route_job *job)
{
	lock_release(&job->id->lock);
	id_unpin(job->id);
	free(job);
}

static void retry_posting(struct timer *timer)
{
	struct route_job *job = container_of(timer, struct route_job, retry);

	lock_acquire(&job->id->lock);
	route_job_end(job, job->id->state == ID_DESTROYED ? 0 : job->error);
	event_loop_put();
}

void route_job_end(struct route_job *job, int ret)
{
	/* The call has long returned, so only an event can report the error. */
	const int failure = ret ? post_event(job->id, RDMA_CM_EVENT_ROUTE_ERROR, ret) : 0;
	const bool retries = post_can_be_retried(failure) && !event_loop_get();

	if (failure && (!retries || !job->error))
		trace_error(job->id, "%s %s: %s", rdma_event_str(RDMA_CM_EVENT_ROUTE_ERROR),
			    retries ? "has to wait" : "cannot be queued", trace_result(failure));
	if (!retries) {
		free_job(job);
		return;
	}
	job->error = ret;
	job->retry.expired = retry_posting;
	event_loop_set_timer(&job->retry, clock_ns_after(POST_RETRY_INTERVAL));
	lock_release(&job->id->lock);
}

int route_leave_to_thread(struct id *id)
{
	id_pin(id);
	id->route_state = ROUTE_WITH_THREAD;
	return 0;
}
