/* SPDX-License-Identifier: BSD-2-Clause */
/* The subnet administrator's multicast groups. The first join makes one; the last leave ends it. */
#ifndef SIM_DAEMON_CM_GROUPS_H
#define SIM_DAEMON_CM_GROUPS_H

#include <infiniband/verbs.h>

#include "common/list.h"

struct cm_group {
	struct list_node link;
	union ibv_gid mgid;
	uint16_t lid;
	uint32_t qkey;
	uint32_t members;
};

/* An MGID of zeros asks for a new one. Returns NULL, and sets `cause`, if the join is refused. */
struct cm_group *groups_join(const union ibv_gid *mgid, uint32_t qkey, const char **cause);
void groups_leave(struct cm_group *group);

uint64_t groups_join_count(void);

#endif
