/* SPDX-License-Identifier: BSD-2-Clause */
/* Who moves the packets: the program's own threads when they can, and otherwise one of ours. */
#ifndef SIM_VERBS_ENGINE_H
#define SIM_VERBS_ENGINE_H

#include "sim/verbs/event_queue.h"

/* Before making a QP. */
int engine_start(void);

/* Gives up the lock. If no QP is left, the thread and every descriptor are gone afterwards. */
void engine_leave(void);

/* Deals with all that has arrived, so that what the caller does next cannot overtake it. */
void engine_drain(void);

/* Call when a QP may have sent something. */
void engine_after_posting(void);

/* The program is polling a CQ. If it keeps on with one that is not armed, it needs no doorbell. */
void engine_poll(bool is_armed);

/* The program is about to sleep in poll() or the like, so that only our thread can serve it. */
void engine_expect_sleep(void);

/* Whether engine_wait() is free. One thread at a time can use it. */
bool engine_can_wait(void);

/*
 * Moves packets until the queue has an event, and gives up the lock while there are none. This
 * saves waking two threads for one message. Signals and cancellation act as on read().
 */
int engine_wait(struct event_queue *queue);

/* The queue is about to be freed. */
void engine_forget_queue(const struct event_queue *queue);

#endif
