/* SPDX-License-Identifier: BSD-2-Clause */
/* What the fabric knows of an rdma_cm id. */
#ifndef SIM_DAEMON_CM_ID_H
#define SIM_DAEMON_CM_ID_H

#include <rdma/rdma_cma_abi.h>

#include "sim/daemon/cm/channel.h"
#include "sim/daemon/daemon.h"
#include "sim/daemon/faults.h"

/* How much private data each message holds. A request's includes the IP CM header. */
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
	STAGE_CONNECTING, /* also once it is connected, or rejected */
	STAGE_DISCONNECTED,
	STAGE_REMOVED,
};

/* How far the exchange with the peer has come. A UD lookup ends with the answer to its request. */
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

/* What one side says in its request or reply. */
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
	uint64_t uid; /* 0 until a request is accepted; such an id has no events */
	uint16_t port_space;
	uint8_t qp_type;
	enum id_stage stage;
	struct id_options options;

	struct list events;
	uint32_t events_read;
	struct list memberships;
	uint32_t backlog;
	uint32_t unread_requests;
	struct cm_event *request_event; /* the request that made it, while that is unread */

	union sockaddr_any src;
	union sockaddr_any dst;
	struct list *port_owners; /* NULL without a port */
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

	/* For the one resolution or message that is under way. */
	struct timer timer;
	enum fault_action fault;
	int64_t timeout_ns;
	uint8_t sends_left;

	enum id_phase phase;
	struct cm_id *peer; /* mutual, and NULL once either has forgotten the other */
	uint64_t service;
	struct conn_params own;
	struct conn_params theirs;
	bool is_passive;
	uint8_t ack_timeout;
	struct list *same_remote_qps;
	struct list_node by_remote_qp;
	uint8_t data[SIDR_REQUEST_DATA_SIZE]; /* of its request or reply, which may need repeating
					       */
};

void id_seed(uint64_t seed);
uint64_t id_random(void);

/* NULL beyond the process's limit, and without memory. */
struct cm_id *id_new(struct cm_channel *channel, uint16_t port_space, uint8_t qp_type);

/* Nothing may refer to it any more. */
void id_free(struct cm_id *id);

/* For going through all ids. NULL for a handle that is not in use. */
uint32_t id_handle_limit(void);
struct cm_id *id_at(uint32_t handle);

/* Calls `expired` after the delay; at once if there is none, or if there is no memory for waiting.
 */
void id_after(struct cm_id *id, int64_t delay_ns, void (*expired)(struct timer *timer));

/* The refusal of a command that comes at the wrong time. */
int id_deny_stage(const struct cm_id *id, const char *need);

/* The InfiniBand service ID that an address of this id stands for. */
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
