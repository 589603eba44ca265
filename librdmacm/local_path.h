/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An InfiniBand port's path to itself, built from the port's own data. It takes no query to the
 * subnet administrator, and no multicast, which a fabric need not loop back to the sender.
 */
#ifndef LOCAL_PATH_H
#define LOCAL_PATH_H

#include "port.h"

/* Fails with -ENETDOWN if the port is down or has no LID. */
int local_path_build(const struct port *port, const union ibv_gid *gid, __be16 pkey,
		     struct ibv_path_data *path);

/* Fails unless `dst`, and `src` too if it is specific, is an IP address or GID of one such port. */
int local_path_find(const union sockaddr_any *src, const union sockaddr_any *dst,
		    struct ibv_path_data *path);

#endif
