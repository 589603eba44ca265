/* SPDX-License-Identifier: BSD-2-Clause */
/* Posted receives: a QP's own, or a shared queue's. */
#ifndef SIM_VERBS_RECEIVE_QUEUE_H
#define SIM_VERBS_RECEIVE_QUEUE_H

#include "sim/verbs/context.h"

struct receive {
	uint64_t wr_id;
	uint32_t length;
	uint32_t sge_count;
	struct ibv_sge list[MAX_SGE]; /* in a queue, only as long as the queue allows */
};

struct receive_queue {
	char *entries;
	uint32_t capacity;
	uint32_t max_sge;
	uint32_t first;
	uint32_t count;
};

struct srq {
	struct ibv_srq ibv;
	struct receive_queue queue;
	uint32_t limit;
	unsigned int users;
	struct event_debt debt;
};

static inline struct srq *srq_of(struct ibv_srq *srq)
{
	return container_of(srq, struct srq, ibv);
}

/* Set `max_sge` first. What is posted stays, and must fit. */
int receive_queue_resize(struct receive_queue *queue, uint32_t capacity);

int receive_queue_post(struct receive_queue *queue, const struct ibv_recv_wr *wr);

/* Both are false if there is none. */
bool receive_queue_take(struct receive_queue *queue, struct receive *receive);
bool srq_take(struct srq *srq, struct receive *receive);

#endif
