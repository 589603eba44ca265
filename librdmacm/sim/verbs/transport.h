/* SPDX-License-Identifier: BSD-2-Clause */
/* The RC, UC and UD transports, on top of the shared-memory channels. */
#ifndef SIM_VERBS_TRANSPORT_H
#define SIM_VERBS_TRANSPORT_H

#include <stdbool.h>

#include "common/clock.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/shm_channel.h"

/* requester.c */

/* Sends as much as can be sent now. */
void requester_run(struct qp *qp);

void requester_take_response(struct shm_channel *shm, const struct packet *packet,
			     const void *payload);

/* responder.c */

enum service {
	SERVICE_DONE,
	SERVICE_BEGUN,	 /* a part of a read has been sent: offer the packet again */
	SERVICE_NO_ROOM, /* for a response */
	SERVICE_MALFORMED,
};

enum service responder_serve(struct shm_channel *shm, const struct packet *packet,
			     const void *payload);

/* retry.c */

#define STALL_CHECK_NS (100 * NS_PER_MS)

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
void retry_count_stall(struct qp *qp);

/* In a forked child. */
void retry_forget(void);

/* traffic.c */

/* A limited share of what each link has. True if anything has moved, so that there may be more. */
bool traffic_progress(void);

/* All that has arrived by now. */
void traffic_progress_all(void);

/* For a link's socket that is readable. Any other descriptor is ignored. */
void traffic_handle_socket(int fd);

/* Wakes peers that have stopped polling without saying so. */
void traffic_wake_slow_peers(void);
void traffic_wake_before_sleep(void);

/* Every STALL_CHECK_NS, for as long as it returns true. */
bool traffic_check_stalls(void);

void traffic_fail_removed_devices(void);

#endif
