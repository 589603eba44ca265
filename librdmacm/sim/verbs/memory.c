/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of keys, and copying through them. */
#include "sim/verbs/memory.h"

#include <sys/param.h>

enum {
	TAG_BITS = 8,
	FIRST_SLOT_NUMBER = 0x100,
	MAX_SLOTS = 1 << 23,
};

static struct region *regions;
static uint32_t slot_count;
static uint32_t slot_room;
static uint32_t first_free;

static int take_slot(uint32_t *slot)
{
	if (first_free) {
		*slot = first_free - 1;
		first_free = regions[*slot].next_free;
		return 0;
	}
	if (slot_count == slot_room) {
		const uint32_t room = slot_room ? 2 * slot_room : 64;
		struct region *grown =
			room > MAX_SLOTS ? NULL : realloc(regions, room * sizeof(*grown));

		if (!grown)
			return -ENOMEM;
		regions = grown;
		slot_room = room;
	}
	*slot = slot_count++;
	regions[*slot] = (struct region){ .tag = (uint8_t)verbs_random() };
	return 0;
}

int key_allocate(uint32_t *key)
{
	uint32_t slot;
	const int ret = take_slot(&slot);

	if (!ret)
		*key = (FIRST_SLOT_NUMBER + slot) << TAG_BITS | regions[slot].tag;
	return ret;
}

struct region *key_slot(uint32_t key)
{
	const uint32_t slot = (key >> TAG_BITS) - FIRST_SLOT_NUMBER;

	return slot < slot_count ? &regions[slot] : NULL;
}

struct region *key_region(uint32_t key)
{
	struct region *region = key_slot(key);

	return region && region->kind && region->tag == (uint8_t)key ? region : NULL;
}

void key_free(uint32_t key)
{
	struct region *region = key_slot(key);

	/* An odd step visits every tag, and a large one avoids the old key's neighbours. */
	*region = (struct region){ .next_free = first_free, .tag = (uint8_t)(region->tag + 37) };
	first_free = (uint32_t)(region - regions) + 1;
}

static const char *missing_right(unsigned int access)
{
	switch (access) {
	case IBV_ACCESS_REMOTE_WRITE:
		return "the MR lacks IBV_ACCESS_REMOTE_WRITE";
	case IBV_ACCESS_REMOTE_READ:
		return "the MR lacks IBV_ACCESS_REMOTE_READ";
	case IBV_ACCESS_REMOTE_ATOMIC:
		return "the MR lacks IBV_ACCESS_REMOTE_ATOMIC";
	default:
		return "the MR lacks IBV_ACCESS_LOCAL_WRITE";
	}
}

static const char *check_rights(const struct region *region, const struct ibv_pd *pd,
				uint64_t address, uint64_t length, unsigned int access)
{
	if (!region)
		return "no MR has that key";
	if (region->domain != ((const struct pd *)pd)->domain)
		return "the MR belongs to another PD";
	if (access & ~region->access)
		return missing_right(access);
	return region_covers(region, address, length) ? NULL
						      : "the range is outside the MR's bounds";
}

static const char *find_loss(const struct watch *watch, unsigned int flags, uintptr_t start,
			     size_t size, bool for_writing)
{
	const char *why = NULL;

	if (flags & WATCH_FREED)
		return "the memory was freed before ibv_dereg_mr()";
	if (flags & WATCH_UNMAPPED && start < watch->unmapped_end &&
	    start + size > watch->unmapped_start)
		return "the memory was unmapped before ibv_dereg_mr()";
	if (flags & WATCH_BELOW_BREAK && start + size > watch_heap_end())
		return "the memory was freed before ibv_dereg_mr(), and the heap has shrunk";
	if (flags & WATCH_DOUBTFUL && mapping_check(start, size, for_writing, &why) == -EFAULT)
		return why;
	return NULL;
}

/* Finds the memory for a range that has been checked, unless the program has taken it away. */
static inline const char *reach(const struct region *region, uint64_t address, size_t size,
				bool for_writing, char **memory)
{
	const uintptr_t start = region->start + (uintptr_t)(address - region->iova);
	const unsigned int flags = watch_enter(&region->mr->watch);

	*memory = (char *)start;
	return flags ? find_loss(&region->mr->watch, flags, start, size, for_writing) : NULL;
}

static const char *check_window(const struct region *window, const struct remote_access *access)
{
	if (!window->mr)
		return "the memory window is not bound";
	if (window->kind == REGION_WINDOW_2 && window->qp_number != access->qp_number)
		return "the memory window is bound to another QP";
	if (access->right & ~window->access)
		return "the memory window lacks that right";
	if (!region_covers(window, access->address, access->length))
		return "the range is outside the memory window";
	return NULL;
}

const char *memory_translate(const struct remote_access *access, char **part)
{
	const struct region *region = key_region(access->key);
	const char *why =
		region && region->kind >= REGION_WINDOW_1 ? check_window(region, access) : NULL;

	if (!why)
		why = check_rights(region, access->pd, access->address, access->length,
				   access->right);
	return why ? why
		   : reach(region, access->address + access->part_offset, access->part_size,
			   access->right != IBV_ACCESS_REMOTE_READ, part);
}

void memory_place(void *to, const void *from, size_t size)
{
	const size_t tail = size >= 8 ? 8 : 1;

	if (!size)
		return;
	memcpy(to, from, size - tail);
	/* A full fence, since memcpy() may use stores that are not ordered. */
	atomic_thread_fence(memory_order_seq_cst);
	if (tail == 8)
		memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
	else
		((char *)to)[size - 1] = ((const char *)from)[size - 1];
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + i, MIN(size - i, sizeof(word)));
		hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	return hash;
}

/* At most one is set. With none, only the keys are checked. */
struct copy {
	char *to;
	const char *from;
	uint64_t *hash;
};

static ALWAYS_INLINE const char *copy_part(const struct region *region, uint64_t address,
					   uint32_t size, struct copy copy, uint32_t done)
{
	const char *why;
	char *memory;

	if (region->kind == REGION_NULL) {
		if (copy.to)
			memset(copy.to + done, 0, size);
		return NULL;
	}
	why = reach(region, address, size, copy.from, &memory);
	if (!why && copy.to)
		memcpy(copy.to + done, memory, size);
	else if (!why && copy.from)
		memcpy(memory, copy.from + done, size);
	else if (!why)
		*copy.hash = hash_bytes(*copy.hash, memory, size);
	watch_leave();
	return why;
}

static ALWAYS_INLINE const char *walk(struct sge_range range, unsigned int access, struct copy copy)
{
	for (uint32_t done = 0; done < range.size; range.list++) {
		const uint64_t address = range.list->addr + range.offset;
		const struct region *region;
		const char *why;
		uint32_t size;

		if (range.offset >= range.list->length) {
			range.offset -= range.list->length;
			continue;
		}
		size = MIN(range.list->length - range.offset, range.size - done);
		region = key_region(range.list->lkey);
		if (region && region->kind >= REGION_WINDOW_1)
			return "a memory window has no lkey";
		why = check_rights(region, range.pd, address, size, access);
		if (!why && (copy.to || copy.from || copy.hash))
			why = copy_part(region, address, size, copy, done);
		if (why)
			return why;
		done += size;
		range.offset = 0;
	}
	return NULL;
}

const char *memory_check(struct sge_range range)
{
	return walk(range, 0, (struct copy){ 0 });
}

const char *memory_gather(struct sge_range range, void *to)
{
	return walk(range, 0, (struct copy){ .to = to });
}

const char *memory_scatter(struct sge_range range, const void *from)
{
	return walk(range, IBV_ACCESS_LOCAL_WRITE, (struct copy){ .from = from });
}

const char *memory_hash(struct sge_range range, uint64_t *hash)
{
	*hash = 0;
	return walk(range, 0, (struct copy){ .hash = hash });
}
