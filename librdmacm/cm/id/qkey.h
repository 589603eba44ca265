/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The qkey of a datagram id on AF_IB, the only kind for which the kernel honours one. Its
 * INIT_QP_ATTR command would pin the id to the default, so the library sets such QPs up itself.
 * All need the id's lock.
 */
#ifndef CM_ID_QKEY_H
#define CM_ID_QKEY_H

#include "cm/id/id.h"

bool qkey_applies(const struct id *id);

/* The id's qkey, or the default if it has none. */
uint32_t qkey_current(const struct id *id);

/* RDMA_OPTION_ID_QKEY. id->qp follows at once. */
int qkey_choose(struct id *id, uint32_t qkey);

/* Stands in for INIT_QP_ATTR. */
int qkey_fill_qp_attr(const struct id *id, struct ibv_qp_attr *attr, int *mask);

/* These three do nothing for an id to which qkeys do not apply. */

/* The id is about to join a group, and groups use the default. */
int qkey_check_join(const struct id *id);

/* The kernel now holds the current qkey, for good. */
void qkey_settle(struct id *id);

/* Takes on the service's qkey. -EINVAL if another was expected. */
int qkey_adopt(struct id *id, uint32_t qkey);

#endif
