/* SPDX-License-Identifier: BSD-2-Clause */
/* Operations that several calls share. A function that takes an id needs the id's lock. */
#ifndef CM_API_OPERATIONS_H
#define CM_API_OPERATIONS_H

#include "cm/id/id.h"

/*
 * Resolves a name with the system's resolver. `hints` may be NULL. If the resolver fails, `*code`
 * is its own error code; otherwise `*code` is 0.
 */
int addrinfo_resolve(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **result, int *code);

/*
 * Adds an InfiniBand route, from ibacm or from a local port, to a list of one active entry. The
 * list may gain an AF_IB twin of that entry. Finding no route is no error.
 */
int addrinfo_add_route(struct rdma_addrinfo **list, const struct rdma_addrinfo *hints);

int resolve_bind(struct id *id, const struct sockaddr *addr);

/* The next three wait for their event if the id is synchronous. */

int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms);
int route_resolve(struct id *id, int timeout_ms);

/* Installs a route that is already known: an array of struct ibv_path_data. */
int route_install(struct id *id, const void *paths, size_t size);

#endif
