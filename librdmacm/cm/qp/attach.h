/* SPDX-License-Identifier: BSD-2-Clause */
/* Attaches id->qp to the id's multicast groups. Both need the id's lock. */
#ifndef CM_QP_ATTACH_H
#define CM_QP_ATTACH_H

#include "cm/id/id.h"

/* Does nothing without a QP, or for a send-only member. */
int group_attach(struct membership *membership, const struct ibv_ah_attr *group);

int group_detach(const struct membership *membership);

#endif
