// SPDX-License-Identifier: BSD-2-Clause
#include "route.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "acm_thread.h"
#include "call.h"
#include "local_path.h"
#include "path.h"
#include "post.h"
#include "settings.h"
#include "shared_query.h"
#include "wait.h"

enum {
	LONGEST_FOLLOWING_MS = 5000
};

/* What one of the library's threads does for an id, which is pinned. */
struct job {
	union {
		struct acm_job acm;
		struct follower follower;
	};
	struct id *id;
	int timeout_ms;
	int cache_ms; /* read beforehand, since the program may be changing its environment */
	int64_t began_ms;
};

static int set_paths(struct id *id, const void *paths, size_t size)
{
	const int ret = ucma_set_option(id_handle(id), RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, paths,
					(uint32_t)size);

	if (!ret)
		id->route_state = ROUTE_WITH_KERNEL;
	return ret;
}

static int ask_kernel(struct id *id, int timeout_ms)
{
	const int ret = ucma_resolve_route(id_handle(id), timeout_ms);

	if (!ret)
		id->route_state = ROUTE_WITH_KERNEL;
	return ret;
}

/* Locks the id. False if the job is no longer wanted. */
static bool job_resume(const struct job *job)
{
	lock_acquire(&job->id->lock);
	if (job->id->state == ID_DESTROYED || job->id->route_state != ROUTE_WITH_THREAD)
		return false;
	job->id->route_state = ROUTE_WANTED;
	return true;
}

static void job_end(struct job *job, int ret)
{
	/* The call has long returned, so only an event can report this. */
	if (ret)
		post_event_patiently(job->id, RDMA_CM_EVENT_ROUTE_ERROR, ret);
	lock_release(&job->id->lock);
	id_unpin(job->id);
	free(job);
}

/* In time after the thread has got the job, since that cannot finish without the id's lock. */
static int leave_to_thread(struct id *id)
{
	id_pin(id);
	id->route_state = ROUTE_WITH_THREAD;
	return 0;
}

static bool use_cached_path(struct id *id, int64_t since_ms)
{
	struct ibv_path_data path;

	if (!path_cache_find(&id->cached->key, since_ms, &path) ||
	    set_paths(id, &path, sizeof(path)))
		return false;
	trace_info(id, "the route is from the path cache");
	return true;
}

static int ask_for_cache(struct id *id, int timeout_ms)
{
	int ret;

	id->cached->unanswered_ms = clock_now_ms();
	ret = ask_kernel(id, timeout_ms);
	if (ret)
		shared_query_end(id, NULL);
	return ret;
}

/* A follower that gets no answer asks for itself, so that it hears the kernel's own error. */
static void release_follower(struct follower *follower)
{
	struct job *job = container_of(follower, struct job, follower);
	const int64_t left_ms = job->timeout_ms - (clock_now_ms() - job->began_ms);
	int ret = 0;

	if (job_resume(job) && !use_cached_path(job->id, job->began_ms - job->cache_ms))
		ret = ask_for_cache(job->id,
				    job->timeout_ms < 0 ? job->timeout_ms : (int)MAX(left_ms, 1));
	job_end(job, ret);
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

static int ask_administrator(struct id *id, int timeout_ms, int cache_ms)
{
	const int64_t now_ms = clock_now_ms();
	struct job *job;

	if (!make_path_key(id, cache_ms))
		return ask_kernel(id, timeout_ms);
	if (use_cached_path(id, now_ms - cache_ms))
		return 0;

	job = malloc(sizeof(*job));
	if (job) {
		const int patience_ms = timeout_ms < 0 ? INT_MAX : timeout_ms / 2;

		*job = (struct job){ .follower.release = release_follower,
				     .id = id,
				     .timeout_ms = timeout_ms,
				     .cache_ms = cache_ms,
				     .began_ms = now_ms };
		if (shared_query_follow(id, &job->follower, MIN(patience_ms, LONGEST_FOLLOWING_MS)))
			return leave_to_thread(id);
		free(job);
	}
	/* The query that it would have followed may have ended just now. */
	if (!use_cached_path(id, now_ms - cache_ms))
		return ask_for_cache(id, timeout_ms);
	shared_query_end(id, NULL);
	return 0;
}

static int use_local_path(struct id *id)
{
	const struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;
	struct ibv_path_data path;
	struct port port;
	int ret = port_query(id->pub.verbs, id->pub.port_num, &port);

	if (!ret)
		ret = local_path_build(&port, &addr->sgid, addr->pkey, &path);
	if (ret)
		return ret;
	trace_info(id, "the port talks to itself, so the route is built locally");
	return set_paths(id, &path, sizeof(path));
}

static struct acm_question question_for(const struct id *id)
{
	const struct rdma_addr *addr = &id->pub.route.addr;
	struct acm_question question = {
		.src = sockaddr_load(&addr->src_addr),
		.dst = sockaddr_load(&addr->dst_addr),
	};

	/* Loopback addresses mean nothing to the daemon. */
	if (!sockaddr_is_specific(&question.dst)) {
		question.src = sockaddr_from_host(AF_IB, &addr->addr.ibaddr.sgid);
		question.dst = sockaddr_from_host(AF_IB, &addr->addr.ibaddr.dgid);
	}
	/* The kernel has chosen the partition, and prefers the source's to the destination's. */
	if (question.dst.sa.sa_family == AF_IB)
		question.dst.ib.sib_pkey = addr->addr.ibaddr.pkey;
	return question;
}

/* The kernel checks nothing, and the daemon's cache can be a day old. */
static int use_answer(struct id *id, const struct acm_answer *answer, int timeout_ms, int cache_ms)
{
	const struct ibv_path_data *path =
		answer ? path_find_installable(answer->paths, answer->path_count) : NULL;

	id->route_state = ROUTE_WANTED;
	if (path && !path_joins(&path->path, &id->pub.route.addr.addr.ibaddr))
		trace_error(id, "ibacm's route is for other ports, so the kernel is asked");
	else if (path && !set_paths(id, path, sizeof(*path)))
		return 0;
	return ask_administrator(id, timeout_ms, cache_ms);
}

static void finish_job(struct acm_job *acm, const struct acm_answer *answer)
{
	struct job *job = container_of(acm, struct job, acm);

	job_end(job,
		job_resume(job) ? use_answer(job->id, answer, job->timeout_ms, job->cache_ms) : 0);
}

static int ask_in_background(struct id *id, const struct acm_lookup *lookup, int timeout_ms,
			     int cache_ms)
{
	struct job *job = malloc(sizeof(*job));
	struct acm_answer answer;
	int ret;

	if (!job)
		return ask_kernel(id, timeout_ms);
	*job = (struct job){ .acm = { .lookup = *lookup, .finish = finish_job },
			     .id = id,
			     .timeout_ms = timeout_ms,
			     .cache_ms = cache_ms };

	ret = acm_thread_submit(&job->acm, &answer);
	if (ret == -EINPROGRESS)
		return leave_to_thread(id);
	free(job);
	return use_answer(id, ret ? NULL : &answer, timeout_ms, cache_ms);
}

struct exchange {
	struct acm_lookup *lookup;
	struct acm_answer answer;
};

static int await_answer(void *argument)
{
	struct exchange *exchange = argument;

	return acm_await(exchange->lookup, &exchange->answer);
}

/* If the thread is cancelled, the route is still merely wanted. */
static int ask_and_wait(struct id *id, struct acm_lookup *lookup, int timeout_ms, int cache_ms)
{
	struct exchange exchange = { .lookup = lookup };
	const int ret = id_sleep(id, await_answer, &exchange);

	if (id->state == ID_DESTROYED)
		return -ECANCELED;
	return use_answer(id, ret ? NULL : &exchange.answer, timeout_ms, cache_ms);
}

/* The kernel reads a negative time-out as a very long one. */
static int patience_ms(const struct id *id, int timeout_ms)
{
	const int deadline_ms = id->synchronous ? wait_timeout_ms(id) : 0;
	const int limit_ms = timeout_ms < 0 ? INT_MAX : timeout_ms;

	/* The kernel gets the other half of a deadline. */
	return deadline_ms && deadline_ms / 2 < limit_ms ? deadline_ms / 2 : limit_ms;
}

static int start(struct id *id, int timeout_ms)
{
	const struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;
	struct acm_question question;
	struct acm_lookup lookup;
	const int ret = id_need_device(id);
	int cache_ms;

	if (ret)
		return ret;
	if (step_is_unfinished(id, step_of(STEP_ROUTE, NULL)))
		return post_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	if (id->route_state == ROUTE_WITH_THREAD)
		return refuse(id, EINVAL, "the route is being resolved already");
	/* The kernel is also the judge of a wrong state or time-out. */
	if (id->route_state != ROUTE_WANTED || !timeout_ms || !id_is_infiniband(id))
		return ask_kernel(id, timeout_ms);

	if (!memcmp(addr->sgid.raw, addr->dgid.raw, sizeof(addr->sgid.raw)) &&
	    settings_local_paths())
		return use_local_path(id);

	/* Looking for a daemon that is not there costs more than the rest of this call. */
	cache_ms = settings_path_cache_ms();
	if (acm_was_absent() && make_path_key(id, cache_ms) &&
	    use_cached_path(id, clock_now_ms() - cache_ms))
		return 0;

	question = question_for(id);
	if (acm_begin(&lookup, &question, patience_ms(id, timeout_ms)))
		return ask_administrator(id, timeout_ms, cache_ms);
	if (id->synchronous)
		return ask_and_wait(id, &lookup, timeout_ms, cache_ms);
	return ask_in_background(id, &lookup, timeout_ms, cache_ms);
}

int route_resolve(struct id *id, int timeout_ms)
{
	return run_step(id, step_of(STEP_ROUTE, NULL), start(id, timeout_ms));
}

int route_install(struct id *id, const void *paths, size_t size)
{
	if (!paths || (uint32_t)size != size)
		return refuse(id, EINVAL, "the route is NULL or its size absurd");
	return run_step(id, step_of(STEP_ROUTE, NULL), set_paths(id, paths, size));
}

API int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	return id_result(id_of(id), route_resolve(id_of(id), timeout_ms));
}
