/* SPDX-License-Identifier: BSD-2-Clause */
/* Moves a QP through its states. All need the id's lock; all but the first act on id->qp. */
#ifndef CM_QP_QP_STATE_H
#define CM_QP_QP_STATE_H

#include "cm/id/id.h"

/* Readies a new QP: a connected one for receives, a UD one for sends too. */
int qp_start(struct id *id, struct ibv_qp *qp);

/* Moves to RTS, with the read depths of `accepted`, or the kernel's if that is NULL. */
int qp_connect(const struct id *id, const struct ucma_abi_conn_param *accepted);

/* These two do nothing without a QP. */
int qp_fail(const struct id *id);
int qp_stop_for_disconnect(const struct id *id);

#endif
