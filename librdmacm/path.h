/* SPDX-License-Identifier: BSD-2-Clause */
/* InfiniBand path records. No I/O. */
#ifndef PATH_H
#define PATH_H

#include <infiniband/sa.h>

/* Unpacks the subnet administrator's wire format into the form that id->route shows. */
struct ibv_sa_path_rec path_unpack(const struct ibv_path_data *data);

#endif
