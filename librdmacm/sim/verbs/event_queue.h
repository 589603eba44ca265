/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The events of a completion channel or a context. The descriptor is a socket that is readable
 * while any are queued, so a wait treats O_NONBLOCK, signals and cancellation as read() does.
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
	struct unacked_events *unacked; /* NULL for a device or port event */
};

struct event_queue {
	struct list events;
	int fd;
	int write_fd; /* the socket's other end; equals `fd` for a completion channel */
	uint32_t device_index;
	unsigned int generation;
	uint64_t tokens; /* an upper bound on the token bytes in the socket */
	/* If set, a new event calls this instead of making the descriptor readable. */
	void (*wake_instead)(void);
};

static inline bool event_queue_has_events(const struct event_queue *queue)
{
	return !list_is_empty(&queue->events);
}

/* Opens a socket pair, and has the daemon write the device's events to the second socket. */
int event_queue_watch(int fds[2], uint32_t device_index);

/* Opens a context's queue, or a completion channel's if `device_index` is NULL. */
int event_queue_open(struct event_queue *queue, const uint32_t *device_index);
void event_queue_close(struct event_queue *queue);

/* In a forked child, stops sharing the socket with the parent. */
int event_queue_adopt(struct event_queue *queue);

void event_queue_add(struct event_queue *queue, struct ibv_async_event what,
		     struct unacked_events *unacked);

/* Removes the oldest event. False if there is none. */
bool event_queue_take(struct event_queue *queue, struct ibv_async_event *what);

/* Makes the descriptor readable if and only if events are queued. */
void event_queue_sync_fd(struct event_queue *queue);

/* Releases the verbs lock until the descriptor is readable. */
int event_queue_wait(struct event_queue *queue);

/* Drops an object's queued events, and waits unlocked until those taken are acknowledged. */
void event_queue_forget(struct event_queue *queue, struct unacked_events *unacked);

void event_acknowledge(struct unacked_events *unacked, unsigned int count);

/* These two defer a wake-up until the verbs lock is free, so the reader does not block on it. */
void event_queues_defer_token(void);
void event_queues_leave_and_wake(void);

/* Resets this module in a forked child, which lacks the other threads. */
void event_queues_forget(void);

#endif
