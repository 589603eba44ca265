/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Enhanced connection establishment: vendor options that the two QPs agree on in the handshake.
 * A provider without it is no error. All need the id's lock.
 */
#ifndef CM_QP_ECE_H
#define CM_QP_ECE_H

#include "cm/id/id.h"

/* Makes what the QP supports, or has agreed to, the id's offer. */
int ece_read_offer(struct id *id, struct ibv_qp *qp);

/* Gives a new QP the request's options, or none if those are another vendor's. */
int ece_apply_request(const struct id *id, struct ibv_qp *qp);

/* Gives id->qp the reply's options. Fails if those are another vendor's. */
int ece_apply_reply(const struct id *id);

void ece_store_remote(struct id *id, struct ucma_abi_ece ece);
struct ucma_abi_ece ece_for_request(const struct id *id);
struct ucma_abi_ece ece_for_reply(const struct id *id);

#endif
