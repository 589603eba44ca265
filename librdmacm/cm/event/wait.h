/* SPDX-License-Identifier: BSD-2-Clause */
/* The waits of synchronous ids, and how a call takes up one that was cut short. */
#ifndef CM_EVENT_WAIT_H
#define CM_EVENT_WAIT_H

#include "cm/id/id.h"
#include "common/clock.h"

/* `addr` tells two steps of one kind apart, and may be NULL. */
static inline struct step step_of(enum step_kind kind, const struct sockaddr *addr)
{
	return (struct step){ .kind = kind,
			      .addr = sockaddr_load(addr),
			      .began_at = clock_now_ns() };
}

/* These need the id's lock. */

/* Whether the id has started this very step, and stopped waiting for its event. */
bool step_is_resumable(const struct id *id, struct step step);

/* Notes that this step's event will never come, so the same call has to start afresh. */
void step_abandon(struct id *id, struct step step);

/* Whether the kernel has done this very step, but the library's share of it failed. */
bool step_is_unfinished(const struct id *id, struct step step);

/* Records a step that the kernel has begun. A synchronous id awaits its event, in pub.event. */
int step_conclude(struct id *id, struct step step);

/* Gives the lock up while it waits for the id's next event. A time-out of 0 is none. */
int wait_for_event(struct id *id, int64_t began_at, int64_t timeout, struct event **result);

/* The longest that a step may wait, or 0. */
int64_t wait_timeout(const struct id *id);

/* The negative errno that a synchronous call gives for this event, or 0. */
int wait_error(const struct rdma_cm_event *event);

/* Under the lock of `id`, which may be NULL: evaluates `start` unless resuming, and concludes. */
#define run_step(id, the_step, start)                                                       \
	id_locked(id, __extension__({                                                       \
			  const struct step running = (the_step);                           \
			  const int started = step_is_resumable(id, running) ? 0 : (start); \
                                                                                            \
			  started ? started : step_conclude(id, running);                   \
		  }))

/* For a step on an id that the caller will never see, and so could not resume. */
#define despite_signals(expression)                        \
	__extension__({                                    \
		int attempt;                               \
                                                           \
		while ((attempt = (expression)) == -EINTR) \
			continue;                          \
		attempt;                                   \
	})

#endif
