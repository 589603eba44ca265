/* SPDX-License-Identifier: BSD-2-Clause */
/* The CQs and completion channels that the library makes for an id. */
#ifndef CM_QP_CQ_H
#define CM_QP_CQ_H

#include "cm/id/id.h"

struct cq {
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
};

struct cq_pair {
	struct cq send;
	struct cq recv;
};

/* Makes a CQ for each direction whose size is not 0. The id does not hold them yet. */
int cqs_create(struct id *id, uint32_t send_size, uint32_t recv_size, struct cq_pair *pair);

/* These two move CQs into and out of the id's public fields, and need its lock. */
void cqs_give(struct id *id, const struct cq_pair *pair);
struct cq_pair cqs_take(struct id *id);

/* Waits for the application to acknowledge the CQs' events, if it has seen any. */
void cqs_destroy(const struct cq_pair *pair);

#endif
