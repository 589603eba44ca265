/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a process asks of the fabric. A call is one packet on the process's session, and is answered
 * at once: its number and its request go one way, its result and its reply the other, and each
 * may carry a descriptor. Both ends come from one build, so none of this is a stable format.
 */
#ifndef SIM_COMMON_PROTOCOL_H
#define SIM_COMMON_PROTOCOL_H

#include <stdatomic.h>

#include "sim/common/topology.h"

/* Set by the launcher: the part that all of a fabric's socket names share. */
#define SIM_FABRIC_VARIABLE "RDMA_SIM_FABRIC"

#define SIM_CALLS_SOCKET "calls"
#define SIM_ACM_SOCKET	 "acm"

enum {
	SIM_PROTOCOL_VERSION = 1,
	SIM_MAX_PAYLOAD = 8192,
	SIM_QPS_PER_BLOCK = 256,
	SIM_QP_BLOCKS = 0xffff, /* the next would hold the multicast QP number */
};

enum sim_call {
	/* Comes first. struct sim_hello; replies with struct sim_welcome and the board. */
	SIM_CALL_HELLO,
	/* The fabric lasts while any session that has held it is open, and has not released it. */
	SIM_CALL_REF,
	/* The result is the number of holders that are left. */
	SIM_CALL_UNREF,
	/* The session gets a new number, and keeps all else. Replies with struct sim_welcome. */
	SIM_CALL_RENUMBER,
	/* Control commands as text. Replies with text that explains a failure, and their output. */
	SIM_CALL_CONTROL,

	/* Described in cm_protocol.h. */
	SIM_CALL_CM_OPEN,
	SIM_CALL_CM_COMMAND,

	/* Described in verbs_protocol.h. */
	SIM_CALL_CLAIM_QPS,
	SIM_CALL_WATCH_DEVICE,
	SIM_CALL_ATTACH,
	SIM_CALL_DETACH,
	SIM_CALL_LIST_GROUP,

	SIM_CALL_COUNT
};

struct sim_hello {
	uint32_t version;
	uint32_t page_size;
};

struct sim_welcome {
	uint32_t session; /* never 0, and never used again */
};

/* Memory that the fabric writes, and that the others can only read. */
struct sim_topology_page {
	uint64_t seed;
	/* Odd while the topology is being changed. */
	atomic_uint sequence;
	struct sim_topology topology;
	/* Grows whenever a QP is attached to a multicast group, or leaves one. */
	atomic_uint groups_sequence;
	/* The session that has each block of QP numbers, or 0. */
	atomic_uint qp_owners[SIM_QP_BLOCKS];
};

/*
 * What libibverbs asks of the fabric. Data never passes through it.
 *
 * SIM_CALL_CLAIM_QPS     The result is a block of QP numbers, until the session ends.
 * SIM_CALL_WATCH_DEVICE  struct sim_watch, and a packet socket that gets struct sim_device_event.
 * SIM_CALL_ATTACH        struct sim_attachment.
 * SIM_CALL_DETACH        The same.
 * SIM_CALL_LIST_GROUP    struct sim_group. Replies with an array of struct sim_member.
 */

#define SIM_EVERY_DEVICE UINT32_MAX

enum {
	/* Each of these is for one session. */
	SIM_MAX_QP_BLOCKS = 256,
	SIM_MAX_WATCHES = 1024,
	SIM_MAX_ATTACHMENTS = 4096,

	SIM_MAX_MEMBERS = 256, /* of one group */
};

struct sim_watch {
	uint32_t device_index;
};

struct sim_device_event {
	uint32_t type; /* enum ibv_event_type */
	uint32_t port;
};

struct sim_group {
	union ibv_gid gid;
	uint32_t lid; /* 0 on RoCE */
	uint32_t on_infiniband;
};

struct sim_member {
	uint32_t qp_number;
	uint32_t device_index;
};

struct sim_attachment {
	struct sim_group group;
	struct sim_member member;
};

_Static_assert(SIM_MAX_MEMBERS * sizeof(struct sim_member) <= SIM_MAX_PAYLOAD, "a group is listed");

/* caller.c */

struct sim_exchange {
	const void *request;
	size_t request_size;
	const int *request_fd; /* NULL for none; it stays the caller's */
	void *reply;
	size_t reply_size; /* the room; becomes the length */
	int *reply_fd;	   /* NULL if none is wanted; gets -1 if none came */
};

/* The call's result; -ENODEV once the fabric has gone. */
int sim_call_on(int fd, enum sim_call call, struct sim_exchange *exchange);

/* Returns the session's descriptor. `page_fd` may be NULL. -EPROTO: another version's fabric. */
int sim_open_session(const char *fabric, struct sim_welcome *welcome, int *page_fd);

#endif
