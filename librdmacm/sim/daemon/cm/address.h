/* SPDX-License-Identifier: BSD-2-Clause */
/* Address resolution: which port an id uses, and which port it talks to. */
#ifndef SIM_DAEMON_CM_ADDRESS_H
#define SIM_DAEMON_CM_ADDRESS_H

#include "sim/daemon/cm/id.h"

/* `src` counts only for an id that is not bound. Its family may be 0. */
int address_resolve(struct cm_id *id, const union sockaddr_any *src, const union sockaddr_any *dst,
		    uint32_t timeout_ms, bool may_bind_low_ports);

/* For when a port or an address has come: resolutions that had no answer may have one now. */
void address_ask_again(void);

#endif
