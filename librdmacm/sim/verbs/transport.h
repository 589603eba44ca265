/* SPDX-License-Identifier: BSD-2-Clause */
/* The RC, UC, UD and XRC transports, on top of the shared-memory channels. */
#ifndef SIM_VERBS_TRANSPORT_H
#define SIM_VERBS_TRANSPORT_H

#include <stdbool.h>

#include "common/clock.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/shm_channel.h"

/* requester.c */

/* Sends as much as can be sent now. */
void requester_run(struct qp *qp);

/* completer.c */

void completer_take_response(struct shm_channel *shm, const struct packet *packet,
			     const void *payload);

/* responder.c */

enum service {
	SERVICE_DONE,
	SERVICE_BEGUN,	 /* part of a read was sent; call again with the same packet */
	SERVICE_NO_ROOM, /* the ring has no room for a response */
	SERVICE_MALFORMED,
};

enum service responder_serve(struct shm_channel *shm, const struct packet *packet,
			     const void *payload);

/* retry.c */

#define STALL_CHECK_NS (100 * NS_PER_MS)

/* The QP's ACK timeout, or NEVER. */
int64_t retry_timeout_ns(const struct qp *qp);

/* Keeps the QP from sending until `time`. */
void retry_pause(struct qp *qp, enum pause pause, int64_t time);

/* Whether all of the QP's retries are over before the first answer can be back. */
bool retry_is_outlasted(const struct qp *qp, int64_t round_trip_ns);

/* Fails the oldest request, which has been sent, once all of its retries would be over. */
void retry_in_vain(struct qp *qp, const char *why);

/* Schedules a retry after the ACK timeout, because the QP's oldest request was lost. */
void retry_after_loss(struct qp *qp, const char *why);

/* Schedules a retry after an RNR NAK. `timer` is the peer's min_rnr_timer. */
void retry_after_rnr(struct qp *qp, unsigned int timer);

/* Resumes an unreliable QP whose channel closed while it waited for room. */
void retry_at_once(struct qp *qp);

/* When the next pause ends, or NEVER. It may be too early, but is never too late. */
int64_t retry_next_deadline(void);

/* Calls `resume` for each QP whose pause is over, unless it has failed. */
void retry_end_pauses(void (*resume)(struct qp *qp));

/* Call at each check that finds no progress from the QP's peer. */
void retry_count_stall(struct qp *qp);

/* Drops the pending retries in a forked child. */
void retry_forget(void);

/* traffic.c */

/* Serves a limited share of each channel. True after any progress, since there may be more. */
bool traffic_progress(void);

/* Serves every packet that has arrived by now. */
void traffic_progress_all(void);

/* Handles a channel's readable socket. Any other descriptor is ignored. */
void traffic_handle_socket(int fd);

/* Wakes peers that have stopped polling without saying so. */
void traffic_wake_slow_peers(void);
void traffic_wake_before_sleep(void);

/* Looks for stuck peers. Call every STALL_CHECK_NS, for as long as it returns true. */
bool traffic_check_stalls(void);

void traffic_fail_removed_devices(void);

#endif
