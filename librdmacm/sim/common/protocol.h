/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The calls that a process makes to the daemon. A call is one packet on the process's session
 * socket, and the daemon replies at once. A request is a call number and a payload, a reply is a
 * result and a payload, and each may carry a descriptor. Both ends come from one build, so the
 * format is not stable.
 */
#ifndef SIM_COMMON_PROTOCOL_H
#define SIM_COMMON_PROTOCOL_H

#include <stdatomic.h>

#include "sim/common/links.h"
#include "sim/common/topology.h"

/* The launcher sets this to the fabric's name, which all of its socket names contain. */
#define SIM_FABRIC_VARIABLE "RDMA_SIM_FABRIC"

#define SIM_CALLS_SOCKET   "calls"
#define SIM_ACM_SOCKET	   "acm"
#define SIM_NETLINK_SOCKET "netlink"

enum {
	SIM_PROTOCOL_VERSION = 3,
	SIM_FABRIC_SIZE = 64,
	SIM_MAX_PAYLOAD = 8192,
	SIM_QPS_PER_BLOCK = 256,
	SIM_QP_BLOCKS = 0xffff, /* one more block would contain the multicast QP number */
	/* Marks the sockets that stand for device nodes. No ordinary socket has this mode. */
	SIM_NODE_MODE = 0666,
};

enum sim_service {
	SIM_SERVICE_CALLS,
	SIM_SERVICE_ACM,
	SIM_SERVICE_NETLINK,
	SIM_SERVICES
};

/* Where a client has connected from. */
enum sim_origin {
	SIM_FROM_OWN,	  /* the daemon's network namespace, on a fabric without --hosts */
	SIM_FROM_OUTSIDE, /* the namespace in which a fabric with --hosts was started */
	SIM_FROM_HOST,
	SIM_FROM_FILE,	/* anywhere, through a named fabric's socket file */
	SIM_FROM_GUEST, /* a namespace that has joined with SIM_CALL_ADD_LISTENER */
};

enum sim_call {
	/* Comes first: struct sim_hello. Replies with struct sim_welcome and the page's memfd. */
	SIM_CALL_HELLO,
	/* Takes a reference to the daemon, which exits when the last one is dropped or closed. */
	SIM_CALL_REF,
	/* Drops the session's reference. The result is the number of references left. */
	SIM_CALL_UNREF,
	/* Gives the session a new number. Replies with struct sim_welcome. */
	SIM_CALL_RENUMBER,
	/* Runs control commands. Replies with any error's text, and their output's memfd. */
	SIM_CALL_CONTROL,

	/* Described in cm_protocol.h. */
	SIM_CALL_CM_OPEN,
	SIM_CALL_CM_COMMAND,

	/* The verbs calls, described below. */
	SIM_CALL_CLAIM_QPS,
	SIM_CALL_WATCH_DEVICE,
	SIM_CALL_ATTACH,
	SIM_CALL_DETACH,
	SIM_CALL_LIST_GROUP,

	/* Takes the memfd of the session's usage page (usage.h), which replaces any earlier one. */
	SIM_CALL_SHARE_USAGE,
	/* Takes a port's slot as a uint32_t. Replies with struct sim_counters. */
	SIM_CALL_COUNTERS,

	/* Replies with the memfd of struct sim_queues_page (links.h). */
	SIM_CALL_OPEN_QUEUES,
	/* Counts a work request. The result is the status with which a fault ends it, or 0. */
	SIM_CALL_COUNT_WORK,

	/* Takes the descriptor of the capture file, which is written until the fabric ends. */
	SIM_CALL_START_CAPTURE,
	/* Takes struct wire_message (capture.h) and its payload. */
	SIM_CALL_CAPTURE,
	/* The result is the error that has ended the capture early, or 0. */
	SIM_CALL_CHECK_CAPTURE,

	/* Takes a type as an int32_t. Replies with a Unix socket in the daemon's namespace. */
	SIM_CALL_OPEN_SOCKET,
	/* Takes struct sim_namespace, and replies with its descriptor. */
	SIM_CALL_OPEN_NAMESPACE,
	/* Takes struct sim_new_listener and a socket, which lasts while it or this has sessions. */
	SIM_CALL_ADD_LISTENER,

	SIM_CALL_COUNT
};

struct sim_hello {
	uint32_t version;
	uint32_t page_size;
};

struct sim_welcome {
	uint32_t session; /* never 0, and never used again */
	uint32_t host;
	uint32_t origin; /* an enum sim_origin */
	char fabric[SIM_FABRIC_SIZE];
};

enum sim_namespace_type {
	SIM_NETWORK_NAMESPACE,
	SIM_USER_NAMESPACE, /* all hosts have the same */
	SIM_IPC_NAMESPACE,
};

struct sim_namespace {
	uint32_t host;
	uint32_t type;
};

struct sim_new_listener {
	uint32_t host;
	uint32_t service;
};

/* Shared memory that the daemon writes and every simulated process maps read-only. */
struct sim_topology_page {
	uint64_t seed;
	/* Odd while the topology is being changed. */
	atomic_uint sequence;
	struct sim_topology topology;
	/* Grows whenever a QP is attached to a multicast group, or leaves one. */
	atomic_uint groups_sequence;
	/* The session that owns each block of QP numbers, or 0. */
	atomic_uint qp_owners[SIM_QP_BLOCKS];
	struct sim_links links;
	atomic_bool acm_is_stopped[SIM_MAX_HOSTS];
};

/*
 * The verbs calls. Data never passes through the daemon.
 *
 * SIM_CALL_CLAIM_QPS returns a block of QP numbers, which the session owns until it ends.
 * SIM_CALL_WATCH_DEVICE takes struct sim_watch and a socket for struct sim_device_event.
 * SIM_CALL_ATTACH and SIM_CALL_DETACH take struct sim_attachment.
 * SIM_CALL_LIST_GROUP takes struct sim_group, and replies with an array of struct sim_member.
 */

#define SIM_EVERY_DEVICE UINT32_MAX

enum {
	/* Limits for each session. */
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
	const int *request_fd; /* a descriptor to send a copy of, or NULL */
	void *reply;
	size_t reply_size; /* in: the buffer's size; out: the reply's length */
	int *reply_fd;	   /* gets the reply's descriptor or -1; may be NULL */
};

/* Makes one call on a session and returns its result, or -ENODEV if the daemon has exited. */
int sim_call_on(int fd, enum sim_call call, struct sim_exchange *exchange);

/* Returns the session's socket; -EPROTO if the versions differ. `page_fd` may be NULL. */
int sim_open_session(const char *fabric, struct sim_welcome *welcome, int *page_fd);

/* As sim_open_session(), on a socket that is connected already. Closes it on failure. */
int sim_greet(int fd, struct sim_welcome *welcome, int *page_fd);

/* Returns a listening socket for the service, in this process's namespace. */
int sim_listen_for(const char *fabric, enum sim_service service);

#endif
