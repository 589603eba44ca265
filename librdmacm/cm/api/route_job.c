// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/route_job.h"

#include <stdlib.h>

#include "cm/id/post.h"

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

void route_job_end(struct route_job *job, int ret)
{
	/* The call has long returned, so only an event can report this. */
	if (ret)
		post_event_patiently(job->id, RDMA_CM_EVENT_ROUTE_ERROR, ret);
	lock_release(&job->id->lock);
	id_unpin(job->id);
	free(job);
}

int route_leave_to_thread(struct id *id)
{
	id_pin(id);
	id->route_state = ROUTE_WITH_THREAD;
	return 0;
}
