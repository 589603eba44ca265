// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/route_cache.h"

#include <stdlib.h>
#include <sys/param.h>

#include "cm/api/route_job.h"
#include "cm/device/port.h"
#include "common/clock.h"
#include "common/trace.h"

#define LONGEST_FOLLOWING (5 * NS_PER_S)

static bool use_cached_path(struct id *id, int64_t since)
{
	struct ibv_path_data path;

	if (!path_cache_find(&id->cached->key, since, &path) ||
	    route_set_paths(id, &path, sizeof(path)))
		return false;
	trace_info(id, "the route is from the path cache");
	return true;
}

static int ask_for_cache(struct id *id, int timeout_ms)
{
	int ret;

	id->cached->pending_at = clock_now_ns();
	ret = route_ask_kernel(id, timeout_ms);
	if (ret)
		shared_query_end(id, NULL);
	return ret;
}

/* A follower that gets no answer asks for itself, so that it hears the kernel's own error. */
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

/* False if the cache is off, or the port is in no state to use it. */
static bool make_path_key(struct id *id, int64_t ttl)
{
	struct port port;

	if (ttl && !id->cached)
		id->cached = calloc(1, sizeof(*id->cached));
	if (!ttl || !id->cached || port_query(id->pub.verbs, id->pub.port_num, &port) ||
	    !port_is_active(&port))
		return false;
	id->cached->key = path_key_of(&id->pub, id->type_of_service, &port.attr);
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
			return route_leave_to_thread(id);
		free(job);
	}
	/* The query that it would have followed may have ended just now. */
	if (!use_cached_path(id, now - ttl))
		return ask_for_cache(id, timeout_ms);
	shared_query_end(id, NULL);
	return 0;
}
