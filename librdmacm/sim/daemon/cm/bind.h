/* SPDX-License-Identifier: BSD-2-Clause */
/* Giving an id its source address, its device and its port; and listening there. */
#ifndef SIM_DAEMON_CM_BIND_H
#define SIM_DAEMON_CM_BIND_H

#include "sim/daemon/cm/id.h"
#include "sim/daemon/cm/network.h"

/* `dst` may be NULL. It only lets connections to different peers share an ephemeral port. */
int bind_id(struct cm_id *id, const union sockaddr_any *src, const union sockaddr_any *dst,
	    bool may_bind_low_ports);

int bind_listen(struct cm_id *id, uint32_t backlog);

/* Puts the id on the port and interface that have this address. */
void bind_attach(struct cm_id *id, struct attachment attachment);

#endif
