// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/route.h"

#include <stdlib.h>
#include <sys/param.h>

#include "cm/id/parts.h"
#include "cm/wire/wire.h"
#include "common/stat.h"

#define LONGEST_FOLLOWING (5 * NS_PER_S)

void route_set_wanted(struct id *id)
{
	id->route.state = ROUTE_WANTED;
}

void route_note_option(struct id *id, int level, int name, const void *value, size_t size)
{
	if (level == RDMA_OPTION_ID && name == RDMA_OPTION_ID_TOS && size)
		id->route.type_of_service = *(const uint8_t *)value;
}

int route_on_resolved(struct id *id)
{
	const int ret = id->device && id->device->is_iwarp ? 0 : query_paths(id);

	id->route.state = ROUTE_WITH_KERNEL;
	if (route_query_is_pending(id)) {
		const struct ibv_path_data path = path_pack(&id->paths[0]);

		shared_query_end(id, !ret && id->pub.route.num_paths ? &path : NULL);
	}
	return ret;
}

void route_on_error(struct id *id)
{
	if (route_query_is_pending(id))
		shared_query_end(id, NULL);
	id->route.state = ROUTE_WANTED;
}

static int install(struct id *id, const void *paths, size_t size)
{
	const int ret = ucma_set_option(id_handle(id), RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, paths,
					(uint32_t)size);

	if (!ret)
		id->route.state = ROUTE_WITH_KERNEL;
	return ret;
}

/* The kernel accepts a path without a GRH on any port, and only rdma_connect() would fail. */
int route_set_paths(struct id *id, const void *paths, size_t size)
{
	const size_t count = size / sizeof(struct ibv_path_data);
	struct ibv_path_data *copy;
	int ret;

	if (!count || !id->device || !id->device->requires_grh[id->pub.port_num])
		return install(id, paths, size);
	copy = memory_duplicate(paths, size);
	if (!copy)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		path_require_grh(&copy[i].path);
	ret = install(id, copy, size);
	free(copy);
	return ret;
}

int route_ask_kernel(struct id *id, int timeout_ms)
{
	const int ret = ucma_resolve_route(id_handle(id), timeout_ms);

	if (!ret)
		id->route.state = ROUTE_WITH_KERNEL;
	return ret;
}

bool route_job_resume(const struct route_job *job)
{
	lock_acquire(&job->id->lock);
	if (id_is_destroyed(job->id) || job->id->route.state != ROUTE_WITH_JOB)
		return false;
	job->id->route.state = ROUTE_WANTED;
	return true;
}

static void free_job(struct route_job *job)
{
	lock_release(&job->id->lock);
	id_put(job->id);
	free(job);
}

static void retry_posting(struct timer *timer)
{
	struct route_job *job = container_of(timer, struct route_job, retry);

	lock_acquire(&job->id->lock);
	route_job_end(job, id_is_destroyed(job->id) ? 0 : job->error);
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

int route_leave_to_job(struct id *id)
{
	id_get(id);
	id->route.state = ROUTE_WITH_JOB;
	return 0;
}

static bool use_cached_path(struct id *id, int64_t since)
{
	struct ibv_path_data path;

	if (!path_cache_find(&id->route.cached->key, since, &path) ||
	    route_set_paths(id, &path, sizeof(path)))
		return false;
	trace_info(id, "the route is from the path cache");
	stat_count(STAT_PATH_CACHE_HITS);
	return true;
}

static int ask_for_cache(struct id *id, int timeout_ms)
{
	int ret;

	id->route.cached->pending_at = clock_now_ns();
	ret = route_ask_kernel(id, timeout_ms);
	if (ret)
		shared_query_end(id, NULL);
	return ret;
}

/* A follower that gets no answer asks for itself, so that it gets the kernel's own error. */
static void release_follower(struct follower *follower)
{
	struct route_job *job = container_of(follower, struct route_job, follower);
	const int64_t left_ms = job->timeout_ms - (clock_now_ns() - job->began_at) / NS_PER_MS;
	int ret = 0;

	if (route_job_resume(job) && !use_cached_path(job->id, job->began_at - job->ttl))
		ret = ask_for_cache(job->id,
				    job->timeout_ms < 0 ? job->timeout_ms : (int)MAX(left_ms, 1));
	route_job_end(job, ret);
}

/* Returns false if the cache is off, or the port is in no state to use it. */
static bool make_path_key(struct id *id, int64_t ttl)
{
	struct port port;

	if (ttl && !id->route.cached)
		id->route.cached = calloc(1, sizeof(*id->route.cached));
	if (!ttl || !id->route.cached || port_query(id->pub.verbs, id->pub.port_num, &port) ||
	    !port_is_active(&port))
		return false;
	id->route.cached->key = path_key_of(&id->pub, id->route.type_of_service, &port.attr);
	return true;
}

bool route_from_cache(struct id *id, int64_t ttl)
{
	return make_path_key(id, ttl) && use_cached_path(id, clock_now_ns() - ttl);
}

int route_ask_administrator(struct id *id, int timeout_ms, int64_t ttl)
{
	const int64_t now = clock_now_ns();
	struct route_job *job;

	if (!make_path_key(id, ttl))
		return route_ask_kernel(id, timeout_ms);
	if (use_cached_path(id, now - ttl))
		return 0;

	job = malloc(sizeof(*job));
	if (job) {
		const int64_t limit = timeout_ms < 0 ? NEVER : timeout_ms * NS_PER_MS / 2;

		*job = (struct route_job){ .follower.release = release_follower,
					   .id = id,
					   .timeout_ms = timeout_ms,
					   .ttl = ttl,
					   .began_at = now };
		if (shared_query_follow(id, &job->follower, MIN(limit, LONGEST_FOLLOWING)))
			return route_leave_to_job(id);
		free(job);
	}
	/* The query that the id would have followed may have ended just now. */
	if (!use_cached_path(id, now - ttl))
		return ask_for_cache(id, timeout_ms);
	shared_query_end(id, NULL);
	return 0;
}
