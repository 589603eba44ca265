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

/* Provider libraries read beyond the public struct to test whether an object is theirs. */
#define PROVIDER_PADDING 512

struct context {
	struct verbs_context verbs;
	char padding[PROVIDER_PADDING];
	struct event_queue events;
	uint32_t device_index;
	bool is_infiniband;
	uint32_t last_handle;
	unsigned int counts[OBJECT_KINDS];
	uint32_t qkey_violations[SIM_MAX_PORTS]; /* counts only this context's QPs */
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

/* -EIO once the context's device has been removed. */
int context_check(struct ibv_context *context);

/* -EINVAL if there is no such port. */
int context_port(struct ibv_context *context, unsigned int port, struct sim_port_ref *place);

/* Allocates a zeroed object within the device's limit. On failure returns NULL and sets `*ret`. */
void *object_new(struct ibv_context *context, enum object_kind kind, size_t size, int *ret);
void object_free(struct ibv_context *context, enum object_kind kind, void *object);

static inline uint32_t object_handle(struct ibv_context *context)
{
	return context_of(context)->last_handle++;
}

/* mapping.c */

/* -EFAULT if the kernel could not pin the range. */
int mapping_check(void *start, size_t length, bool for_writing);

/* memory.c */

/* Translates a key and a range to a pointer. On failure returns NULL, with the reason in `*why`. */
void *memory_translate(const struct ibv_pd *pd, uint32_t key, uint64_t address, uint64_t length,
		       unsigned int access, const char **why);

/* `size` bytes at `offset` in a scatter/gather list, which must be long enough. */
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

/* Copies so that the last bytes are written last, for programs that poll them. */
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
	/* Polling this completion sets the send queue's `freed` counter, which frees its slots. */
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

/* False if the CQ has overrun. */
bool cq_add(struct cq *cq, const struct completion *completion, bool is_solicited);

int cq_take(struct cq *cq, int most, struct ibv_wc *wc);

/* Call when the send queue that owns the counter `freed` is reset or destroyed. */
void cq_forget_sender(struct cq *cq, const uint64_t *freed);

/* receive_queue.c */

struct receive {
	uint64_t wr_id;
	uint32_t length;
	uint32_t sge_count;
	struct ibv_sge list[MAX_SGE]; /* a queue stores only `max_sge` of these */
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

/* Set `max_sge` first. Posted receives are kept, and must fit the new capacity. */
int receive_queue_resize(struct receive_queue *queue, uint32_t capacity);

int receive_queue_post(struct receive_queue *queue, const struct ibv_recv_wr *wr);

/* Both take the oldest receive, and return false if none is posted. */
bool receive_queue_take(struct receive_queue *queue, struct receive *receive);
bool srq_take(struct srq *srq, struct receive *receive);

/* route.c */

/* An address vector, with the source GID that its index named when it was set. */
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
	uint32_t from;		 /* `from` and `to` are port_id() values */
	uint32_t to;
	uint16_t source_lid;
	uint8_t from_slot; /* these two are topology_port_slot() values */
	uint8_t to_slot;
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

/* Finds where packets from `port` to the address vector go in the current topology. */
struct route route_find(struct ibv_context *context, unsigned int port,
			const struct address_vector *vector);

/* grh.c */

enum {
	GRH_SIZE = 40
};

_Static_assert(sizeof(struct ibv_grh) == GRH_SIZE, "the GRH");

void grh_write(void *to, const struct address_vector *vector, bool on_infiniband,
	       uint32_t payload_size);

/* False if the bytes are not a valid header. */
bool grh_read(const void *from, bool on_infiniband, struct ibv_grh *grh);

#endif
