/* SPDX-License-Identifier: BSD-2-Clause */
/* An id's memberships of multicast groups. Which QPs get the datagrams is a matter for verbs. */
#ifndef SIM_DAEMON_CM_MULTICAST_H
#define SIM_DAEMON_CM_MULTICAST_H

#include "sim/daemon/cm/id.h"

int multicast_join(struct cm_id *id, const union sockaddr_any *addr, uint64_t uid,
		   uint32_t *handle);

int multicast_leave(const struct cm_channel *channel, uint32_t handle, uint32_t *events_read);
void multicast_leave_all(struct cm_id *id);

#endif
