/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The usage page: a sealed memfd in which a process counts traffic and lists its verbs objects.
 * Each process writes its own page with plain stores, and the daemon reads it on demand. The
 * daemon's mapping outlives the process, so no count is lost.
 */
#ifndef SIM_COMMON_USAGE_H
#define SIM_COMMON_USAGE_H

#include <fcntl.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "sim/common/topology.h"

#define SIM_USAGE_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

enum sim_direction {
	SIM_SENT,
	SIM_RECEIVED,
	SIM_DIRECTIONS
};

enum sim_counter {
	SIM_MESSAGES,
	SIM_BYTES,	/* of payload */
	SIM_PACKETS,	/* of at most one MTU, as on a wire */
	SIM_MULTICASTS, /* the messages, and so packets, that were multicast */
	SIM_COUNTERS
};

/* The reply to SIM_CALL_COUNTERS. */
struct sim_counters {
	uint64_t values[SIM_DIRECTIONS][SIM_COUNTERS];
};

enum sim_resource_kind {
	SIM_RESOURCE_NONE,
	SIM_RESOURCE_CONTEXT,
	SIM_RESOURCE_PD,
	SIM_RESOURCE_MR,
	SIM_RESOURCE_CQ,
	SIM_RESOURCE_SRQ,
	SIM_RESOURCE_QP,
};

/* A verbs object, as `rdma resource` shows it. Fields that a kind lacks are 0. */
struct sim_resource {
	uint8_t kind;
	uint8_t type;  /* a QP's enum ibv_qp_type, or an SRQ's enum ibv_srq_type */
	uint8_t state; /* a QP's enum ibv_qp_state */
	uint8_t port;  /* a QP's, once it has one */
	uint32_t device_index;
	/* The usage_entry.index of the context of a PD or CQ, or of the PD of an MR, SRQ or QP. */
	uint32_t parent;
	uint32_t users; /* of a PD or CQ */
	uint32_t qp_number;
	uint32_t remote_qp_number;
	uint32_t sq_psn;
	uint32_t rq_psn;
	uint32_t lkey;
	uint32_t rkey;
	alignas(8) uint64_t size; /* an MR's bytes, or a CQ's entries */
};

struct sim_usage_page {
	alignas(8) _Atomic uint64_t counters[SIM_PORT_SLOTS][SIM_DIRECTIONS][SIM_COUNTERS];
	struct sim_resource resources[];
};

_Static_assert(sizeof(struct sim_resource) == 48, "the same in 32-bit programs");

enum {
	SIM_MAX_RESOURCES = 1 << 22, /* of one process */
};

static inline size_t sim_usage_size(uint32_t resources)
{
	return sizeof(struct sim_usage_page) + resources * sizeof(struct sim_resource);
}

#endif
