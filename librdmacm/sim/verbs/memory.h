/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory regions and windows, their keys, and copying through them. */
#ifndef SIM_VERBS_MEMORY_H
#define SIM_VERBS_MEMORY_H

#include "sim/verbs/objects.h"
#include "sim/verbs/watch.h"

/* memory.c */

enum {
	REMOTE_CHANGES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	REMOTE_RIGHTS = REMOTE_CHANGES | IBV_ACCESS_REMOTE_READ,
};

enum region_kind {
	REGION_FREE,
	REGION_MEMORY,
	REGION_NULL, /* reads as zeros, and discards what is written */
	REGION_WINDOW_1,
	REGION_WINDOW_2,
};

/* What a key stands for. This is a private copy, since a program may write to its struct ibv_mr. */
struct region {
	const struct pd *domain;
	struct mr *mr; /* a window's is NULL while it is unbound */
	uintptr_t start;
	uint64_t iova;
	uint64_t length;
	unsigned int access;
	uint32_t qp_number; /* the QP that a type 2 window is bound to */
	uint32_t next_free; /* the next free slot's index, plus 1 */
	uint8_t kind;
	uint8_t tag;
};

struct mr {
	struct ibv_mr ibv;
	uint32_t key;
	struct ibv_pd *pd;
	struct watch watch;
	size_t locked_pages;
	unsigned int generation; /* of the process whose locked memory those pages count for */
	unsigned int windows;
	unsigned int *owner_users; /* the count of a DM's regions, or NULL */
};

/* A key is a slot number and a tag in its low byte. The tag changes when the slot is reused. */
int key_allocate(uint32_t *key);
void key_free(uint32_t key);

/* The slot of a key with any tag, or NULL. It lasts until the next key_allocate(). */
struct region *key_slot(uint32_t key);

/* As key_slot(), but NULL unless the slot is in use with that tag. */
struct region *key_region(uint32_t key);

static inline bool region_covers(const struct region *region, uint64_t address, uint64_t length)
{
	return address >= region->iova && length <= region->length &&
	       address - region->iova <= region->length - length;
}

/* A peer's operation on `length` bytes at `address`, of which a part is to be copied now. */
struct remote_access {
	const struct ibv_pd *pd;
	uint32_t qp_number;
	uint32_t key;
	unsigned int right;
	uint64_t address;
	uint32_t length;
	uint32_t part_offset;
	uint32_t part_size;
};

/* Finds the part, or returns the rule that was broken. Call watch_leave() after the copy. */
const char *memory_translate(const struct remote_access *access, char **part);

/* `size` bytes at `offset` in a scatter/gather list, which must be long enough. */
struct sge_range {
	const struct ibv_pd *pd;
	const struct ibv_sge *list;
	uint32_t offset;
	uint32_t size;
};

/* These four return the rule that was broken, or NULL. */
const char *memory_check(struct sge_range range);
const char *memory_gather(struct sge_range range, void *to);
const char *memory_scatter(struct sge_range range, const void *from);
const char *memory_hash(struct sge_range range, uint64_t *hash);

/* Adds bytes to a hash, which is meant to show accidental changes. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

/* Copies so that the last bytes are written last, for programs that poll them. */
void memory_place(void *to, const void *from, size_t size);

/* mapping.c */

/* Faults the range in, as pinning does. On -EFAULT the reason is in `*why`. */
int mapping_check(uintptr_t start, size_t length, bool for_writing, const char **why);

/* Counts the range's pages as locked memory. -ENOMEM beyond the limit. */
int mapping_lock(struct mr *mr, uintptr_t start, size_t length);
void mapping_unlock(struct mr *mr);

/* mr.c */

/* Registers the simulator's own memory, and counts the MR in `*users`. Needs the verbs lock. */
struct ibv_mr *mr_register_owned(struct ibv_pd *pd, void *start, size_t length, unsigned int access,
				 unsigned int *users, int *ret);

/* Disables the MRs of a context that is being closed. */
void mr_retire_all(struct ibv_context *context);

/* window.c */

struct window_bind {
	uint32_t window_key;
	uint32_t mr_key;
	uint64_t address;
	uint64_t length;
	unsigned int access;
};

bool windows_exist(void);

/* These two return the rule that was broken, or NULL. A peer may invalidate only its own QP's. */
const char *window_bind(const struct ibv_qp *qp, const struct window_bind *bind, uint32_t new_key);
const char *window_invalidate(const struct ibv_pd *pd, uint32_t key, const struct ibv_qp *peers_qp);

void windows_retire_all(struct ibv_context *context);

#endif
