/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies what the kernel knows of an id into its public fields. All need the id's lock. */
#ifndef CM_ID_QUERY_H
#define CM_ID_QUERY_H

#include "cm/id/id.h"

/* Both addresses and the pkey; also the device, its PD and the port, once there is one. */
int query_addresses(struct id *id);

int query_paths(struct id *id);

/* As query_addresses(), with the GIDs. `family` is the id's, or AF_UNSPEC if that is unknown. */
int query_bound(struct id *id, int family);
/* The same, but iWARP shows no GIDs here. */
int query_resolved(struct id *id, int family);
/* The same, with any GIDs and paths. */
int query_requested(struct id *id, int family);

#endif
