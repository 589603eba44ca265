/* SPDX-License-Identifier: BSD-2-Clause */
/* Registered memory on pages of its own, so that pinning and remote access touch no other data. */
#ifndef RSOCKET_CORE_REGION_H
#define RSOCKET_CORE_REGION_H

#include <infiniband/verbs.h>
#include <stdbool.h>

struct region {
	uint8_t *bytes; /* NULL if the region is not open */
	size_t size;
	struct ibv_mr *mr;
	bool is_optional;
};

/*
 * The memory is zeroed. It is always locally writable, so that no page is still copy-on-write when
 * it is pinned.
 */
int region_open(struct region *region, struct ibv_pd *pd, size_t size, unsigned int access);

/*
 * Opens a region that a socket could do without, of `size` bytes or of a half, a quarter and so on,
 * but of more than `least`. Such regions take no more than a quarter of RLIMIT_MEMLOCK, which
 * leaves the rest for new connections.
 */
bool region_open_optional(struct region *region, struct ibv_pd *pd, size_t size, size_t least,
			  unsigned int access);

/*
 * Replaces an optional region with one of twice its size, and moves the old one to `former`. Such
 * growth leaves half of that quarter to other sockets.
 */
bool region_double(struct region *region, struct region *former, unsigned int access);
void region_close(struct region *region);

/* Splits the first `size` bytes off. Neither part may be closed. */
static inline struct region region_split(struct region *rest, size_t size)
{
	const struct region part = { .bytes = rest->bytes, .size = size, .mr = rest->mr };

	rest->bytes += size;
	rest->size -= size;
	return part;
}

static inline struct ibv_sge region_sge(const struct region *region, size_t offset, uint32_t size)
{
	return (struct ibv_sge){ (uintptr_t)(region->bytes + offset), size, region->mr->lkey };
}

/* Calls ibv_reg_mr(), and traces the reason for a failure. */
int region_register(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access,
		    struct ibv_mr **mr);

#endif
