/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds an InfiniBand route, from ibacm or from a local port, to what rdma_getaddrinfo() returns. */
#ifndef CM_API_ADDRINFO_ROUTE_H
#define CM_API_ADDRINFO_ROUTE_H

#include <rdma/rdma_cma.h>

/* `*list` is one active entry, and may gain an AF_IB twin. Finding no route is no error. */
int addrinfo_add_route(struct rdma_addrinfo **list, const struct rdma_addrinfo *hints);

#endif
