// SPDX-License-Identifier: BSD-2-Clause
#include "route.h"

#include <limits.h>
#include <stdlib.h>

#include "acm_thread.h"
#include "call.h"
#include "local_path.h"
#include "path.h"
#include "post.h"
#include "settings.h"
#include "wait.h"

struct job {
	struct acm_job acm;
	struct id *id;
	int timeout_ms;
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
static int use_answer(struct id *id, const struct acm_answer *answer, int timeout_ms)
{
	const struct ibv_path_data *path =
		answer ? path_find_installable(answer->paths, answer->path_count) : NULL;

	id->route_state = ROUTE_WANTED;
	if (path && !path_joins(&path->path, &id->pub.route.addr.addr.ibaddr))
		trace_error(id, "ibacm's route is for other ports, so the kernel is asked");
	else if (path && !set_paths(id, path, sizeof(*path)))
		return 0;
	return ask_kernel(id, timeout_ms);
}

static void finish_job(struct acm_job *acm, const struct acm_answer *answer)
{
	struct job *job = container_of(acm, struct job, acm);
	struct id *id = job->id;
	int ret = 0;

	lock_acquire(&id->lock);
	if (id->state != ID_DESTROYED && id->route_state == ROUTE_WITH_ACM)
		ret = use_answer(id, answer, job->timeout_ms);
	/* The call has long returned, so only an event can report this. */
	if (ret)
		post_event_patiently(id, RDMA_CM_EVENT_ROUTE_ERROR, ret);
	lock_release(&id->lock);
	id_unpin(id);
	free(job);
}

static int ask_in_background(struct id *id, const struct acm_lookup *lookup, int timeout_ms)
{
	struct job *job = malloc(sizeof(*job));
	struct acm_answer answer;
	int ret;

	if (!job)
		return ask_kernel(id, timeout_ms);
	*job = (struct job){ { .lookup = *lookup, .finish = finish_job }, id, timeout_ms };

	ret = acm_thread_submit(&job->acm, &answer);
	if (ret == -EINPROGRESS) {
		/* In time, since the job cannot finish without the id's lock. */
		id_pin(id);
		id->route_state = ROUTE_WITH_ACM;
		return 0;
	}
	free(job);
	return use_answer(id, ret ? NULL : &answer, timeout_ms);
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
static int ask_and_wait(struct id *id, struct acm_lookup *lookup, int timeout_ms)
{
	struct exchange exchange = { .lookup = lookup };
	const int ret = id_sleep(id, await_answer, &exchange);

	if (id->state == ID_DESTROYED)
		return -ECANCELED;
	return use_answer(id, ret ? NULL : &exchange.answer, timeout_ms);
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

	if (ret)
		return ret;
	if (step_is_unfinished(id, step_of(STEP_ROUTE, NULL)))
		return post_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	if (id->route_state == ROUTE_WITH_ACM)
		return refuse(id, EINVAL, "the route is being resolved already");
	/* The kernel is also the judge of a wrong state or time-out. */
	if (id->route_state != ROUTE_WANTED || !timeout_ms || !id_is_infiniband(id))
		return ask_kernel(id, timeout_ms);

	if (!memcmp(addr->sgid.raw, addr->dgid.raw, sizeof(addr->sgid.raw)) &&
	    settings_local_paths())
		return use_local_path(id);

	question = question_for(id);
	if (acm_begin(&lookup, &question, patience_ms(id, timeout_ms)))
		return ask_kernel(id, timeout_ms);
	if (id->synchronous)
		return ask_and_wait(id, &lookup, timeout_ms);
	return ask_in_background(id, &lookup, timeout_ms);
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
