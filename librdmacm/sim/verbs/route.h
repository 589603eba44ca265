/* SPDX-License-Identifier: BSD-2-Clause */
/* Address vectors and handles, and the ports that they lead to. */
#ifndef SIM_VERBS_ROUTE_H
#define SIM_VERBS_ROUTE_H

#include "sim/verbs/context.h"

/* An address vector, with the source GID that its index stood for when it was given. */
struct vector {
	struct ibv_ah_attr attr;
	union ibv_gid source;
};

struct ah {
	struct ibv_ah ibv;
	struct vector vector;
};

struct route {
	const char *obstacle; /* why packets are lost, or NULL */
	uint32_t from;	      /* both as port_id() */
	uint32_t to;
	uint16_t source_lid;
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

int vector_make(struct ibv_context *context, const struct ibv_ah_attr *attr, struct vector *vector);

/* From that port of the context's device, as the topology is now. */
struct route route_find(struct ibv_context *context, unsigned int port,
			const struct vector *vector);

#endif
