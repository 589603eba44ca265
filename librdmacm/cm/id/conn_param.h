/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks the caller's connection parameters and puts them in the kernel's form. The kernel would
 * answer a bad accept by rejecting the peer. All need the id's lock, and a device.
 */
#ifndef CM_ID_CONN_PARAM_H
#define CM_ID_CONN_PARAM_H

#include "cm/id/id.h"

/* `given` may be NULL. */
int conn_param_for_connect(const struct id *id, const struct rdma_conn_param *given,
			   struct ucma_abi_conn_param *param);
int conn_param_for_accept(const struct id *id, const struct rdma_conn_param *given,
			  struct ucma_abi_conn_param *param);

int conn_param_check_reject(const struct id *id, size_t size);

#endif
