/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives an id its addresses and its route. All take the id's lock, and wait if it is synchronous.
 */
#ifndef RESOLVE_H
#define RESOLVE_H

#include "id.h"

int resolve_bind(struct id *id, const struct sockaddr *addr);
int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms);
int resolve_route(struct id *id, int timeout_ms);

/* Installs a route that is already known: an array of struct ibv_path_data. */
int resolve_with_paths(struct id *id, const void *paths, size_t size);

#endif
