/* SPDX-License-Identifier: GPL-2.0 */
/* Which QPs are attached to which multicast groups. */
#ifndef MEMIB_MULTICAST_H
#define MEMIB_MULTICAST_H

#include "memib.h"

extern const struct ib_device_ops memib_multicast_ops;

/* Whether a multicast datagram also reaches the port that sent it. */
extern bool memib_multicast_loop;

/* Calls deliver for each QP that gets what the port sends to the group. */
void memib_multicast(const struct memib_port *sender, const union ib_gid *mgid,
		     void (*deliver)(struct memib_qp *qp));
void memib_detach_all(struct memib_qp *qp);

#endif
