// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/route_cache.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cm/api/route_job.h"
#include "cm/device/port.h"
#include "common/clock.h"
#include "common/trace.h"

enum {
	LONGEST_FOLLOWING_MS = 5000
};

static bool use_cached_path(struct id *id, int64_t since_ms)
{
	struct ibv_path_data path;

	if (!path_cache_find(&id->cached->key, since_ms, &path) ||
	    route_set_paths(id, &path, sizeof(path)))
		return false;
	trace_info(id, "the route is from the path cache");
	return true;
}

static int ask_for_cache(struct id *id, int timeout_ms)
{
	int ret;

	id->cached->unanswered_ms = clock_now_ms();
	ret = route_ask_kernel(id, timeout_ms);
	if (ret)
		shared_query_end(id, NULL);
	return ret;
}

/* A follower that gets no answer asks for itself, so that it hears the kernel's own error. */
static void release_follower(struct follower *follower)
{
	struct route_job *job = container_of(follower, struct route_job, follower);
	const int64_t left_ms = job->timeout_ms - (clock_now_ms() - job->began_ms);
	int ret = 0;

	if (route_job_resume(job) && !use_cached_path(job->id, job->began_ms - job->cache_ms))
		ret = ask_for_cache(job->id,
				    job->timeout_ms < 0 ? job->timeout_ms : (int)MAX(left_ms, 1));
	route_job_end(job, ret);
}

/* False if the cache is off, or the port is in no state to use it. */
static bool make_path_key(struct id *id, int cache_ms)
{
	struct port port;

	if (cache_ms && !id->cached)
		id->cached = calloc(1, sizeof(*id->cached));
	if (!cache_ms || !id->cached || port_query(id->pub.verbs, id->pub.port_num, &port) ||
	    !port_is_active(&port))
		return false;
	id->cached->key = path_key_of(&id->pub, id->type_of_service, &port.attr);
	return true;
}

bool route_from_cache(struct id *id, int cache_ms)
{
	return make_path_key(id, cache_ms) && use_cached_path(id, clock_now_ms() - cache_ms);
}

int route_ask_administrator(struct id *id, int timeout_ms, int cache_ms)
{
	const int64_t now_ms = clock_now_ms();
	struct route_job *job;

	if (!make_path_key(id, cache_ms))
		return route_ask_kernel(id, timeout_ms);
	if (use_cached_path(id, now_ms - cache_ms))
		return 0;

	job = malloc(sizeof(*job));
	if (job) {
		const int patience_ms = timeout_ms < 0 ? INT_MAX : timeout_ms / 2;

		*job = (struct route_job){ .follower.release = release_follower,
					   .id = id,
					   .timeout_ms = timeout_ms,
					   .cache_ms = cache_ms,
					   .began_ms = now_ms };
		if (shared_query_follow(id, &job->follower, MIN(patience_ms, LONGEST_FOLLOWING_MS)))
			return route_leave_to_thread(id);
		free(job);
	}
	/* The query that it would have followed may have ended just now. */
	if (!use_cached_path(id, now_ms - cache_ms))
		return ask_for_cache(id, timeout_ms);
	shared_query_end(id, NULL);
	return 0;
}
