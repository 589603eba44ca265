// SPDX-License-Identifier: BSD-2-Clause
#include "wait.h"

#include "event.h"
#include "settings.h"
#include "util/trace.h"

struct reading {
	const struct id *id;
	int fd;
	int64_t deadline;
	struct event *event;
};

static bool is_latest(const struct id *id, struct step step)
{
	return id->step.kind == step.kind &&
	       sockaddr_port(&id->step.addr.sa) == sockaddr_port(&step.addr.sa) &&
	       (sockaddr_same_host(&id->step.addr, &step.addr) ||
		(!id->step.addr.sa.sa_family && !step.addr.sa.sa_family));
}

bool step_is_resumable(const struct id *id, struct step step)
{
	return id->step_awaited && id->synchronous && !id->sleepers && is_latest(id, step);
}

bool step_is_unfinished(const struct id *id, struct step step)
{
	return id->step_unfinished && is_latest(id, step);
}

int wait_timeout_ms(const struct id *id)
{
	return id->timeout_ms < 0 ? settings_timeout_ms() : id->timeout_ms;
}

int wait_error(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		return -ENODEV;
	if (event->status && event->event == RDMA_CM_EVENT_REJECTED)
		return -ECONNREFUSED;
	return event->status > 0 ? -event->status : event->status;
}

static int read_event(void *argument)
{
	struct reading *reading = argument;
	const int ret = event_read(reading->fd, reading->deadline, &reading->event);

	/* The program may have put another id on this one's channel. */
	if (!ret && reading->event->owner != reading->id)
		event_settle(reading->event);
	return ret;
}

int wait_for_event(struct id *id, int64_t began_ms, int timeout_ms, struct event **result)
{
	struct reading reading = {
		.id = id,
		.fd = id->pub.channel->fd,
		/* The clock drops fractions, and the wait must not be short. */
		.deadline = timeout_ms ? began_ms + timeout_ms + 1 : NO_DEADLINE,
	};
	int ret;

	/* Only now, since the call's arguments may have pointed into the previous event. */
	id_drop_held_event(id);
	ret = id_sleep(id, read_event, &reading);
	if (id->state == ID_DESTROYED) {
		if (!ret && reading.event->owner)
			id_settle_event(id, reading.event);
		if (!ret)
			event_discard(reading.event);
		return -ECANCELED;
	}
	if (ret == -ETIMEDOUT)
		trace_error(id, "no event within the deadline of %d ms", timeout_ms);
	*result = reading.event;
	return ret;
}

int step_conclude(struct id *id, struct step step)
{
	struct event *event;
	int ret;

	id->step = step;
	id->step_unfinished = false;
	id->step_awaited = id->synchronous;
	if (!id->synchronous)
		return 0;

	ret = wait_for_event(id, step.began_ms, wait_timeout_ms(id), &event);
	if (ret)
		return ret;
	id_drop_held_event(id);
	id->pub.event = &event->pub;
	return wait_error(&event->pub);
}
