/* SPDX-License-Identifier: BSD-2-Clause */
/* When a reliable QP tries again, and when it gives up. */
#ifndef SIM_VERBS_RETRY_H
#define SIM_VERBS_RETRY_H

#include "common/clock.h"
#include "sim/verbs/qp.h"

#define SILENCE_CHECK_NS (100 * NS_PER_MS)

/* Its oldest request will get no answer. */
void retry_after_loss(struct qp *qp, const char *why);

/* Its oldest request has found no receive. `timer` is the peer's min_rnr_timer. */
void retry_after_rnr(struct qp *qp, unsigned int timer);

/* For an unreliable QP whose link has closed while it waited for room. */
void retry_at_once(struct qp *qp);

/* When the next pause ends, or NEVER. It may be too early, but is never too late. */
int64_t retry_next_deadline(void);

/* Calls `resume` for each QP whose pause is over, unless it has failed. */
void retry_end_pauses(void (*resume)(struct qp *qp));

/* Call at each check that finds its peer's process silent. */
void retry_count_silence(struct qp *qp);

/* In a forked child. */
void retry_forget(void);

#endif
