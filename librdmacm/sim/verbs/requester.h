/* SPDX-License-Identifier: BSD-2-Clause */
/* The sending side of a QP. */
#ifndef SIM_VERBS_REQUESTER_H
#define SIM_VERBS_REQUESTER_H

#include "sim/verbs/link.h"

/* Sends as much as can be sent now. */
void requester_run(struct qp *qp);

void requester_take_response(struct link *link, const struct packet *packet, const void *payload);

#endif
