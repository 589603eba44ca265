/* SPDX-License-Identifier: BSD-2-Clause */
/* Registered memory on pages of its own, so that fork() and the peer meet nothing else there. */
#ifndef RSOCKET_CORE_REGION_H
#define RSOCKET_CORE_REGION_H

#include <infiniband/verbs.h>

struct region {
	uint8_t *bytes; /* NULL if it is not open */
	size_t size;
	struct ibv_mr *mr;
};

/* Zeroed. Always locally writable, so that no page is still shared when it is pinned. */
int region_open(struct region *region, struct ibv_pd *pd, size_t size, unsigned int access);
void region_close(struct region *region);

static inline struct ibv_sge region_sge(const struct region *region, size_t offset, uint32_t size)
{
	return (struct ibv_sge){ (uintptr_t)(region->bytes + offset), size, region->mr->lkey };
}

/* ibv_reg_mr(), with a reason in the trace. */
int region_register(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access,
		    struct ibv_mr **mr);

#endif
