/* SPDX-License-Identifier: BSD-2-Clause */
/* The verbs objects other than QPs. */
#ifndef SIM_VERBS_OBJECTS_H
#define SIM_VERBS_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include "sim/libc/usage.h"
#include "sim/verbs/event_queue.h"

/* object.c */

enum object_kind {
	OBJECT_QP,
	OBJECT_SRQ,
	OBJECT_CQ,
	OBJECT_CHANNEL,
	OBJECT_AH,
	OBJECT_MW,
	OBJECT_MR,
	OBJECT_DM,
	OBJECT_XRCD,
	OBJECT_TD,
	OBJECT_PD,
	OBJECT_CONTEXT,
	OBJECT_KINDS
};

/* Allocates a zeroed object within the device's limit. On failure returns NULL and sets `*ret`. */
void *object_new(struct ibv_context *context, enum object_kind kind, size_t size, int *ret);

/* The same for a struct context. */
struct context *object_new_context(uint32_t device_index, int *ret);

void object_free(void *object);

/* Records the code that made an object, since librdmacm keeps some for as long as it is loaded. */
void object_set_creator(void *object, const void *return_address);

/* The object's record for `rdma resource`. It lasts until the next object is made. */
struct sim_resource *object_record(void *object);
void object_set_parent(void *object, void *parent);

/* Iterates over the objects of a kind that this process has made. Start with NULL. */
void *object_next(enum object_kind kind, void *last);

/* Traces and unlists the objects that a context still has. Their memory stays, as in libibverbs. */
void objects_abandon(struct ibv_context *context);

/* Empties the list in a forked child. */
void objects_forget(void);

/* context.c */

/* Provider libraries read beyond the public struct to test whether an object is theirs. */
#define PROVIDER_PADDING 512

struct context {
	struct verbs_context verbs;
	char padding[PROVIDER_PADDING];
	struct event_queue events;
	uint32_t device_index;
	bool is_infiniband;
	uint32_t last_handle;
	size_t device_memory; /* bytes allocated */
	unsigned int counts[OBJECT_KINDS];
	uint32_t qkey_violations[SIM_MAX_PORTS]; /* counts only this context's QPs */
};

struct pd {
	struct ibv_pd ibv;
	/* The PD itself, or the one that a parent domain extends. Keys are valid within it. */
	struct pd *domain;
	struct thread_domain *thread_domain;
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

void pd_count_user(struct ibv_pd *pd, int change);

static inline uint32_t object_handle(struct ibv_context *context)
{
	return context_of(context)->last_handle++;
}

static inline uint64_t sge_total(const struct ibv_sge *list, int count)
{
	uint64_t total = 0;

	for (int i = 0; i < count; i++)
		total += list[i].length;
	return total;
}

/* cq.c */

struct qp;

struct comp_channel {
	struct ibv_comp_channel ibv;
	struct event_queue events;
	/* Above 0 while the program tends to wait in ibv_get_cq_event(), rather than in poll(). */
	unsigned int direct_waits;
};

struct completion {
	struct ibv_wc wc;
	/* Polling this completion frees the slots of that QP's send queue up to `freed_up_to`. */
	struct qp *sender;
	uint64_t freed_up_to;
	int64_t time;
};

enum cq_arming {
	ARMED_NOT,
	ARMED_SOLICITED,
	ARMED_ALL
};

struct cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex extended;
	};
	struct completion *entries;
	uint32_t capacity;
	uint32_t first;
	uint32_t count;
	unsigned int users;
	enum cq_arming arming;
	bool has_overrun;
	bool ignores_overrun;
	bool has_timestamps;
	struct ibv_pd *parent_domain;
	struct completion current; /* what the ibv_wc_read_*() calls return */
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

/* Takes the oldest completion, which lasts while the verbs lock is held. NULL if there is none. */
const struct completion *cq_take(struct cq *cq);

void cq_count_user(struct ibv_cq *cq, int change);

/* Call when the QP is destroyed. */
void cq_forget_sender(struct cq *cq, const struct qp *sender);

/* Removes a QP's completions, as providers do when it goes to RESET. */
void cq_purge(struct cq *cq, uint32_t qp_number);

/* poll.c */

/* Sets the functions behind ibv_start_poll() and its kin. */
void poll_set_operations(struct ibv_cq_ex *cq);

/* Records the completion channel that a descriptor belongs to, or NULL. */
void poll_note_channel(int fd, struct comp_channel *channel);

/* NULL if `fd` is not a completion channel's. Use the result only under the verbs lock. */
struct comp_channel *poll_find_channel(int fd);
bool poll_has_had_channel(void);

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
	/* The rest of this group is for an XRC SRQ. */
	struct xrcd *xrcd;
	struct ibv_cq *cq;
	struct qp *number_holder; /* SRQ numbers are QP numbers, so that a sender finds their
				     process */
	struct list partial_messages;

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

struct host_pair {
	uint8_t from;
	uint8_t to;
};

struct route {
	const char *drop_reason; /* why packets are lost, or NULL */
	uint32_t from;		 /* `from` and `to` are port_id() values */
	uint32_t to;
	uint16_t source_lid;
	uint16_t from_slot; /* these two are topology_port_slot() values */
	uint16_t to_slot;
	bool is_multicast;
	struct host_pair hosts;
	bool is_watched; /* its link is slow, lossy or captured, or work requests may be failed */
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
