/* SPDX-License-Identifier: BSD-2-Clause */
/* Name resolution through the system's resolver. */
#ifndef CM_API_ADDRINFO_H
#define CM_API_ADDRINFO_H

#include <rdma/rdma_cma.h>

/* `hints` may be NULL. If the resolver fails, `*code` is its own error code; otherwise it is 0. */
int addrinfo_resolve(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **result, int *code);

#endif
