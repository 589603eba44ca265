// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/wait.h"

#include "cm/event/event.h"
#include "common/settings.h"
#include "common/trace.h"

struct reading {
	struct id *id;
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

void step_abandon(struct id *id, struct step step)
{
	if (is_latest(id, step))
		id->step_awaited = false;
}

bool step_is_unfinished(const struct id *id, struct step step)
{
	return id->step_unfinished && is_latest(id, step);
}

int64_t wait_timeout(const struct id *id)
{
	return id->timeout < 0 ? settings_timeout() : id->timeout;
}

int wait_error(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		return -ENODEV;
	if (event->status && event->event == RDMA_CM_EVENT_REJECTED)
		return -ECONNREFUSED;
	return event->status > 0 ? -event->status : event->status;
}

/*
 * Threads that wait on one id take turns to read its channel. Otherwise one that lost the race for
 * an event would overrun its deadline, and only one would hear that the device is gone. Signals and
 * cancellation end the wait for a semaphore just as they end the read.
 */
static int await_turn(void *argument)
{
	const struct reading *reading = argument;
	const struct timespec limit = clock_timespec(reading->deadline);
	sem_t *turn = &reading->id->turn;

	if (reading->deadline == NEVER)
		return sem_wait(turn) ? last_error() : 0;
	return sem_clockwait(turn, CLOCK_MONOTONIC, &limit) ? last_error() : 0;
}

static void pass_turn(void *turn)
{
	sem_post(turn);
}

static int read_event(void *argument)
{
	struct reading *reading = argument;
	int ret;

	pthread_cleanup_push(pass_turn, &reading->id->turn);
	ret = event_read(reading->fd, reading->deadline, &reading->event);
	pthread_cleanup_pop(1);

	/* The program may have put another id on this one's channel. */
	if (!ret && reading->event->owner != reading->id)
		event_settle(reading->event);
	return ret;
}

static int read_in_turn(struct id *id, struct reading *reading)
{
	const int ret = sem_trywait(&id->turn) ? id_sleep(id, await_turn, reading) : 0;

	if (ret)
		return ret;
	if (id->state != ID_DESTROYED && !id->device_removed)
		return id_sleep(id, read_event, reading);
	pass_turn(&id->turn);
	return -ENODEV;
}

int wait_for_event(struct id *id, int64_t began_at, int64_t timeout, struct event **result)
{
	/* A stream of signals must not put the deadline off for ever. */
	const int64_t start = id->interrupted ? id->wait_began_at : began_at;
	struct reading reading = {
		.id = id,
		.fd = id->pub.channel->fd,
		.deadline = timeout ? start + timeout : NEVER,
	};
	int ret;

	if (id->device_removed)
		return -ENODEV;
	/* Only now, since the call's arguments may have pointed into the previous event. */
	id_drop_held_event(id);
	id->interrupted = false;
	ret = read_in_turn(id, &reading);
	id->interrupted = ret == -EINTR;
	id->wait_began_at = start;
	if (id->state == ID_DESTROYED) {
		if (!ret && reading.event->owner)
			id_settle_event(id, reading.event);
		if (!ret)
			event_discard(reading.event);
		return -ECANCELED;
	}
	if (ret == -ETIMEDOUT)
		trace_error(id, "no event within the deadline of %d ms",
			    (int)(timeout / NS_PER_MS));
	*result = reading.event;
	return ret;
}

int step_conclude(struct id *id, struct step step)
{
	struct event *event;
	int ret;

	if (!step_is_resumable(id, step))
		id->interrupted = false;
	id->step = step;
	id->step_unfinished = false;
	id->step_awaited = id->synchronous;
	if (!id->synchronous)
		return 0;

	ret = wait_for_event(id, step.began_at, wait_timeout(id), &event);
	if (ret)
		return ret;
	id_drop_held_event(id);
	id->pub.event = &event->pub;
	return wait_error(&event->pub);
}
