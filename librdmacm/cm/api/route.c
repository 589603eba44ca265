// SPDX-License-Identifier: BSD-2-Clause
/*
 * Finds an id's route. On InfiniBand a port's path to itself is built locally, and any other path
 * is asked of ibacm, then of the path cache, and then of the kernel.
 */
#include "cm/api/operations.h"

#include <stdlib.h>
#include <sys/param.h>

#include "cm/event/event.h"
#include "cm/event/route.h"
#include "cm/id/parts.h"
#include "cm/wire/wire.h"
#include "common/settings.h"

NOINLINE static int use_local_path(struct id *id, int timeout_ms)
{
	const struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;
	struct ibv_path_data path;
	struct port port;
	int ret = port_query(id->pub.verbs, id->pub.port_num, &port);

	if (ret)
		return ret;
	ret = local_path_build(&port, &addr->sgid, addr->pkey, &path);
	/* Only the subnet administrator knows whether the fabric makes an exception. */
	if (ret == -EHOSTUNREACH)
		return route_ask_kernel(id, timeout_ms);
	if (ret)
		return ret;
	trace_info(id, "the port talks to itself, so the route is built locally");
	return route_set_paths(id, &path, sizeof(path));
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
	/* The kernel has chosen the partition, and prefers the source's pkey. */
	if (question.dst.sa.sa_family == AF_IB)
		question.dst.ib.sib_pkey = addr->addr.ibaddr.pkey;
	return question;
}

/* The answer is checked here: the kernel checks nothing, and ibacm's cache can be a day old. */
static int use_answer(struct id *id, const struct acm_answer *answer, int timeout_ms, int64_t ttl)
{
	const struct ibv_path_data *path =
		answer ? path_find_installable(answer->paths, answer->path_count) : NULL;

	route_set_wanted(id);
	if (path && !path_joins(&path->path, &id->pub.route.addr.addr.ibaddr))
		trace_error(id, "ibacm's route is for other ports, so the kernel is asked");
	else if (path && !route_set_paths(id, path, sizeof(*path)))
		return 0;
	return route_ask_administrator(id, timeout_ms, ttl);
}

static void finish_job(struct acm_job *acm, const struct acm_answer *answer)
{
	struct route_job *job = container_of(acm, struct route_job, acm);
	int ret = 0;

	if (route_job_resume(job))
		ret = use_answer(job->id, answer, job->timeout_ms, job->ttl);
	route_job_end(job, ret);
}

static int ask_in_background(struct id *id, const struct acm_lookup *lookup, int timeout_ms,
			     int64_t ttl)
{
	struct route_job *job = malloc(sizeof(*job));
	struct acm_answer answer;
	int ret;

	if (!job)
		return route_ask_kernel(id, timeout_ms);
	*job = (struct route_job){ .acm = { .lookup = *lookup, .finish = finish_job },
				   .id = id,
				   .timeout_ms = timeout_ms,
				   .ttl = ttl };

	ret = acm_job_submit(&job->acm, &answer);
	if (ret == -EINPROGRESS)
		return route_leave_to_job(id);
	free(job);
	return use_answer(id, ret ? NULL : &answer, timeout_ms, ttl);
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

/* If the thread is cancelled, the id stays in ROUTE_WANTED. */
static int ask_and_wait(struct id *id, struct acm_lookup *lookup, int timeout_ms, int64_t ttl)
{
	struct exchange exchange = { .lookup = lookup };
	const int ret = id_sleep(id, await_answer, &exchange);

	if (id_is_destroyed(id))
		return -ECANCELED;
	return use_answer(id, ret ? NULL : &exchange.answer, timeout_ms, ttl);
}

/* The kernel reads a negative time-out as a very long one. */
static int64_t acm_time_limit(const struct id *id, int timeout_ms)
{
	const int64_t call_timeout = id_timeout(id);
	const int64_t limit = timeout_ms < 0 ? NEVER : timeout_ms * NS_PER_MS;

	/* The kernel gets the other half of the time until the id's deadline. */
	return call_timeout ? MIN(call_timeout / 2, limit) : limit;
}

static int start(struct id *id, const struct operation *op, int timeout_ms)
{
	const struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;
	struct acm_question question;
	struct acm_lookup lookup;
	const int ret = id_need_device(id);
	int64_t ttl;

	if (ret)
		return ret;
	if (operation_is_unfinished(id, op))
		return post_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	if (id->route.state == ROUTE_WITH_JOB)
		return refuse(id, EINVAL, "the route is being resolved already");
	/* A wrong state or time-out goes to the kernel too, which reports the error. */
	if (id->route.state != ROUTE_WANTED || !timeout_ms || !id_is_infiniband(id))
		return route_ask_kernel(id, timeout_ms);

	if (!memcmp(addr->sgid.raw, addr->dgid.raw, sizeof(addr->sgid.raw)) &&
	    settings_local_paths())
		return use_local_path(id, timeout_ms);

	/* Looking for a daemon that is not there costs more than the rest of this call. */
	ttl = settings_path_cache_ttl();
	if (acm_was_absent() && route_from_cache(id, ttl))
		return 0;

	question = question_for(id);
	if (acm_begin(&lookup, &question, acm_time_limit(id, timeout_ms)))
		return route_ask_administrator(id, timeout_ms, ttl);
	if (id->synchronous)
		return ask_and_wait(id, &lookup, timeout_ms, ttl);
	return ask_in_background(id, &lookup, timeout_ms, ttl);
}

int route_resolve(struct id *id, int timeout_ms)
{
	struct operation op = operation_of(OPERATION_ROUTE, NULL);
	int ret = operation_prepare(id, &op);

	if (!ret && !operation_is_resumable(id, &op))
		ret = start(id, &op, timeout_ms);
	return operation_finish(id, &op, ret);
}

int route_install(struct id *id, const void *paths, size_t size)
{
	const struct operation op = operation_of(OPERATION_ROUTE, NULL);
	int ret;

	if (!paths || (uint32_t)size != size)
		return refuse(id, EINVAL, "the route is NULL or its size absurd");
	ret = operation_is_resumable(id, &op) ? 0 : route_set_paths(id, paths, size);
	return ret ? ret : operation_await(id, &op);
}

API int rdma_resolve_route(struct rdma_cm_id *pub, int timeout_ms)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, route_resolve(id, timeout_ms));
}
