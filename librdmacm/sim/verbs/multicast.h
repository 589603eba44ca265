/* SPDX-License-Identifier: BSD-2-Clause */
/* The QPs that are attached to multicast groups. */
#ifndef SIM_VERBS_MULTICAST_H
#define SIM_VERBS_MULTICAST_H

#include "sim/verbs/qp.h"

struct members {
	struct sim_group group;
	unsigned int version;
	uint32_t count;
	struct sim_member list[SIM_MAX_MEMBERS];
};

/* Of the whole fabric. The result lasts until the next call. */
const struct members *multicast_members(const struct qp *sender, const struct ibv_ah_attr *attr);

void multicast_detach_all(struct qp *qp);

#endif
