/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The events behind a completion channel or a context. The descriptor is a socket that is readable
 * while there are any, so waiting on it treats O_NONBLOCK, signals and cancellation as read() does.
 */
#ifndef SIM_VERBS_EVENT_QUEUE_H
#define SIM_VERBS_EVENT_QUEUE_H

#include "sim/verbs/process.h"

/* An object's events that the program has taken and not yet acknowledged. */
struct unacked_events {
	unsigned int count;
};

struct event {
	struct list_node node;
	struct ibv_async_event what;
	struct unacked_events *unacked; /* NULL for a device's or a port's */
};

struct event_queue {
	struct list events;
	int fd;
	int write_fd; /* the other end; for a channel, `fd` again */
	uint32_t device_index;
	unsigned int generation;
	uint64_t tokens; /* at least as many as are in the socket */
	/* If set, a new event calls this instead of making the descriptor readable. */
	void (*wake_instead)(void);
};

static inline bool event_queue_has_events(const struct event_queue *queue)
{
	return !list_is_empty(&queue->events);
}

/* A pair of sockets. The fabric keeps a copy of the second, and sends it that device's events. */
int event_queue_watch(int fds[2], uint32_t device_index);

/* A channel's, or else a context's, to which the fabric adds the events of that device. */
int event_queue_open(struct event_queue *queue, const uint32_t *device_index);
void event_queue_close(struct event_queue *queue);

/* In a forked child, stops sharing the socket with the parent. */
int event_queue_adopt(struct event_queue *queue);

void event_queue_add(struct event_queue *queue, struct ibv_async_event what,
		     struct unacked_events *unacked);

/* False if there is none. */
bool event_queue_take(struct event_queue *queue, struct ibv_async_event *what);

/* Makes the descriptor agree with the queue. */
void event_queue_sync_fd(struct event_queue *queue);

/* Gives up the lock until the descriptor is readable. */
int event_queue_wait(struct event_queue *queue);

/* Drops an object's events, and gives up the lock until those that were taken are acknowledged. */
void event_queue_forget(struct event_queue *queue, struct unacked_events *unacked);

void event_acknowledge(struct unacked_events *unacked, unsigned int count);

/* Between these two, a channel's reader is not woken, only to find the lock taken. */
void event_queues_defer_token(void);
void event_queues_leave_and_wake(void);

/* In a forked child, which lacks the other threads. */
void event_queues_forget(void);

#endif
