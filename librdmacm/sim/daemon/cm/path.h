/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading and making path records, which ids keep in the wire format. */
#ifndef SIM_DAEMON_CM_PATH_H
#define SIM_DAEMON_CM_PATH_H

#include "sim/daemon/cm/id.h"

enum {
	PATH_FLAGS = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
	PATH_FLOW_LABEL_MASK = 0xfffff,
	ROCE_HOP_LIMIT = 64,
};

/* The MTU, rate and lifetime bytes each hold a selector above a value. */
static inline uint8_t path_value(uint8_t selected)
{
	return selected & 0x3f;
}

static inline uint8_t path_exactly(unsigned int value)
{
	return (uint8_t)(2 << 6 | path_value((uint8_t)value));
}

static inline __be32 path_flow_and_hops(uint32_t flow_label, uint8_t hop_limit)
{
	return htobe32((flow_label & PATH_FLOW_LABEL_MASK) << 8 | hop_limit);
}

struct ib_user_path_rec path_for_user(const struct ibv_path_record *path);

/* The address handle for sending along the id's path. */
struct ib_uverbs_ah_attr path_address_handle(const struct cm_id *id);

/* How long the sender waits for an acknowledgement, as an exponent: there, a pause, and back. */
uint8_t path_ack_timeout(const struct cm_id *id);

/* The path that the receiver of this id's request learns from it. */
struct ibv_path_record path_back_to(const struct cm_id *sender);

#endif
