/* SPDX-License-Identifier: BSD-2-Clause */
/* The verbs objects other than QPs. */
#ifndef SIM_VERBS_OBJECTS_H
#define SIM_VERBS_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include "sim/verbs/event_queue.h"

/* context.c */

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
int context_port(struct ibv_context *context, unsigned int port, struct sim_port_ref *place);

/* Zeroed memory for an object, within the device's limit. NULL sets `*ret`. */
void *object_new(struct ibv_context *context, enum object_kind kind, size_t size, int *ret);
void object_free(struct ibv_context *context, enum object_kind kind, void *object);

static inline uint32_t object_handle(struct ibv_context *context)
{
	return context_of(context)->last_handle++;
}

/* mapping.c */

/* -EFAULT if it could not. */
int mapping_check(void *start, size_t length, bool for_writing);

/* memory.c */

/* The address for a range, or NULL with `*why` set to the rule that forbids it. */
void *memory_translate(const struct ibv_pd *pd, uint32_t key, uint64_t address, uint64_t length,
		       unsigned int access, const char **why);

/* Part of a message, and the list that describes the whole. The part lies within the list. */
struct sge_range {
	const struct ibv_pd *pd;
	const struct ibv_sge *list;
	uint32_t offset;
	uint32_t size;
};

/* These three return the rule that was broken, or NULL. */
const char *memory_check(struct sge_range range, unsigned int access);
const char *memory_gather(struct sge_range range, void *to);
const char *memory_scatter(struct sge_range range, const void *from);

/* Copies so that the last bytes land last, for programs that watch them. */
void memory_place(void *to, const void *from, size_t size);

static inline uint64_t sge_total(const struct ibv_sge *list, int count)
{
	uint64_t total = 0;

	for (int i = 0; i < count; i++)
		total += list[i].length;
	return total;
}

/* cq.c */

struct comp_channel {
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
	struct unacked_events unacked;
	struct unacked_events unacked_async;
};

static inline struct cq *cq_of(struct ibv_cq *cq)
{
	return container_of(cq, struct cq, ibv);
}

static inline struct comp_channel *channel_of(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct comp_channel, ibv);
}

/* False if it has overrun. */
bool cq_add(struct cq *cq, const struct completion *completion, bool is_solicited);

int cq_take(struct cq *cq, int most, struct ibv_wc *wc);

/* The send queue with that counter is being emptied or destroyed. */
void cq_forget_sender(struct cq *cq, const uint64_t *freed);

/* receive_queue.c */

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
	struct unacked_events unacked;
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

/* route.c */

/* An address vector, with the source GID that its index stood for when it was given. */
struct address_vector {
	struct ibv_ah_attr attr;
	union ibv_gid source;
};

struct ah {
	struct ibv_ah ibv;
	struct address_vector vector;
};

struct route {
	const char *drop_reason; /* why packets are lost, or NULL */
	uint32_t from;		 /* both as port_id() */
	uint32_t to;
	uint16_t source_lid;
	bool is_multicast;
};

static inline uint32_t port_id(uint32_t device_index, unsigned int port)
{
	return device_index << 8 | port;
}

static inline bool gid_is_ipv4(const union ibv_gid *gid)
{
	static const uint8_t prefix[12] = { [10] = 0xff, [11] = 0xff };

	return !memcmp(gid->raw, prefix, sizeof(prefix));
}

bool gid_is_multicast(const union ibv_gid *gid);

int vector_make(struct ibv_context *context, const struct ibv_ah_attr *attr,
		struct address_vector *vector);

/* From that port of the context's device, as the topology is now. */
struct route route_find(struct ibv_context *context, unsigned int port,
			const struct address_vector *vector);

/* grh.c */

enum {
	GRH_SIZE = 40
};

_Static_assert(sizeof(struct ibv_grh) == GRH_SIZE, "the GRH");

void grh_write(void *to, const struct address_vector *vector, bool on_infiniband,
	       uint32_t payload_size);

/* False if it is not a header. */
bool grh_read(const void *from, bool on_infiniband, struct ibv_grh *grh);

#endif
