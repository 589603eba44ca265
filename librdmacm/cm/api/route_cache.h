/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Routes that come from the subnet administrator, with as few queries as possible.
 * The calls need the id's lock. `ttl` is the greatest age of an answer, or 0 for no cache.
 */
#ifndef CM_API_ROUTE_CACHE_H
#define CM_API_ROUTE_CACHE_H

#include "cm/id/id.h"

/* False if no cached path could be installed. */
bool route_from_cache(struct id *id, int64_t ttl);

/* Installs a cached path, or follows another id's query, or has the kernel ask. */
int route_ask_administrator(struct id *id, int timeout_ms, int64_t ttl);

#endif
