/* SPDX-License-Identifier: BSD-2-Clause */
/* The 40 bytes in front of a datagram. On RoCE over IPv4, the last 20 are an IPv4 header. */
#ifndef SIM_VERBS_GRH_H
#define SIM_VERBS_GRH_H

#include "sim/verbs/route.h"

enum {
	GRH_SIZE = 40
};

_Static_assert(sizeof(struct ibv_grh) == GRH_SIZE, "the GRH");

void grh_write(void *to, const struct vector *vector, bool on_infiniband, uint32_t payload_size);

/* False if it is not a header. */
bool grh_read(const void *from, bool on_infiniband, struct ibv_grh *grh);

#endif
