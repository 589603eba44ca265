/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's state for one rdma_cm id. */
#ifndef SIM_DAEMON_CM_ID_H
#define SIM_DAEMON_CM_ID_H

#include <rdma/rdma_cma_abi.h>

#include "sim/daemon/cm/channel.h"
#include "sim/daemon/daemon.h"
#include "sim/daemon/faults.h"

/* The private data in each CM message, in bytes. A request's size includes the IP CM header. */
enum {
	REQUEST_DATA_SIZE = 92,
	REPLY_DATA_SIZE = 196,
	REJECT_DATA_SIZE = 148,
	SIDR_REQUEST_DATA_SIZE = 216,
	SIDR_REPLY_DATA_SIZE = 136,
};

enum id_stage {
	STAGE_NEW,
	STAGE_BOUND,
	STAGE_LISTENING,
	STAGE_FINDING_ADDRESS,
	STAGE_HAS_ADDRESS,
	STAGE_FINDING_ROUTE,
	STAGE_HAS_ROUTE,
	STAGE_CONNECTING, /* also when connected or rejected */
	STAGE_DISCONNECTED,
	STAGE_REMOVED,
};

/* The state of the CM exchange with the peer. SIDR ends with the reply to its request. */
enum id_phase {
	PHASE_NONE,
	PHASE_REQUEST_SENT,
	PHASE_REQUEST_RECEIVED,
	PHASE_REPLY_SENT,
	PHASE_REPLY_RECEIVED,
	PHASE_ESTABLISHED,
	PHASE_DISCONNECT_SENT,
	PHASE_DISCONNECT_RECEIVED,
	PHASE_TIME_WAIT,
	PHASE_OVER,
};

/* The parameters that one side sends in its REQ or REP. */
struct conn_params {
	uint32_t qp_num;
	uint32_t psn;
	struct ucma_abi_ece ece;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	bool flow_control;
	bool srq;
};

struct id_options {
	uint8_t tos;
	uint8_t ack_timeout;
	bool has_ack_timeout;
	bool reuses_address;
	bool one_family;
	bool has_one_family;
};

struct cm_id {
	struct cm_channel *channel;
	struct list_node in_channel;
	uint32_t handle;
	uint64_t serial; /* never 0, and unlike the handle never used again */
	unsigned int host;
	uint64_t uid; /* 0 until a request's id is accepted, and it gets no events until then */
	uint16_t port_space;
	uint8_t qp_type;
	enum id_stage stage;
	struct id_options options;

	struct list events;
	uint32_t events_read;
	struct list memberships;
	uint32_t backlog;
	uint32_t unread_requests;
	struct cm_event *request_event; /* the unread request that created this id */

	union sockaddr_any src;
	union sockaddr_any dst;
	struct list *port_owners; /* the ids on its port number; NULL if unbound */
	struct list_node among_owners;
	struct sim_port_ref place;
	uint32_t interface; /* 0 without a network interface, as with AF_IB */
	uint32_t tried_interface;
	uint16_t pkey;
	uint32_t qkey;
	union ibv_gid sgid;
	union ibv_gid dgid;
	struct sim_port_ref remote;
	struct ibv_path_record path;
	bool has_path;

	/* The resolution or CM message in progress; an id has at most one. */
	struct timer timer;
	enum fault_action fault;
	int64_t timeout_ns;
	int64_t deadline;
	uint8_t sends_left;
	bool has_mra;

	enum id_phase phase;
	struct cm_id *peer; /* mutual; NULL once either side ends the exchange */
	uint64_t service;
	struct conn_params own;
	struct conn_params theirs;
	bool is_passive;
	uint8_t ack_timeout;
	struct list *same_remote_qps;
	struct list_node by_remote_qp;
	uint8_t data[SIDR_REQUEST_DATA_SIZE]; /* private data, kept for retries */
};

void id_seed(uint64_t seed);
uint64_t id_random(void);

/* NULL if the process is at its limit, or if memory is exhausted. */
struct cm_id *id_new(struct cm_channel *channel, uint16_t port_space, uint8_t qp_type);

/* Nothing may still refer to the id. */
void id_free(struct cm_id *id);

/* For iterating over all ids. id_at() returns NULL for an unused handle. */
uint32_t id_handle_limit(void);
struct cm_id *id_at(uint32_t handle);

/* Calls `expired` after the delay, or before returning if the delay is 0. */
void id_after(struct cm_id *id, int64_t delay_ns, void (*expired)(struct timer *timer));

/* The steps of a resolution that asks another host. */
struct id_inquiry {
	void (*ask)(struct timer *timer);
	void (*answered)(struct timer *timer);
	void (*timed_out)(struct timer *timer);
};

/* The answer takes `wait_ns`, or is lost if that is NEVER. The time-out comes at `id->deadline`. */
void id_await_answer(struct cm_id *id, const struct id_inquiry *inquiry, int64_t wait_ns,
		     int64_t retry_ns);

/* Refuses a command that the id's state does not allow. `need` says what the command requires. */
int id_deny_stage(const struct cm_id *id, const char *need);

/* The InfiniBand service ID for `addr` in the id's port space. */
uint64_t id_service(const struct cm_id *id, const union sockaddr_any *addr);

static inline struct cm_id *id_of_timer(struct timer *timer)
{
	return container_of(timer, struct cm_id, timer);
}

static inline bool id_is_datagram(const struct cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

static inline bool id_is_native(const struct cm_id *id)
{
	return id->src.sa.sa_family == AF_IB;
}

#endif
