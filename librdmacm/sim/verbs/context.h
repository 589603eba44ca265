/* SPDX-License-Identifier: BSD-2-Clause */
/* An open device, and its protection domains. */
#ifndef SIM_VERBS_CONTEXT_H
#define SIM_VERBS_CONTEXT_H

#include "sim/verbs/event_queue.h"

enum object_kind {
	OBJECT_PD,
	OBJECT_MR,
	OBJECT_CQ,
	OBJECT_SRQ,
	OBJECT_QP,
	OBJECT_AH,
	OBJECT_KINDS
};

/* Providers' libraries ask "is this mine?" by reading what they keep behind the public struct. */
#define PROVIDER_PADDING 512

struct context {
	struct verbs_context verbs;
	char padding[PROVIDER_PADDING];
	struct event_queue events;
	uint32_t device_index;
	bool is_infiniband;
	uint32_t last_handle;
	unsigned int counts[OBJECT_KINDS];
	uint32_t qkey_violations[SIM_MAX_PORTS]; /* at this context's own QPs */
};

struct pd {
	struct ibv_pd ibv;
	unsigned int users;
};

static inline struct context *context_of(struct ibv_context *context)
{
	return container_of(context, struct context, verbs.context);
}

static inline struct pd *pd_of(struct ibv_pd *pd)
{
	return container_of(pd, struct pd, ibv);
}

/* -EIO once its device has been removed. */
int context_check(struct ibv_context *context);

/* -EINVAL if there is no such port. */
int context_port(struct ibv_context *context, unsigned int port, struct sim_place *place);

/* Zeroed memory for an object, within the device's limit. NULL sets `*ret`. */
void *object_new(struct ibv_context *context, enum object_kind kind, size_t size, int *ret);
void object_free(struct ibv_context *context, enum object_kind kind, void *object);

static inline uint32_t object_handle(struct ibv_context *context)
{
	return context_of(context)->last_handle++;
}

#endif
