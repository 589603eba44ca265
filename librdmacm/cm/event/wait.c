// SPDX-License-Identifier: BSD-2-Clause

#include "cm/event/event.h"
#include "cm/id/parts.h"
#include "common/compat.h"

struct reading {
	struct id *id;
	int fd;
	int64_t deadline;
	struct event *event;
};

bool operation_is_latest(const struct id *id, const struct operation *op)
{
	return id->wait.kind == op->kind &&
	       sockaddr_port(&id->wait.addr.sa) == sockaddr_port(&op->addr.sa) &&
	       (sockaddr_same_host(&id->wait.addr, &op->addr) ||
		(!id->wait.addr.sa.sa_family && !op->addr.sa.sa_family));
}

bool operation_is_pending(const struct id *id, const struct operation *op)
{
	const bool is_pending =
		(id->wait.is_pending && id->synchronous) || expiry_is_resumable(id, op->kind);

	return is_pending && !id->sleepers && operation_is_latest(id, op);
}

void operation_abandon(struct id *id, const struct operation *op)
{
	if (operation_is_latest(id, op))
		id->wait.is_pending = false;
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
 * Threads that wait on one id take turns to read its channel. Otherwise a thread that lost the race
 * for an event would overrun its deadline, and only one thread would hear that the device is gone.
 * Signals and cancellation end the wait for a semaphore just as they end the read.
 */
static int await_turn(void *argument)
{
	const struct reading *reading = argument;
	const struct timespec limit = clock_timespec(reading->deadline);
	sem_t *turn = &reading->id->wait.turn;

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

	pthread_cleanup_push(pass_turn, &reading->id->wait.turn);
	ret = event_read(reading->fd, reading->deadline, &reading->event);
	pthread_cleanup_pop(1);

	/* The program may have put another id on this one's channel. */
	if (!ret && reading->event->owner != reading->id)
		event_count_ack(reading->event);
	return ret;
}

static int read_in_turn(struct id *id, struct reading *reading)
{
	const int ret = sem_trywait(&id->wait.turn) ? id_sleep(id, await_turn, reading) : 0;

	if (ret)
		return ret;
	if (!id_is_destroyed(id) && !id->device_removed)
		return id_sleep(id, read_event, reading);
	pass_turn(&id->wait.turn);
	return -ENODEV;
}

int wait_for_event(struct id *id, int64_t began_at, int64_t timeout, struct event **result)
{
	/* A stream of signals must not put the deadline off for ever. */
	const int64_t start = id->wait.was_interrupted ? id->wait.began_at : began_at;
	struct reading reading = {
		.id = id,
		.fd = id->pub.channel->fd,
		.deadline = timeout ? start + timeout : NEVER,
	};
	int ret;

	if (id->device_removed)
		return -ENODEV;
	/* The previous event is freed this late because the call's arguments may point into it. */
	id_drop_current_event(id);
	id->wait.was_interrupted = false;
	ret = read_in_turn(id, &reading);
	id->wait.was_interrupted = ret == -EINTR;
	id->wait.began_at = start;
	if (id_is_destroyed(id)) {
		if (!ret && reading.event->owner)
			id_count_ack(id, reading.event);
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

int operation_await(struct id *id, const struct operation *op)
{
	struct event *event;
	int ret;

	if (operation_is_resumable(id, op))
		expiry_resume(id, op->kind);
	else
		id->wait.was_interrupted = false;
	operation_record(id, op, 0);
	id->wait.is_pending = id->synchronous;
	if (!id->synchronous)
		return 0;

	ret = wait_for_event(id, op->began_at ? op->began_at : clock_now_ns(), id_timeout(id),
			     &event);
	if (ret)
		return ret;
	id_drop_current_event(id);
	id->pub.event = &event->pub;
	return wait_error(&event->pub);
}

int operation_start_clock(struct id *id, struct operation *op)
{
	op->began_at = clock_now_ns();
	return id->synchronous ? 0 : deadline_start(id, op->kind, &op->deadline);
}

/* The id's newest membership is the one that its latest join has made. */
static void name_membership(struct id *id, struct deadline *deadline)
{
	if (deadline && deadline->kind == OPERATION_JOIN)
		deadline->membership = list_entry(id->memberships.first, struct membership, node);
}

int operation_follow(struct id *id, const struct operation *op, int ret)
{
	if (ret) {
		deadline_end(op->deadline);
		return ret;
	}
	name_membership(id, op->deadline);
	return operation_await(id, op);
}

int operation_prepare_migration(struct id *id, struct deadline **deadline)
{
	const enum operation_kind kind = id->wait.kind;
	int ret;

	if (!id->synchronous || !id->wait.is_pending || kind < OPERATION_ADDR ||
	    (kind == OPERATION_LOOKUP && !id->lookup.is_running))
		return 0;
	ret = deadline_start(id, kind, deadline);
	name_membership(id, *deadline);
	return ret;
}
