// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

#include <fcntl.h>
#include <stdlib.h>

#include "cm/id/parts.h"
#include "cm/wire/wire.h"
#include "common/cleanup.h"
#include "common/fd.h"

struct reader {
	struct event *event;
	struct ucma_abi_event_resp raw;
	bool is_cancelled;
};

NOINLINE static const void *keep_private_data(struct event *event, const uint8_t *data,
					      uint8_t size)
{
	/* Programs read the private data as a string or a struct, beyond its length. */
	memset(event->private_data + size, 0, sizeof(event->private_data) - size);
	return memcpy(event->private_data, data, size);
}

static inline void decode_conn_param(struct event *event, const struct ucma_abi_conn_param *from)
{
	struct rdma_conn_param *to = &event->pub.param.conn;

	if (from->private_data_len)
		to->private_data =
			keep_private_data(event, from->private_data, from->private_data_len);
	to->private_data_len = from->private_data_len;
	to->responder_resources = from->responder_resources;
	to->initiator_depth = from->initiator_depth;
	to->flow_control = from->flow_control;
	to->retry_count = from->retry_count;
	to->rnr_retry_count = from->rnr_retry_count;
	to->srq = from->srq;
	to->qp_num = from->qp_num;
}

NOINLINE static void decode_ud_param(struct event *event, const struct ucma_abi_ud_param *from)
{
	struct rdma_ud_param *to = &event->pub.param.ud;

	if (from->private_data_len)
		to->private_data =
			keep_private_data(event, from->private_data, from->private_data_len);
	to->private_data_len = from->private_data_len;
	to->ah_attr = ah_attr_from_kernel(&from->ah_attr);
	to->qp_num = from->qp_num;
	to->qkey = from->qkey;
}

/* The library's own events travel as RDMA_CM_EVENT_INTERNAL, with their type as the argument. */
static enum rdma_cm_event_type posted_type(uint64_t arg)
{
	switch (arg) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_ADDRINFO_RESOLVED:
	case RDMA_CM_EVENT_ADDRINFO_ERROR:
		return (enum rdma_cm_event_type)arg;
	default:
		return RDMA_CM_EVENT_INTERNAL;
	}
}

static ALWAYS_INLINE void decode(struct event *event, struct id *id, struct membership *membership,
				 const struct ucma_abi_event_resp *raw)
{
	uint64_t arg;

	event->pub = (struct rdma_cm_event){ .id = &id->pub,
					     .event = raw->event,
					     .status = (int)raw->status };
	event->membership = membership;

	memcpy(&arg, raw->param.arg32, sizeof(arg));
	if (raw->event == RDMA_CM_EVENT_INTERNAL)
		event->pub.event = posted_type(arg);
	else if (raw->event == RDMA_CM_EVENT_USER)
		event->pub.param.arg = arg;
	else if (id_is_datagram(id))
		decode_ud_param(event, &raw->param.ud);
	else
		decode_conn_param(event, &raw->param.conn);

	if (membership) {
		event->pub.param.ud.private_data = membership->context;
		event->pub.param.ud.private_data_len = 0;
	}
}

/* The library connects a datagram id only to check a link, and wants that to be refused. */
static bool is_wanted_refusal(const struct rdma_cm_event *event)
{
	return id_of(event->id)->is_private && event->event == RDMA_CM_EVENT_UNREACHABLE &&
	       event->status > 0;
}

COLD static void trace_event(const struct rdma_cm_event *event, bool visible)
{
	const char *remedy = visible && !is_wanted_refusal(event)
				     ? event_remedy(event->event, event->status)
				     : NULL;

	trace(remedy ? TRACE_ERROR : TRACE_INFO, event->id, "%s%s%s: %s (status %d)%s%s",
	      visible ? "" : "hidden ", rdma_event_str(event->event),
	      sockaddr_format_ends(&event->id->route.addr).text,
	      rdma_event_status_str(event->event, event->status), event->status, remedy ? "; " : "",
	      remedy ? remedy : "");
}

/* Needs the id's lock. Returns as handle_event() does. */
static ALWAYS_INLINE int admit(struct event *event, struct id *id, struct membership *membership,
			       const struct ucma_abi_event_resp *raw, bool is_synthetic)
{
	int ret;

	decode(event, id, membership, raw);
	id_add_event(id, event, is_synthetic);
	if (id->overdue || membership || !list_is_empty(&id->deadlines))
		ret = expiry_handle_event(id, event, raw);
	else
		ret = handle_event(id, event, raw);
	if (trace_enabled(TRACE_ERROR))
		trace_event(&event->pub, !ret);
	if (ret) {
		id_count_ack(id, event);
		return ret;
	}
	operation_note_event(id);
	return 0;
}

/* Needs the id's lock. A cancelled reader leaves the event for the next. */
static int admit_in_order(struct reader *reader, struct id *id, bool is_synthetic)
{
	struct ucma_abi_event_resp *raw = &reader->raw;
	const struct membership *membership = membership_named_by(raw);
	const bool is_wanted = !id_is_destroyed(id) && !(membership && membership->leaving);

	if (is_wanted && reader->is_cancelled && !returned_event_add(id, raw, is_synthetic))
		return EVENT_HIDDEN;
	if (is_wanted && !list_is_empty(&id->returned_events) &&
	    returned_event_exchange(id, raw, is_synthetic))
		is_synthetic = true;
	return admit(reader->event, id, membership_named_by(raw), raw, is_synthetic);
}

static int admit_synthetic(struct reader *reader, struct id *id, struct synthetic_event *synthetic)
{
	struct ucma_abi_event_resp *raw = &reader->raw;

	*raw = (struct ucma_abi_event_resp){ .event = synthetic->payload.type,
					     .status = (uint32_t)synthetic->payload.status };
	memcpy(raw->param.arg32, &synthetic->payload.arg, sizeof(raw->param.arg32));
	if (!synthetic_event_take(synthetic))
		return EVENT_HIDDEN;
	/* The only synthetic event that a destroyed id gets is the one that wakes its sleepers. */
	if (id_is_destroyed(id))
		return -ECANCELED;
	return admit_in_order(reader, id, true);
}

NOINLINE static int process_any(struct reader *reader)
{
	const struct ucma_abi_event_resp *raw = &reader->raw;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	void *cookie = (void *)(uintptr_t)raw->uid;
	struct synthetic_event *synthetic = synthetic_event_from_cookie(raw->uid);
	const struct membership *membership = membership_named_by(raw);
	struct id *id = synthetic ? synthetic->owner : cookie;
	int ret;

	if (!cookie) {
		trace_error(NULL, "dropped %s, which has no owner", rdma_event_str(raw->event));
		return EVENT_HIDDEN;
	}
	if (membership)
		id = membership->id;
	id_lock(id);
	ret = synthetic ? admit_synthetic(reader, id, synthetic)
			: admit_in_order(reader, id, false);
	id_unlock(id);
	return ret;
}

/* The usual event is an id's own, and has none before it that a cancelled reader has returned. */
static ALWAYS_INLINE int process(struct reader *reader)
{
	const struct ucma_abi_event_resp *raw = &reader->raw;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	struct id *id = (struct id *)(uintptr_t)raw->uid;
	int ret;

	if (unlikely(!id || synthetic_event_from_cookie(raw->uid) || membership_named_by(raw)))
		return process_any(reader);
	id_lock(id);
	if (likely(list_is_empty(&id->returned_events)))
		ret = admit(reader->event, id, NULL, raw, false);
	else
		ret = admit_in_order(reader, id, false);
	id_unlock(id);
	return ret;
}

void event_discard(struct event *event)
{
	if (event->pub.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		id_discard(id_of(event->pub.id));
	free(event);
}

/* An event that the kernel has just handed over is lost only if resources have run out. */
static void finish_on_cancel(void *argument)
{
	struct reader *reader = argument;

	reader->is_cancelled = true;
	if (!reader->raw.uid || process_any(reader)) {
		free(reader->event);
		return;
	}
	trace_error(reader->event->pub.id, "%s is lost with the cancelled thread that had read it",
		    rdma_event_str(reader->event->pub.event));
	event_count_ack(reader->event);
	event_discard(reader->event);
}

static inline int await_deadline(int fd, int64_t deadline)
{
	if (deadline == NEVER || (fcntl(fd, F_GETFL) & O_NONBLOCK))
		return 0;
	return fd_await_readable(fd, deadline);
}

static int read_visible(int fd, int64_t deadline, struct reader *reader)
{
	int ret;

	do {
		ret = await_deadline(fd, deadline);
		if (ret)
			return ret;
		ret = ucma_get_event(fd, &reader->raw);
		if (ret)
			return ret;

		/* Outside the id's lock, this reaches no cancellation point. */
		ret = process(reader);
		reader->raw.uid = 0;
	} while (ret == EVENT_HIDDEN);
	return ret;
}

OWNS_CLEANUP int event_read(int fd, int64_t deadline, struct event **result)
{
	struct cleanup cleanup;
	struct reader reader;
	int ret;

	reader.raw.uid = 0; /* ucma_get_event() clears the other fields */
	reader.is_cancelled = false;
	/* Allocated first, so that no event is lost for want of memory. */
	reader.event = malloc(sizeof(struct event));
	if (!reader.event)
		return -ENOMEM;
	cleanup_push(&cleanup, finish_on_cancel, &reader);
	ret = read_visible(fd, deadline, &reader);
	cleanup_dismiss(&cleanup);
	if (ret)
		free(reader.event);
	else
		*result = reader.event;
	return ret;
}

API int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	struct event *taken = NULL;
	const int ret = channel && event ? event_read(channel->fd, NEVER, &taken) : -EINVAL;

	if (ret)
		return api_result(NULL, ret);
	*event = &taken->pub;
	return api_result(taken->pub.id, 0);
}

API int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	const struct rdma_cm_id *id;

	if (!event)
		return api_result(NULL, -EINVAL);
	id = event->id;
	event_count_ack(event_of(event));
	free(event);
	return api_result(id, 0);
}
