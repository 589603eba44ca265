/* SPDX-License-Identifier: BSD-2-Clause */
/* Queue pairs, and the completion of their work requests. */
#ifndef SIM_VERBS_QP_H
#define SIM_VERBS_QP_H

#include "sim/verbs/memory.h"
#include "sim/verbs/packet.h"

struct shm_channel;

struct send {
	uint64_t wr_id;
	unsigned int opcode; /* an enum ibv_wr_opcode */
	unsigned int flags;
	uint32_t length; /* above MAX_MESSAGE if it is too long */
	uint32_t psn;
	uint32_t key; /* the rkey, the qkey, or a window's new key */
	union {
		__be32 immediate;
		uint32_t key_to_invalidate;
	};
	uint32_t srq_number;
	bool is_counted;	/* for `fail work` */
	uint8_t ordered_status; /* the enum ibv_wc_status that such a fault has chosen */
	/* While tracing: the data's hash and the QP's `arrivals`, from when it was posted. */
	bool is_hashed;
	uint32_t arrivals;
	uint64_t hash;
	union {
		struct {
			uint64_t address;
			uint64_t operands[2];
		} remote;
		struct {
			struct address_vector vector;
			uint32_t qp_number;
			bool has_foreign_ah;
		} datagram;
		struct window_bind bind;
	};
	struct ibv_sge list[]; /* or the data, if it is inline */
};

/* The packet that a lossy link took last. */
struct lost_packet {
	uint64_t request; /* a counter of the send queue */
	uint32_t index;	  /* among the request's packets */
	uint8_t count;	  /* how often it was lost */
	bool is_noticed;  /* a later packet has revealed the loss */
};

/* The counters never wrap, and freed <= completed <= sent <= posted. */
struct send_queue {
	char *entries;
	size_t stride;
	uint64_t freed;
	uint64_t completed;
	uint64_t sent;
	uint64_t posted;
	uint32_t sent_part; /* progress of the next request, in bytes or multicast members */
	uint32_t read_part; /* bytes received for the oldest read */
	uint32_t reads;	    /* reads and atomics in flight */
	/* Changes at each qp_rewind(), so that responses to earlier packets can be ignored. */
	uint32_t attempt;
	uint8_t retries;
	uint8_t rnr_retries;
	uint32_t stalled_checks;
	int64_t rnr_ends;   /* end of the RNR timer; 0 unless the oldest request got an RNR NAK */
	int64_t rnr_report; /* when to trace that the RNR NAKs go on */
	int64_t probe_gap;
	/* The oldest request may go to an XRC SRQ of this domain. */
	bool is_granted;
	uint32_t granted_domain;
	struct lost_packet lost;
	uint64_t drain_to; /* in SQD, where sending stops */
};

enum pause {
	PAUSE_NONE,
	PAUSE_BRIEF,
	PAUSE_LOSS,
	/* These two begin with qp_rewind(), so nothing is in flight. */
	PAUSE_TIMEOUT,
	PAUSE_RNR
};

/* A list node that knows its list, so that a QP can leave whichever one it is in. */
struct qp_node {
	struct list_node node;
	struct list *list; /* NULL while it is in none */
};

/* The requests between ibv_wr_start() and ibv_wr_complete(). They follow the posted ones. */
struct batch {
	uint32_t count;
	int error;
	struct send *current; /* NULL after an error */
};

struct qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex extended;
		/* A newer struct ibv_qp_ex than this build's has more functions. */
		struct {
			char known[offsetof(struct ibv_qp_ex, wr_abort) + sizeof(void (*)(void))];
			void (*wr_atomic_write)(struct ibv_qp_ex *qp, uint32_t rkey,
						uint64_t address, const void *value);
		} newer;
	};
	struct ibv_qp_attr attr; /* has the true state, and the next PSNs */
	struct address_vector vector;
	bool signals_all;
	unsigned int generation;
	uint64_t serial; /* seeds its losses: the process's QPs before it, and its own resets */
	struct unacked_events unacked;
	struct list attachments;
	uint32_t ece_options;
	uint32_t ece_wanted; /* takes effect at the next ibv_modify_qp(), as with mlx5 */

	bool is_extended;
	uint64_t send_operations; /* those that an extended QP was created for */
	struct batch batch;

	/* This group is for XRC's receiving QPs. */
	struct xrcd *xrcd;
	uint32_t xrc_domain;
	bool is_opened;		 /* by ibv_open_qp(), so this is only a reference */
	unsigned int references; /* how many such references this process has */
	bool is_unowned; /* the program has no pointer to this struct, so it raises no event */

	struct route route;
	unsigned int route_version;
	struct shm_channel *shm; /* carries the QP's requests */

	struct send_queue sends;
	enum pause pause;
	int64_t pause_ends;
	char loss[MAX_REASON + 1]; /* why the oldest request got no answer */
	struct qp_node paused;
	struct qp_node waiting; /* in a channel's list of QPs that wait for room */

	struct receive_queue receives;
	struct srq *shared;	/* the QP's SRQ, or on XRC that of the latest request */
	struct receive receive; /* the receive being filled */
	bool has_receive;
	uint32_t received_part;
	bool is_established;
	bool is_stand_in;  /* for another process's XRC QP, and so not an object */
	uint32_t arrivals; /* counts the peer's messages */
	bool has_reported_change;
};

static inline struct qp *qp_of(struct ibv_qp *qp)
{
	return container_of(qp, struct qp, ibv);
}

static inline struct send *qp_send(const struct qp *qp, uint64_t counter)
{
	return (void *)(qp->sends.entries + counter % qp->attr.cap.max_send_wr * qp->sends.stride);
}

static inline struct sge_range qp_send_range(const struct qp *qp, const struct send *send,
					     uint32_t offset, uint32_t size)
{
	return (struct sge_range){ qp->ibv.pd, send->list, offset, size };
}

/* Copies a part of the request's data. Returns the rule that was broken, or NULL. */
static inline const char *qp_gather(const struct qp *qp, const struct send *send, uint32_t offset,
				    uint32_t size, void *to)
{
	if (!(send->flags & IBV_SEND_INLINE))
		return memory_gather(qp_send_range(qp, send, offset, size), to);
	memcpy(to, (const char *)send->list + offset, size);
	return NULL;
}

/* A qkey with its top bit set stands for the QP's own. */
static inline uint32_t qp_datagram_key(const struct qp *qp, const struct send *send)
{
	return send->key & 0x80000000U ? qp->attr.qkey : send->key;
}

static inline bool qp_is_reliable(const struct qp *qp)
{
	return type_is_reliable(qp->ibv.qp_type);
}

static inline bool qp_can_receive(const struct qp *qp)
{
	return qp->attr.qp_state >= IBV_QPS_RTR && qp->attr.qp_state < IBV_QPS_ERR;
}

static inline uint32_t qp_port_id(const struct qp *qp)
{
	return port_id(context_of(qp->ibv.context)->device_index, qp->attr.port_num);
}

static inline enum ibv_mtu qp_port_mtu(const struct qp *qp)
{
	return context_of(qp->ibv.context)->is_infiniband ? SIM_INFINIBAND_MTU : SIM_ROCE_MTU;
}

/* How many packets a message would be on a wire. */
static inline uint32_t packet_count(uint32_t length, enum ibv_mtu mtu)
{
	return (length ? (length - 1) / mtu_bytes(mtu) : 0) + 1;
}

/* A message uses one PSN for each of those packets. */
static inline uint32_t psn_after(uint32_t psn, uint32_t length, enum ibv_mtu mtu)
{
	return (psn + packet_count(length, mtu)) & MASK_24_BITS;
}

/* Moves the node to the end of `list`, from any list that it is in. */
void qp_list_add(struct list *list, struct qp_node *node);
void qp_list_remove(struct qp_node *node);

/* Empties a list in a forked child, which may have inherited it in mid-update. */
void qp_list_forget(struct list *list);

#define qp_trace(qp, format, ...) verbs_trace("QP %#x: " format, (qp)->ibv.qp_num, ##__VA_ARGS__)
#define qp_refuse(qp, error, format, ...) \
	verbs_refuse(error, "QP %#x: " format, (qp)->ibv.qp_num, ##__VA_ARGS__)

const char *qp_state_name(enum ibv_qp_state state);

/* Where a connected QP's packets go now. */
const struct route *qp_route(struct qp *qp);

void qp_raise(struct qp *qp, enum ibv_event_type type);

/* Sets the state, and updates what `rdma resource` shows. */
void qp_set_state(struct qp *qp, enum ibv_qp_state state);

/* Remembers what the request's buffer holds, to trace a change before its completion. */
void qp_hash_send(struct qp *qp, struct send *send);

/* Call when the program polls the completion of the request before `up_to`. */
void qp_free_sends(struct qp *qp, uint64_t up_to);

/* Completes the oldest send request successfully. */
void qp_complete_send(struct qp *qp);

/* Fails the oldest send request, and flushes the rest. */
void qp_fail_send(struct qp *qp, enum ibv_wc_status status, const char *why);

/* Takes a receive into `qp->receive`, unless one is there. False if none is posted. */
bool qp_claim_receive(struct qp *qp);

/* Completes `qp->receive`, filling in the wr_id and the QP number. */
void qp_complete_receive(struct qp *qp, struct ibv_wc wc, bool is_solicited);

/* Completes `qp->receive` with an error, and moves the QP to the error state. */
void qp_fail_receive(struct qp *qp, enum ibv_wc_status status, const char *why);

/* Moves the QP to the error state. */
void qp_fail(struct qp *qp);

/* Flushes the send queue in SQE, and both queues in ERR. */
void qp_flush(struct qp *qp);

/* Resets the QP, dropping its requests without completions. */
void qp_clear(struct qp *qp);

/* Goes back to the oldest incomplete request. Responses to what was sent so far are ignored. */
void qp_rewind(struct qp *qp);

/* In SQD, ends the draining once no request is in flight, and raises SQ_DRAINED if wanted. */
void qp_check_drained(struct qp *qp);

/* Disables the QPs of a context that is being closed. */
void qp_retire_all(struct ibv_context *context);

/* Finds the QP that a reference from ibv_open_qp() stands for. Any other QP stands for itself. */
int qp_resolve(struct ibv_qp *qp, struct qp **found);

/* post.c: the steps of posting, which need the verbs lock. */

/* Starts the request that follows `pending` unposted ones. */
int post_begin(struct qp *qp, uint32_t pending, uint64_t wr_id, unsigned int opcode,
	       unsigned int flags, struct send **send);

/* These four need no lock. */
int post_set_list(const struct qp *qp, struct send *send, const struct ibv_sge *list, size_t count);
int post_add_inline(const struct qp *qp, struct send *send, const void *data, size_t size);
int post_set_destination(const struct qp *qp, struct send *send, const struct ibv_ah *ah,
			 uint32_t qp_number, uint32_t qkey);
int post_set_bind(const struct qp *qp, struct send *send, const struct ibv_mw *mw, uint32_t key,
		  const struct ibv_mw_bind_info *info);

/* Posts the oldest request that has been started. */
void post_commit(struct qp *qp);

/* Call after the last post_commit(). */
void post_run(struct qp *qp);

/* batch.c */

/* Makes the QP an extended one. -EOPNOTSUPP if its type lacks one of the operations. */
int batch_enable(struct qp *qp, uint64_t send_operations);

/* ece.c */

void ece_reset(struct qp *qp);

/* xrc.c */

struct xrcd {
	struct ibv_xrcd ibv;
	uint32_t name; /* the same in every process that has opened the domain */
	unsigned int users;
};

static inline struct xrcd *xrcd_of(struct ibv_xrcd *xrcd)
{
	return container_of(xrcd, struct xrcd, ibv);
}

int xrc_add_srq(struct srq *srq, struct ibv_xrcd *xrcd, struct ibv_cq *cq);
void xrc_remove_srq(struct srq *srq);

/* Sets `qp->shared` for a request, or returns the rule that was broken. */
const char *xrc_choose_srq(struct qp *qp, uint32_t srq_number);

/* These two keep the receive of a granted message between its packets. False without memory. */
void xrc_resume_message(struct qp *stand_in, uint32_t from_qp);
bool xrc_suspend_message(const struct qp *stand_in, uint32_t from_qp);

/* qp_table.c */

/* Assigns the QP's number. */
int qp_table_add(struct qp *qp);
void qp_table_remove(const struct qp *qp);

struct qp *qp_table_find(uint32_t number);

bool qp_table_is_empty(void);

/* Iterates over this process's QPs. Start with NULL. `last` may have been removed meanwhile. */
struct qp *qp_table_next(const struct qp *last);

/* The session that owns the QP number, or 0. */
uint32_t qp_table_owner(uint32_t number);

/* Empties the table in a forked child, since the numbers stay the parent's. */
void qp_table_forget(void);

/* multicast.c */

struct members {
	struct sim_group group;
	unsigned int version;
	uint32_t count;
	struct sim_member list[SIM_MAX_MEMBERS];
};

/* The group's members in all processes. The result lasts until the next call. */
const struct members *multicast_members(const struct qp *sender, const struct ibv_ah_attr *attr);

void multicast_detach_all(struct qp *qp);

#endif
