/* SPDX-License-Identifier: BSD-2-Clause */
/* The id's QP. Both take the id's lock. */
#ifndef CM_QP_QP_H
#define CM_QP_QP_H

#include "cm/id/id.h"

int qp_create(struct id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int qp_destroy(struct id *id);

/* The rest need the lock. */

/* Checks the caller's PD, or puts the id's in place of NULL. */
int qp_choose_pd(const struct id *id, struct ibv_pd **pd);

#endif
