/* SPDX-License-Identifier: BSD-2-Clause */
/* This process's QPs by number, and the owners of other numbers. */
#ifndef SIM_VERBS_QP_TABLE_H
#define SIM_VERBS_QP_TABLE_H

#include "sim/verbs/qp.h"

/* Gives it its number. */
int qp_table_add(struct qp *qp);
void qp_table_remove(const struct qp *qp);

struct qp *qp_table_find(uint32_t number);

bool qp_table_is_empty(void);

/* Start with NULL. The last one may have been removed meanwhile. */
struct qp *qp_table_next(const struct qp *last);

/* A session, or 0. */
uint32_t qp_table_owner(uint32_t number);

/* In a forked child: the numbers stay the parent's. */
void qp_table_forget(void);

#endif
