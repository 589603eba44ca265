/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory regions, and copying through them. */
#include "sim/verbs/objects.h"

#include <stdlib.h>
#include <sys/param.h>

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* A key is a slot number and a tag. The tag changes when the slot is reused. */
enum {
	TAG_BITS = 8,
	FIRST_SLOT_NUMBER = 0x100,
	MAX_SLOTS = 1 << 23,
	REMOTE_CHANGES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	KNOWN_ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_CHANGES | IBV_ACCESS_REMOTE_READ |
		       IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND |
		       IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE,
};

/* A private copy of an MR's attributes, since a program may write to its struct ibv_mr. */
struct region {
	struct ibv_pd *pd; /* NULL in a free slot */
	char *start;
	uint64_t iova;
	uint64_t length;
	unsigned int access;
	uint32_t next_free; /* the next free slot's index, plus 1 */
	uint8_t tag;
};

struct mr {
	struct ibv_mr ibv;
	uint32_t slot;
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

static int check_region(const struct region *region)
{
	const uintptr_t start = (uintptr_t)region->start;

	if (region->access & ~(unsigned int)KNOWN_ACCESS)
		return verbs_refuse(EINVAL, "access flags %#x are unknown", region->access);
	if (region->access & REMOTE_CHANGES && !(region->access & IBV_ACCESS_LOCAL_WRITE))
		return verbs_refuse(EINVAL,
				    "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too");
	if (region->access & IBV_ACCESS_ON_DEMAND)
		return verbs_refuse(EOPNOTSUPP, "on-demand paging is not simulated");
	if ((start ^ region->iova) & (uintptr_t)(getpagesize() - 1))
		return verbs_refuse(EINVAL, "an iova must have its address's offset in the page");
	if (region->length > UINTPTR_MAX - start)
		return verbs_refuse(EINVAL, "the region wraps around the address space");
	return mapping_check(region->start, (size_t)region->length,
			     region->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
}

static void install(struct mr *mr, struct region region)
{
	region.tag = regions[mr->slot].tag;
	if (region.access & IBV_ACCESS_ZERO_BASED)
		region.iova = 0;
	regions[mr->slot] = region;
	pd_of(region.pd)->users++;
	mr->ibv.pd = region.pd;
	mr->ibv.addr = region.start;
	mr->ibv.length = (size_t)region.length;
	mr->ibv.lkey = (FIRST_SLOT_NUMBER + mr->slot) << TAG_BITS | region.tag;
	mr->ibv.rkey = mr->ibv.lkey;
}

API struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    unsigned int access)
{
	const struct region region = { pd, addr, iova, length, access, 0, 0 };
	int ret = check_region(&region);
	struct mr *mr;

	verbs_enter();
	mr = ret ? NULL : object_new(pd->context, OBJECT_MR, sizeof(*mr), &ret);
	if (!mr)
		return verbs_leave_with(NULL, ret);
	ret = take_slot(&mr->slot);
	if (ret) {
		object_free(pd->context, OBJECT_MR, mr);
		return verbs_leave_with(NULL, ret);
	}
	mr->ibv.context = pd->context;
	mr->ibv.handle = object_handle(pd->context);
	install(mr, region);
	return verbs_leave_with(mr, 0);
}

API struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				   int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned int)access);
}

API struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned int)access);
}

API int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		     int access)
{
	struct mr *own = container_of(mr, struct mr, ibv);
	struct region region;
	int ret;

	verbs_enter();
	region = regions[own->slot];
	if (flags & IBV_REREG_MR_CHANGE_PD)
		region.pd = pd;
	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		region.access = (unsigned int)access;
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		region.start = addr;
		region.length = length;
	}
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION ||
	    regions[own->slot].access & IBV_ACCESS_ZERO_BASED)
		region.iova = (uintptr_t)region.start;
	if (!flags || flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || !region.pd ||
	    region.pd->context != mr->context || !region.start || !region.length) {
		verbs_leave(verbs_refuse(EINVAL,
					 "ibv_rereg_mr() lacks what its flags say has changed"));
		return IBV_REREG_MR_ERR_INPUT;
	}
	ret = context_check(mr->context);
	if (!ret)
		ret = check_region(&region);
	if (ret) {
		verbs_leave(ret);
		return IBV_REREG_MR_ERR_CMD;
	}
	pd_of(regions[own->slot].pd)->users--;
	install(own, region);
	return verbs_leave(0);
}

API int ibv_dereg_mr(struct ibv_mr *mr)
{
	const uint32_t slot = container_of(mr, struct mr, ibv)->slot;

	verbs_enter();
	pd_of(regions[slot].pd)->users--;
	/* An odd step visits every tag, and a large one avoids the old key's neighbours. */
	regions[slot] = (struct region){ .next_free = first_free,
					 .tag = (uint8_t)(regions[slot].tag + 37) };
	first_free = slot + 1;
	object_free(mr->context, OBJECT_MR, mr);
	return verbs_leave(0);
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

void *memory_translate(const struct ibv_pd *pd, uint32_t key, uint64_t address, uint64_t length,
		       unsigned int access, const char **why)
{
	const uint32_t slot = (key >> TAG_BITS) - FIRST_SLOT_NUMBER;
	const struct region *region = slot < slot_count ? &regions[slot] : NULL;

	if (!region || !region->pd || region->tag != (uint8_t)key)
		*why = "no MR has that key";
	else if (region->pd != pd)
		*why = "the MR belongs to another PD";
	else if (access & ~region->access)
		*why = missing_right(access);
	else if (address < region->iova || length > region->length ||
		 address - region->iova > region->length - length)
		*why = "the range is outside the MR's bounds";
	else
		return region->start + (address - region->iova);
	return NULL;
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

/* Checks the range's keys, and copies it to `to` or from `from` if either is not NULL. */
static const char *walk(struct sge_range range, unsigned int access, char *to, const char *from)
{
	const char *why = NULL;

	for (uint32_t done = 0; done < range.size; range.list++) {
		uint32_t size;
		void *memory;

		if (range.offset >= range.list->length) {
			range.offset -= range.list->length;
			continue;
		}
		size = MIN(range.list->length - range.offset, range.size - done);
		memory = memory_translate(range.pd, range.list->lkey,
					  range.list->addr + range.offset, size, access, &why);
		if (!memory)
			return why;
		if (to)
			memcpy(to + done, memory, size);
		if (from)
			memcpy(memory, from + done, size);
		done += size;
		range.offset = 0;
	}
	return NULL;
}

const char *memory_check(struct sge_range range, unsigned int access)
{
	return walk(range, access, NULL, NULL);
}

const char *memory_gather(struct sge_range range, void *to)
{
	return walk(range, 0, to, NULL);
}

const char *memory_scatter(struct sge_range range, const void *from)
{
	return walk(range, IBV_ACCESS_LOCAL_WRITE, NULL, from);
}
