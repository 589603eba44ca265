/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The progress engine. The program's own threads move packets while they poll or wait, and
 * otherwise the engine thread does.
 */
#ifndef SIM_VERBS_ENGINE_H
#define SIM_VERBS_ENGINE_H

#include "sim/verbs/event_queue.h"

/* Starts the engine thread if it is not running. Call before creating a QP. */
int engine_start(void);

/* Releases the verbs lock. If no QP is left, also stops the thread and closes its descriptors. */
void engine_leave(void);

/* Processes every packet that has arrived, so that the caller's next step cannot overtake one. */
void engine_drain(void);

/* Call when a QP may have sent something. */
void engine_after_posting(void);

/* Call when the program polls a CQ. While it polls an unarmed one, peers send no wake-ups. */
void engine_poll(bool is_armed);

/* Call when the program may sleep in poll() or the like, so that the engine thread takes over. */
void engine_expect_sleep(void);

/* Whether this thread may call engine_wait(), which serves one thread at a time. */
bool engine_can_wait(void);

/*
 * Moves packets until the queue has an event, and sleeps without the verbs lock when there are
 * none. This saves waking two threads for one message. Signals and cancellation act as on read().
 */
int engine_wait(struct event_queue *queue);

/*
 * These two enclose a poll() on the queue's descriptor, to save the same wake-up. The first returns
 * a descriptor to poll too, or -1 if the engine thread keeps the work. The second returns the
 * queue's descriptor if that is now readable, or else -1.
 */
int engine_begin_poll(struct event_queue *queue);
int engine_end_poll(bool was_woken);

/* Call before freeing a queue that a thread may be waiting on. */
void engine_forget_queue(const struct event_queue *queue);

#endif
