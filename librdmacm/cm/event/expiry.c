// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

#include "cm/id/parts.h"
#include "cm/qp/qp.h"

/* What the kernel reports, with -ETIMEDOUT, when it gives an operation up by itself. */
static const enum rdma_cm_event_type timeout_events[] = {
	[OPERATION_ADDR] = RDMA_CM_EVENT_ADDR_ERROR,
	[OPERATION_ROUTE] = RDMA_CM_EVENT_ROUTE_ERROR,
	[OPERATION_CONNECT] = RDMA_CM_EVENT_UNREACHABLE,
	[OPERATION_ACCEPT] = RDMA_CM_EVENT_UNREACHABLE,
	[OPERATION_DISCONNECT] = RDMA_CM_EVENT_DISCONNECTED,
	[OPERATION_JOIN] = RDMA_CM_EVENT_MULTICAST_ERROR,
	[OPERATION_LOOKUP] = RDMA_CM_EVENT_ADDRINFO_ERROR,
};

static bool is_resolution(enum operation_kind kind)
{
	return kind == OPERATION_ADDR || kind == OPERATION_ROUTE;
}

static bool ends_resolution(enum operation_kind kind, enum rdma_cm_event_type type)
{
	if (kind == OPERATION_ADDR)
		return type == RDMA_CM_EVENT_ADDR_RESOLVED || type == RDMA_CM_EVENT_ADDR_ERROR;
	return type == RDMA_CM_EVENT_ROUTE_RESOLVED || type == RDMA_CM_EVENT_ROUTE_ERROR;
}

/* Call after the event's handler, which has set the id's state. */
static bool is_over(const struct deadline *deadline, const struct event *event)
{
	const struct id *id = deadline->id;

	/* A name lookup needs no device, and its worker ends the deadline. */
	if (deadline->kind == OPERATION_LOOKUP && id->lookup.is_running &&
	    id->lookup.service_query != SERVICE_AWAITED)
		return false;
	if (id->device_removed)
		return true;
	switch (deadline->kind) {
	case OPERATION_LOOKUP:
		return !id->lookup.is_running;
	case OPERATION_CONNECT:
		/* A datagram service with the wrong qkey gives ADDR_ERROR. */
		return id->state != ID_CONNECTING || event->pub.event == RDMA_CM_EVENT_ADDR_ERROR;
	case OPERATION_ACCEPT:
		return id->state != ID_ACCEPTED;
	case OPERATION_DISCONNECT:
		return id->state >= ID_CLOSED;
	case OPERATION_JOIN:
		return deadline->membership == event->membership;
	default:
		return ends_resolution(deadline->kind, event->pub.event);
	}
}

static void end_finished_deadlines(struct id *id, const struct event *event)
{
	struct deadline *deadline, *next;

	list_for_each_safe(deadline, next, &id->deadlines, node)
		if (is_over(deadline, event))
			deadline_end(deadline);
}

/* Returns the deadline whose expiry the event stands for, or NULL. */
static struct deadline *find_expired(const struct id *id, const struct ucma_abi_event_resp *raw)
{
	struct deadline *deadline;
	uint64_t arg;

	memcpy(&arg, raw->param.arg32, sizeof(arg));
	list_for_each(deadline, &id->deadlines, node)
		if (raw->event == RDMA_CM_EVENT_INTERNAL && arg == (uintptr_t)deadline)
			return deadline;
	return NULL;
}

/*
 * The kernel cannot be told to stop. It would take a rejection of an unanswered request, but would
 * go on repeating the request, and rdma_destroy_id() would then wait for the last repetition.
 */
static void report_timeout(struct id *id, struct deadline *deadline, struct event *event)
{
	const enum operation_kind kind = deadline->kind;
	struct membership *membership = deadline->membership;

	deadline_end(deadline);
	event->pub.event = timeout_events[kind];
	event->pub.status = -ETIMEDOUT;
	trace_error(id, "the deadline of %d ms has passed", (int)(id_timeout(id) / NS_PER_MS));
	if (membership) {
		membership->is_overdue = true;
		event->pub.param.ud.private_data = membership->context;
		return;
	}
	if (kind == OPERATION_LOOKUP) {
		lookup_time_out(id);
		return;
	}
	id->overdue = kind;
	if (is_resolution(kind))
		return;
	if (kind == OPERATION_CONNECT)
		id_distrust_path(id);
	/* The kernel ignores a disconnect that precedes the peer's confirmation. */
	if (kind == OPERATION_DISCONNECT && !id->device->is_iwarp)
		ucma_disconnect(id_handle(id));
	id_set_state(id, ID_CLOSED);
	end_finished_deadlines(id, event);
}

/* The program has heard that the connection is over, so a peer that answers now is sent away. */
static bool absorb_late_answer(struct id *id, const struct event *event)
{
	switch (event->pub.event) {
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		ucma_reject(id_handle(id), UCMA_REJECT_CONSUMER, NULL, 0);
		return true;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (!id_is_datagram(id)) {
			qp_stop_for_disconnect(id);
			ucma_disconnect(id_handle(id));
		}
		return true;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		return id->overdue != OPERATION_DISCONNECT;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_UNREACHABLE:
		return true;
	default:
		return false;
	}
}

/* Keeps the result, so that the program can ask again whether the kernel has failed or not. */
static bool absorb_late_resolution(struct id *id, struct event *event,
				   const struct ucma_abi_event_resp *raw)
{
	if (!ends_resolution(id->overdue, event->pub.event))
		return false;
	id->overdue = OPERATION_NONE;
	handle_event(id, event, raw);
	if (!event->pub.status)
		operation_set_unfinished(id, true);
	return true;
}

static bool absorb_if_late(struct id *id, struct event *event,
			   const struct ucma_abi_event_resp *raw)
{
	if (event->membership)
		return event->membership->is_overdue;
	if (!id->overdue || id_is_destroyed(id))
		return false;
	return is_resolution(id->overdue) ? absorb_late_resolution(id, event, raw)
					  : absorb_late_answer(id, event);
}

int expiry_handle_event(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw)
{
	struct deadline *expired = find_expired(id, raw);
	int ret;

	if (expired) {
		report_timeout(id, expired, event);
		return 0;
	}
	if (absorb_if_late(id, event, raw))
		return EVENT_HIDDEN;
	ret = handle_event(id, event, raw);
	end_finished_deadlines(id, event);
	return ret;
}

bool expiry_is_resumable(const struct id *id, enum operation_kind kind)
{
	return is_resolution(kind) && id->overdue == kind;
}

void expiry_resume(struct id *id, enum operation_kind kind)
{
	if (expiry_is_resumable(id, kind))
		id->overdue = OPERATION_NONE;
}
