// SPDX-License-Identifier: BSD-2-Clause
/* The calls that look names and services up. */
#include <netdb.h>

#include "cm/api/operations.h"
#include "cm/event/event.h"
#include "cm/id/parts.h"
#include "cm/wire/wire.h"
#include "common/worker.h"

/* An asynchronous id's name lookup, with copies of the caller's arguments. */
struct query {
	struct task task;
	struct id *id;
	uint32_t timeouts; /* the id's count when the lookup began */
	char *node;
	char *service;
	struct rdma_addrinfo *hints;
};

struct question {
	const char *node;
	const char *service;
	const struct rdma_addrinfo *hints;
	struct rdma_addrinfo *answer;
};

static int ask(void *argument)
{
	struct question *question = argument;
	int code;

	return addrinfo_resolve(question->node, question->service, question->hints,
				&question->answer, &code);
}

/* Needs the id's lock. Takes the answer over, and passes `ret` on. */
static int store_answer(struct id *id, const struct question *question, int ret)
{
	if (id_is_destroyed(id)) {
		addrinfo_free(question->answer);
		return -ECANCELED;
	}
	lookup_set_running(id, false);
	lookup_swap_result(id, question->answer);
	return ret;
}

static void free_query(struct query *query)
{
	free(query->node);
	free(query->service);
	addrinfo_free(query->hints);
	free(query);
}

/* Needs the id's lock. False if the lookup has had its outcome, or the deadline's is queued. */
static bool is_wanted(const struct query *query)
{
	const struct id *id = query->id;
	const struct deadline *deadline = deadline_find(id, OPERATION_LOOKUP);

	return !id_is_destroyed(id) && query->timeouts == id->lookup.timeouts &&
	       !(deadline && deadline->has_expired);
}

static void run_query(struct task *task)
{
	struct query *query = container_of(task, struct query, task);
	struct question question = { query->node, query->service, query->hints, NULL };
	struct id *id = query->id;
	int ret = 0;

	lock_acquire(&id->lock);
	if (is_wanted(query)) {
		lock_release(&id->lock);
		ret = ask(&question);
		lock_acquire(&id->lock);
	}
	if (is_wanted(query)) {
		deadline_end(deadline_find(id, OPERATION_LOOKUP));
		store_answer(id, &question, ret);
		post_event_with_retries(
			id, ret ? RDMA_CM_EVENT_ADDRINFO_ERROR : RDMA_CM_EVENT_ADDRINFO_RESOLVED,
			ret);
	} else {
		addrinfo_free(question.answer);
	}
	lock_release(&id->lock);
	free_query(query);
	id_put(id);
}

static int ask_in_background(struct id *id, const struct question *question)
{
	struct query *query = malloc(sizeof(*query));
	int ret = 0;

	if (!query)
		return -ENOMEM;
	*query = (struct query){
		.task.run = run_query,
		.id = id,
		.timeouts = id->lookup.timeouts,
		.node = question->node ? strdup(question->node) : NULL,
		.service = question->service ? strdup(question->service) : NULL,
	};
	if ((question->node && !query->node) || (question->service && !query->service))
		ret = -ENOMEM;
	if (!ret && question->hints)
		ret = addrinfo_copy_hints(question->hints, &query->hints);
	if (!ret)
		ret = worker_submit(TASK_LOOKUP, &query->task);
	if (ret) {
		free_query(query);
		return ret;
	}
	/* The worker needs the id's lock to begin, so the query's reference can be taken now. */
	id_get(id);
	lookup_set_running(id, true);
	return 0;
}

/* The lookup is not marked as running, so a cancelled thread leaves the id free for another. */
static int ask_and_wait(struct id *id, struct question *question)
{
	int ret = id_sleep(id, ask, question);

	if (id->lookup.result || id->lookup.is_running) {
		addrinfo_free(question->answer);
		return refuse(id, EBUSY, "another thread has made a lookup meanwhile");
	}
	ret = store_answer(id, question, ret);
	if (!ret)
		ret = post_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED, 0);
	if (ret)
		addrinfo_free(lookup_swap_result(id, NULL));
	return ret;
}

static bool wants_service(const struct rdma_addrinfo *hints)
{
	return hints && (hints->ai_flags & RAI_SA);
}

static int check_service_hints(const char *node, const char *service,
			       const struct rdma_addrinfo *hints)
{
	if (node || (hints->ai_flags & RAI_DNS))
		return refuse(NULL, EOPNOTSUPP, "RAI_SA goes with neither a node nor RAI_DNS");
	return service ? 0 : refuse(NULL, EINVAL, "RAI_SA needs a service");
}

static int start(struct id *id, struct question *question)
{
	int ret;

	if (!question->node && !question->service && !question->hints)
		return refuse(id, EINVAL, "there is nothing to look up");
	if (!wants_service(question->hints))
		return id->synchronous ? ask_and_wait(id, question)
				       : ask_in_background(id, question);

	ret = check_service_hints(question->node, question->service, question->hints);
	if (ret)
		return ret;
	if (service_query_is(id, question->service, SERVICE_ANSWERED))
		return service_repeat_answer(id);
	return service_start(id, question->service);
}

/* A synchronous id that has stopped waiting for one service must not get its records for another.
 */
static bool resumes_wait(const struct id *id, const struct operation *op,
			 const struct question *question)
{
	if (!operation_is_resumable(id, op))
		return false;
	return !id->lookup.is_running || (wants_service(question->hints) && question->service &&
					  service_query_is(id, question->service, SERVICE_AWAITED));
}

static int look_up(struct id *id, struct question *question)
{
	struct operation op = operation_of(OPERATION_LOOKUP, NULL);
	int ret;

	if (resumes_wait(id, &op, question))
		return operation_await(id, &op);
	if (id->lookup.is_running || id->lookup.result)
		return -EBUSY;
	ret = operation_prepare(id, &op);
	if (!ret)
		ret = start(id, question);
	if (!id->lookup.is_running)
		deadline_end(op.deadline);
	/* An asynchronous lookup leaves the record of the id's latest operation alone. */
	return ret || !id->synchronous ? ret : operation_await(id, &op);
}

static int hand_out(struct id *id, struct rdma_addrinfo **result)
{
	if (!id->lookup.result)
		return -ENOENT;
	*result = lookup_swap_result(id, NULL);
	return 0;
}

API int rdma_resolve_addrinfo(struct rdma_cm_id *pub, const char *node, const char *service,
			      const struct rdma_addrinfo *hints)
{
	struct question question = { node, service, hints, NULL };
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, look_up(id, &question));
}

API int rdma_query_addrinfo(struct rdma_cm_id *pub, struct rdma_addrinfo **info)
{
	struct id *id = id_of(pub);

	if (!info)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, hand_out(id, info));
}

static int add_sources(struct rdma_addrinfo *list, union sockaddr_any src)
{
	int ret = 0;

	for (struct rdma_addrinfo *info = list; info && !ret; info = info->ai_next) {
		src.ib.sib_pkey = sockaddr_load(info->ai_dst_addr).ib.sib_pkey;
		ret = addrinfo_fill_addr(&info->ai_src_addr, &info->ai_src_len, &src.sa,
					 sizeof(src.ib));
	}
	return ret;
}

static int ask_from(struct id *id, const union sockaddr_any *src, struct question *question)
{
	int ret = resolve_bind(id, &src->sa);

	if (ret)
		return ret;
	/* The program never sees the id, and so could not resume an interrupted wait. */
	do {
		ret = look_up(id, question);
	} while (ret == -EINTR);
	if (ret)
		return ret;
	ret = add_sources(id->lookup.result, *src);
	return ret ? ret : hand_out(id, &question->answer);
}

static int ask_port(const struct port *port, struct question *question)
{
	union sockaddr_any src;
	struct id *id;
	int ret = port_ib_address(port, &src);

	if (ret)
		return ret;
	sockaddr_ib_set_service(&src.ib, RDMA_PS_IB, 0);
	ret = id_create(NULL, NULL, RDMA_PS_IB, IBV_QPT_RC, &id);
	if (ret)
		return ret;

	id_lock(id);
	ret = ask_from(id, &src, question);
	id_destroy(id);
	id_unlock(id);
	return ret;
}

/* The service is unknown only if each port's subnet administrator has said so. */
static int ask_ports(const struct port_list *list, struct question *question)
{
	int failure = -ENOENT;

	for (size_t i = 0; i < list->count; i++) {
		const struct port *port = &list->ports[i];
		const bool usable = port->transport == PORT_INFINIBAND && port_is_active(port);
		const int ret = usable ? ask_port(port, question) : -ENOENT;

		if (!ret || ret == -EOPNOTSUPP || is_exhaustion(ret))
			return ret;
		if (ret == -ETIMEDOUT)
			failure = ret;
	}
	return failure;
}

static int check_kernel(void)
{
	struct id *id;
	int ret = id_create(NULL, NULL, RDMA_PS_IB, IBV_QPT_RC, &id);

	if (ret)
		return ret;
	ret = service_check_kernel(id);
	id_discard(id);
	return ret;
}

static int search_ports(struct question *question)
{
	struct port_list list;
	int ret = check_service_hints(question->node, question->service, question->hints);

	if (ret)
		return ret;
	ret = check_kernel();
	if (ret)
		return ret;
	ret = port_list_get(&list);
	if (ret)
		return ret;
	ret = ask_ports(&list, question);
	port_list_put(&list);
	return ret;
}

/* The kernel gives each port 2 seconds, so cancellation can wait until the search has ended. */
static int find_service(struct question *question)
{
	const int state = cancel_disable();
	const int ret = search_ports(question);

	cancel_restore(state);
	return ret;
}

API int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
			 struct rdma_addrinfo **res)
{
	struct question question = { node, service, hints, NULL };
	int code = 0;
	int ret = res && (node || service || hints) ? devices_init() : -EINVAL;

	if (!ret && wants_service(hints))
		ret = find_service(&question);
	else if (!ret)
		ret = addrinfo_resolve(node, service, hints, &question.answer, &code);
	if (!ret)
		*res = question.answer;
	if (!code)
		return api_result(NULL, ret);
	trace_error(NULL, "%s: %s", __func__, gai_strerror(code));
	/* Many programs call perror() after any failure. */
	errno = -ret;
	return code;
}

API void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	addrinfo_free(res);
	api_result(NULL, 0);
}
