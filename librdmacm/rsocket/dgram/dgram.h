/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A datagram socket is a kernel UDP socket, and a UD QP for each local address in use. The first
 * datagrams go by UDP and tell each end the other's QP. So do those that no QP can carry.
 */
#ifndef RSOCKET_DGRAM_DGRAM_H
#define RSOCKET_DGRAM_DGRAM_H

#include "rsocket/core/socket.h"

/* `fd` is the UDP socket, which the caller then gives to rsock_publish(). */
int dgram_create(int family, int fd, struct rsock **sock);

#endif
