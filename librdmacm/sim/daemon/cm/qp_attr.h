/* SPDX-License-Identifier: BSD-2-Clause */
/* The attributes with which an id's QP goes to its next state. */
#ifndef SIM_DAEMON_CM_QP_ATTR_H
#define SIM_DAEMON_CM_QP_ATTR_H

#include "sim/daemon/cm/id.h"

/* `attr` starts as zeros. */
int qp_attr_for(struct cm_id *id, enum ibv_qp_state state, struct ib_uverbs_qp_attr *attr);

#endif
