/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues and their channels, as the device fills them. */
#ifndef SIM_VERBS_CQ_H
#define SIM_VERBS_CQ_H

#include "sim/verbs/context.h"

struct channel {
	struct ibv_comp_channel ibv;
	struct event_queue events;
	/* Above 0 while the program tends to wait in ibv_get_cq_event(), rather than in poll(). */
	unsigned int direct_waits;
};

struct completion {
	struct ibv_wc wc;
	/* A send queue's slots are free only once a later completion has been polled. */
	uint64_t *freed;
	uint64_t freed_up_to;
};

enum cq_arming {
	ARMED_NOT,
	ARMED_SOLICITED,
	ARMED_ALL
};

struct cq {
	struct ibv_cq ibv;
	struct completion *entries;
	uint32_t capacity;
	uint32_t first;
	uint32_t count;
	unsigned int users;
	enum cq_arming arming;
	bool has_overrun;
	struct event_debt debt;
	struct event_debt async_debt;
};

static inline struct cq *cq_of(struct ibv_cq *cq)
{
	return container_of(cq, struct cq, ibv);
}

static inline struct channel *channel_of(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct channel, ibv);
}

/* False if it has overrun. */
bool cq_add(struct cq *cq, const struct completion *completion, bool is_solicited);

int cq_take(struct cq *cq, int most, struct ibv_wc *wc);

/* The send queue with that counter is being emptied or destroyed. */
void cq_forget_sender(struct cq *cq, const uint64_t *freed);

#endif
