/* SPDX-License-Identifier: BSD-2-Clause */
/* The IP addresses of ports, and the interfaces that they lie on. */
#ifndef SIM_DAEMON_ADDRESSES_H
#define SIM_DAEMON_ADDRESSES_H

#include "sim/daemon/ports.h"

/* Takes "host", "loopback" or IP[/LENGTH] [interface NAME] [pkey PKEY], and gives it to the port.
 */
int addresses_take(struct script *script, struct slot slot);

/* Those by which the library chooses this port. They need no network. */
int addresses_add_loopback(struct script *script, struct slot slot);

int addresses_command(struct script *script);

/* Returns `text`. */
const char *addresses_text(const union sockaddr_any *ip, char text[INET6_ADDRSTRLEN]);

#endif
