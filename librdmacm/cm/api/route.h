/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds an id's route. On InfiniBand a port's path to itself is built locally, and any other is
 * asked of ibacm, then of the path cache, and then of the kernel.
 * Both take the id's lock, and wait if the id is synchronous.
 */
#ifndef CM_API_ROUTE_H
#define CM_API_ROUTE_H

#include "cm/id/id.h"

int route_resolve(struct id *id, int timeout_ms);

/* Installs a route that is already known: an array of struct ibv_path_data. */
int route_install(struct id *id, const void *paths, size_t size);

#endif
