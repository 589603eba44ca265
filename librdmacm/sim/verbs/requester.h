/* SPDX-License-Identifier: BSD-2-Clause */
/* The sending side of a QP. */
#ifndef SIM_VERBS_REQUESTER_H
#define SIM_VERBS_REQUESTER_H

#include "sim/verbs/qp.h"

struct packet;

/* Sends as much as can be sent now. */
void requester_run(struct qp *qp);

void requester_take_response(struct link *link, const struct packet *packet, const void *payload);

/* Its link has closed. */
void requester_lose_link(struct qp *qp);

/* When the next pause ends, or NEVER. It may be too early, but is never too late. */
int64_t requester_next_deadline(void);

void requester_end_pauses(void);

/* In a forked child. */
void requester_forget(void);

#endif
