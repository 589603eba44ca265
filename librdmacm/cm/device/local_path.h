/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An InfiniBand port's path to itself, built from the port's own data. It takes no query to the
 * subnet administrator, and no multicast, which a fabric need not loop back to the sender.
 */
#ifndef CM_DEVICE_LOCAL_PATH_H
#define CM_DEVICE_LOCAL_PATH_H

#include "cm/device/port.h"

/* Fails with -ENETDOWN if the port is down or has no LID. */
int local_path_build(const struct port *port, const union ibv_gid *gid, __be16 pkey,
		     struct ibv_path_data *path);

/* Fails unless `dst` is on such a port, and a specific `src` on the same port and partition. */
int local_path_find(const union sockaddr_any *src, const union sockaddr_any *dst,
		    struct ibv_path_data *path);

#endif
