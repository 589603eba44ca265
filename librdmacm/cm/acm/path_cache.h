/* SPDX-License-Identifier: BSD-2-Clause */
/* The subnet administrator's recent answers. Each function takes the cache's own lock. No I/O. */
#ifndef CM_ACM_PATH_CACHE_H
#define CM_ACM_PATH_CACHE_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* All that the kernel puts in a path query, and what the answer assumes of the local port. */
struct path_key {
	union ibv_gid sgid;
	union ibv_gid dgid;
	__be64 service_id;
	__be32 flowinfo;
	__be16 pkey;
	uint16_t family;
	uint16_t lid;
	uint16_t sm_lid;
	uint8_t type_of_service;
	uint8_t lmc;
	uint8_t mtu;
	uint8_t width;
	uint8_t speed;
	uint8_t unused[7]; /* so that there is no padding */
};

/* `id` must have resolved its addresses, and be on `port`. */
struct path_key path_key_of(const struct rdma_cm_id *id, uint8_t type_of_service,
			    const struct ibv_port_attr *port);
bool path_key_equals(const struct path_key *a, const struct path_key *b);
uint32_t path_key_hash(const struct path_key *key);

/* Finds a path for the key that arrived after the time `since`. */
bool path_cache_find(const struct path_key *key, int64_t since, struct ibv_path_data *path);

/*
 * Stores a path, which may evict another. `arrived_at` is the earliest time at which the answer can
 * have arrived. Ignores a path that does not join the key's ends.
 */
void path_cache_keep(const struct path_key *key, const struct ibv_path_data *path,
		     int64_t arrived_at);

void path_cache_drop(const struct path_key *key);

#endif
