/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies what the kernel knows of an id into its public fields. All need the id's lock. */
#ifndef QUERY_H
#define QUERY_H

#include "id.h"

/* Both addresses and the pkey; also the device, its PD and the port, once there is one. */
int query_addresses(struct id *id);

int query_gids(struct id *id);
int query_paths(struct id *id);

#endif
