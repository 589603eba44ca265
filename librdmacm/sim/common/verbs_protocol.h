/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What libibverbs asks of the fabric. Data never passes through it.
 *
 * SIM_CALL_CLAIM_QPS     The result is a block of QP numbers, until the session ends.
 * SIM_CALL_WATCH_DEVICE  struct sim_watch, and a packet socket that gets struct sim_device_event.
 * SIM_CALL_ATTACH        struct sim_attachment.
 * SIM_CALL_DETACH        The same.
 * SIM_CALL_LIST_GROUP    struct sim_group. Replies with an array of struct sim_member.
 */
#ifndef SIM_COMMON_VERBS_PROTOCOL_H
#define SIM_COMMON_VERBS_PROTOCOL_H

#include "sim/common/protocol.h"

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

#endif
