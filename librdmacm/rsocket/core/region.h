/* SPDX-License-Identifier: BSD-2-Clause */
/* Registered memory on pages of its own, so that pinning and remote access touch no other data. */
#ifndef RSOCKET_CORE_REGION_H
#define RSOCKET_CORE_REGION_H

#include <infiniband/verbs.h>

struct region {
	uint8_t *bytes; /* NULL if the region is not open */
	size_t size;
	struct ibv_mr *mr;
};

/*
 * The memory is zeroed. It is always locally writable, so that no page is still copy-on-write when
 * it is pinned.
 */
int region_open(struct region *region, struct ibv_pd *pd, size_t size, unsigned int access);
void region_close(struct region *region);

static inline struct ibv_sge region_sge(const struct region *region, size_t offset, uint32_t size)
{
	return (struct ibv_sge){ (uintptr_t)(region->bytes + offset), size, region->mr->lkey };
}

/* Calls ibv_reg_mr(), and traces the reason for a failure. */
int region_register(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access,
		    struct ibv_mr **mr);

#endif
