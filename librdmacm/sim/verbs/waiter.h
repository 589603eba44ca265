/* SPDX-License-Identifier: BSD-2-Clause */
/* The one thread of the program that moves packets while it waits for an event. */
#ifndef SIM_VERBS_WAITER_H
#define SIM_VERBS_WAITER_H

#include <pthread.h>

#include "sim/verbs/event_queue.h"

struct waiter {
	struct event_queue *queue; /* NULL once it has been freed */
	pthread_t thread;
	bool is_there;
	bool is_asleep;
};

extern __attribute__((visibility("hidden"))) struct waiter waiter;

/* Whether this thread may call waiter_await_event(), which serves one thread at a time. */
bool waiter_is_available(void);

/*
 * Moves packets until the queue has an event, and sleeps without the verbs lock when there are
 * none. This saves waking two threads for one message. Signals and cancellation act as on read().
 */
int waiter_await_event(struct event_queue *queue);

/*
 * These two enclose a poll() on the queue's descriptor, to save the same wake-up. The first returns
 * a descriptor to poll too, or -1 if the engine thread keeps the work. The second returns the
 * queue's descriptor if that is now readable, or else -1.
 */
int waiter_begin_poll(struct event_queue *queue);
int waiter_end_poll(bool was_woken);

/* Call before freeing a queue that a thread may be waiting on. */
void waiter_forget_queue(const struct event_queue *queue);

void waiter_wake(void);

#endif
