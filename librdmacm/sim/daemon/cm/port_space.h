/* SPDX-License-Identifier: BSD-2-Clause */
/* The port spaces: who owns which port, and who may share one. */
#ifndef SIM_DAEMON_CM_PORT_SPACE_H
#define SIM_DAEMON_CM_PORT_SPACE_H

#include "sim/daemon/cm/id.h"

/* Takes the port that the id's source names, or chooses one, and completes the source. */
int port_space_take(struct cm_id *id, bool may_bind_low_ports);
void port_space_release(struct cm_id *id);

/* Whether the id may have its port beside the other owners, if it no longer offers to share. */
int port_space_check_exclusive(const struct cm_id *id);

/* The ids that own a service ID's port, the oldest first. NULL if it is in no port space. */
const struct list *port_space_owners(uint64_t service);

#endif
