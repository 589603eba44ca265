// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include <poll.h>

static int post(struct id *id, struct event_payload payload)
{
	if (id->has_cookie && !ucma_check_service_commands(id_handle(id))) {
		const int ret =
			ucma_write_event(id_handle(id), payload.type, payload.status, payload.arg);

		/* The kernel takes no command for an id whose device has gone. */
		if (ret != -ENXIO)
			return ret;
	}
	return synthetic_event_post(id, payload);
}

int post_event(struct id *id, enum rdma_cm_event_type type, int status)
{
	return post(id, (struct event_payload){ RDMA_CM_EVENT_INTERNAL, status, type });
}

/* -EADDRNOTAVAIL means that no port is free for a synthetic event's hidden id. */
bool post_can_be_retried(int ret)
{
	return is_exhaustion(ret) || ret == -EADDRNOTAVAIL;
}

void post_event_with_retries(struct id *id, enum rdma_cm_event_type type, int status)
{
	int ret = post_event(id, type, status);

	if (post_can_be_retried(ret))
		trace_error(id, "%s has to wait: %s", rdma_event_str(type), trace_result(ret));
	while (post_can_be_retried(ret)) {
		lock_release(&id->lock);
		poll(NULL, 0, POST_RETRY_INTERVAL / NS_PER_MS);
		lock_acquire(&id->lock);
		ret = id_is_destroyed(id) ? 0 : post_event(id, type, status);
	}
	if (ret)
		trace_error(id, "%s cannot be queued: %s", rdma_event_str(type), trace_result(ret));
}

static int post_user_event(struct id *id, enum rdma_cm_event_type type, int status, uint64_t arg)
{
	if (type != RDMA_CM_EVENT_USER)
		return refuse(id, EINVAL, "only RDMA_CM_EVENT_USER can be written");
	if (!id->has_cookie)
		return refuse(id, EINVAL, "the id has no events until its request is accepted");
	return post(id, (struct event_payload){ type, status, arg });
}

API int rdma_write_cm_event(struct rdma_cm_id *pub, enum rdma_cm_event_type event, int status,
			    uint64_t arg)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, post_user_event(id, event, status, arg));
}
