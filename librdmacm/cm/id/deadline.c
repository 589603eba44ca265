// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include <stdlib.h>

#include "common/event_loop.h"
#include "common/settings.h"

/* How soon the timer runs again if the id is locked, and how long an ended deadline lingers. */
#define LOCK_RETRY_INTERVAL (5 * NS_PER_MS)

_Atomic int64_t asynchronous_timeout;

void deadlines_read_default(void)
{
	asynchronous_timeout = settings_timeout();
}

/* The event is synthetic on every kernel, because only such an event can be withdrawn. */
static void post_expiry(struct deadline *deadline)
{
	const struct event_payload expiry = { RDMA_CM_EVENT_INTERNAL, 0, (uintptr_t)deadline };
	const int ret = synthetic_event_post(deadline->id, expiry);

	deadline->has_expired = !ret;
	if (post_can_be_retried(ret))
		event_loop_set_timer(&deadline->timer, clock_ns_after(POST_RETRY_INTERVAL));
	else if (ret)
		trace_error(deadline->id, "a deadline's event cannot be queued: %s",
			    trace_result(ret));
}

static void on_timer(struct timer *timer)
{
	struct deadline *deadline = container_of(timer, struct deadline, timer);
	struct id *id = deadline->id;

	/* An iWARP command can hold the lock for as long as its peer is silent. */
	if (!lock_try(&id->lock)) {
		event_loop_set_timer(timer, clock_ns_after(LOCK_RETRY_INTERVAL));
		return;
	}
	if (!deadline->has_ended) {
		post_expiry(deadline);
		lock_release(&id->lock);
		return;
	}
	lock_release(&id->lock);
	event_loop_set_timer(timer, NEVER);
	free(deadline);
	id_put(id);
	event_loop_put();
}

int deadline_start(struct id *id, enum operation_kind kind, struct deadline **started)
{
	const int64_t timeout = id_timeout(id);
	struct deadline *deadline;
	int ret;

	if (!timeout)
		return 0;
	deadline = malloc(sizeof(*deadline));
	ret = deadline ? event_loop_join("rdmacm-deadline") : -ENOMEM;
	if (ret) {
		free(deadline);
		return ret;
	}
	*deadline = (struct deadline){ .timer.expired = on_timer, .id = id, .kind = kind };
	id_get(id);
	list_append(&id->deadlines, &deadline->node);
	event_loop_set_timer(&deadline->timer, clock_ns_after(timeout));
	*started = deadline;
	return 0;
}

struct deadline *deadline_find(const struct id *id, enum operation_kind kind)
{
	struct deadline *deadline;

	list_for_each(deadline, &id->deadlines, node)
		if (deadline->kind == kind)
			return deadline;
	return NULL;
}

/* The timer frees the deadline, since the holder of an id's lock cannot wait for a callback. */
void deadline_end(struct deadline *deadline)
{
	if (!deadline)
		return;
	deadline->has_ended = true;
	list_remove(&deadline->id->deadlines, &deadline->node);
	synthetic_event_withdraw(deadline->id, (uintptr_t)deadline);
	returned_events_drop(deadline->id, deadline);
	event_loop_set_timer(&deadline->timer, clock_ns_after(LOCK_RETRY_INTERVAL));
}

void deadlines_end(struct id *id, const struct membership *only)
{
	struct deadline *deadline, *next;

	list_for_each_safe(deadline, next, &id->deadlines, node)
		if (!only || deadline->membership == only)
			deadline_end(deadline);
}
