/* SPDX-License-Identifier: BSD-2-Clause */
/* Registering memory. */
#include "sim/verbs/memory.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

enum {
	KNOWN_ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS | IBV_ACCESS_MW_BIND |
		       IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB |
		       IBV_ACCESS_OPTIONAL_RANGE,
	ADVICE_PREFETCH_NO_FAULT = 2,
};

static int check_access(unsigned int access)
{
	if (access & ~(unsigned int)KNOWN_ACCESS)
		return verbs_refuse(EINVAL, "access flags %#x are unknown", access);
	if (access & REMOTE_CHANGES && !(access & IBV_ACCESS_LOCAL_WRITE))
		return verbs_refuse(EINVAL,
				    "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too");
	return 0;
}

static int check_region(const struct region *region)
{
	const char *why = NULL;
	int ret = check_access(region->access);

	if (ret)
		return ret;
	if ((region->start ^ region->iova) & (uintptr_t)(getpagesize() - 1))
		return verbs_refuse(EINVAL, "an iova must have its address's offset in the page");
	if (region->length > UINTPTR_MAX - region->start)
		return verbs_refuse(EINVAL, "the region wraps around the address space");
	if (region->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	ret = mapping_check(region->start, (size_t)region->length,
			    region->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND), &why);
	if (ret == -EFAULT)
		verbs_trace("%llu bytes at %#lx cannot be registered: %s",
			    (unsigned long long)region->length, (unsigned long)region->start, why);
	return ret;
}

/* An on-demand region pins nothing, and follows whatever is mapped at the time of each access. */
static int pin(struct mr *mr, const struct region *region)
{
	int ret;

	if (region->access & IBV_ACCESS_ON_DEMAND) {
		mr->watch = (struct watch){ .flags = WATCH_DOUBTFUL };
		return 0;
	}
	ret = mapping_lock(mr, region->start, (size_t)region->length);
	if (ret)
		return ret;
	ret = watch_add(&mr->watch, region->start, (size_t)region->length);
	if (ret)
		mapping_unlock(mr);
	return ret;
}

static void unpin(struct mr *mr)
{
	watch_remove(&mr->watch);
	mapping_unlock(mr);
}

static void install(struct mr *mr, struct ibv_pd *pd, struct region region)
{
	struct sim_resource *record = object_record(mr);

	region.domain = pd_of(pd)->domain;
	region.mr = mr;
	region.tag = (uint8_t)mr->key;
	if (region.access & IBV_ACCESS_ZERO_BASED)
		region.iova = 0;
	*key_slot(mr->key) = region;
	mr->pd = pd;
	pd_count_user(pd, 1);
	mr->ibv.pd = pd;
	mr->ibv.addr = (void *)region.start;
	mr->ibv.length = (size_t)region.length;
	mr->ibv.lkey = record->lkey = mr->key;
	mr->ibv.rkey = record->rkey = mr->key;
	record->size = region.length;
	object_set_parent(mr, pd);
}

static struct mr *create(struct ibv_pd *pd, const struct region *region, bool pins, int *ret)
{
	struct mr *mr = object_new(pd->context, OBJECT_MR, sizeof(*mr), ret);

	if (!mr)
		return NULL;
	*ret = pins ? pin(mr, region) : 0;
	if (!*ret)
		*ret = key_allocate(&mr->key);
	if (*ret) {
		unpin(mr);
		object_free(mr);
		return NULL;
	}
	mr->ibv.context = pd->context;
	mr->ibv.handle = object_handle(pd->context);
	install(mr, pd, *region);
	return mr;
}

static struct region describe(void *start, size_t length, uint64_t iova, unsigned int access)
{
	return (struct region){ .kind = REGION_MEMORY,
				.start = (uintptr_t)start,
				.iova = iova,
				.length = length,
				.access = access };
}

API struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    unsigned int access)
{
	const struct region region = describe(addr, length, iova, access);
	int ret = check_region(&region);
	struct mr *mr;

	verbs_enter();
	mr = ret ? NULL : create(pd, &region, true, &ret);
	return verbs_leave_with(mr, ret);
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

struct ibv_mr *mr_register_owned(struct ibv_pd *pd, void *start, size_t length, unsigned int access,
				 unsigned int *users, int *ret)
{
	const struct region region = describe(start, length, 0, access);
	struct mr *mr;

	*ret = check_access(access);
	mr = *ret ? NULL : create(pd, &region, false, ret);
	if (!mr)
		return NULL;
	mr->ibv.addr = NULL;
	mr->owner_users = users;
	++*users;
	return &mr->ibv;
}

struct ibv_mr *operation_alloc_null_mr(struct ibv_pd *pd)
{
	const struct region region = { .kind = REGION_NULL,
				       .length = UINT64_MAX,
				       .access = IBV_ACCESS_LOCAL_WRITE };
	struct mr *mr;
	int ret;

	verbs_enter();
	mr = create(pd, &region, false, &ret);
	return verbs_leave_with(mr, ret);
}

static int check_unbound(const struct mr *mr)
{
	return mr->windows ? verbs_refuse(EBUSY, "%u memory windows are still bound to the MR",
					  mr->windows)
			   : 0;
}

/* After a failure, the MR keeps its old range. */
static int reregister(struct mr *mr, struct ibv_pd *pd, const struct region *region)
{
	const struct region old = *key_slot(mr->key);
	int ret = context_check(pd->context);

	if (!ret)
		ret = check_unbound(mr);
	if (!ret)
		ret = check_region(region);
	if (ret)
		return ret;
	unpin(mr);
	ret = pin(mr, region);
	if (ret) {
		if (pin(mr, &old))
			mr->watch.flags = WATCH_DOUBTFUL;
		return ret;
	}
	pd_count_user(mr->pd, -1);
	install(mr, pd, *region);
	return 0;
}

API int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		     int access)
{
	struct mr *own = container_of(mr, struct mr, ibv);
	struct region region;

	verbs_enter();
	region = *key_slot(own->key);
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = own->pd;
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		region.start = (uintptr_t)addr;
		region.length = length;
	}
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION || region.access & IBV_ACCESS_ZERO_BASED)
		region.iova = region.start;
	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		region.access = (unsigned int)access;
	if (!flags || flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || !pd || pd->context != mr->context ||
	    !region.start || !region.length || region.kind != REGION_MEMORY || own->owner_users) {
		verbs_leave(verbs_refuse(EINVAL,
					 "ibv_rereg_mr() needs an ordinary MR, and what its "
					 "flags say has changed"));
		return IBV_REREG_MR_ERR_INPUT;
	}
	return verbs_leave(reregister(own, pd, &region)) ? IBV_REREG_MR_ERR_CMD : 0;
}

static void retire(struct mr *mr)
{
	if (!mr->key)
		return;
	key_free(mr->key);
	mr->key = 0;
	unpin(mr);
}

void mr_retire_all(struct ibv_context *context)
{
	for (struct mr *mr = NULL; (mr = object_next(OBJECT_MR, mr));)
		if (mr->ibv.context == context)
			retire(mr);
}

API int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct mr *own = container_of(mr, struct mr, ibv);
	int ret;

	verbs_enter();
	ret = check_unbound(own);
	if (ret)
		return verbs_leave(ret);
	retire(own);
	pd_count_user(own->pd, -1);
	if (own->owner_users)
		--*own->owner_users;
	object_free(own);
	return verbs_leave(0);
}

static int prefetch(struct ibv_pd *pd, unsigned int advice, bool waits, const struct ibv_sge *sge)
{
	const struct region *region = key_region(sge->lkey);
	const bool for_writing = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	const char *why = NULL;

	if (!region || region->kind != REGION_MEMORY)
		return verbs_refuse(ENOENT, "no MR has the key %#x", sge->lkey);
	if (!(region->access & IBV_ACCESS_ON_DEMAND))
		return verbs_refuse(EINVAL, "only an on-demand MR can be prefetched");
	if (region->domain != pd_of(pd)->domain ||
	    (for_writing && !(region->access & IBV_ACCESS_LOCAL_WRITE)))
		return verbs_refuse(EPERM, "the MR belongs to another PD, or cannot be written");
	if (!region_covers(region, sge->addr, sge->length))
		return verbs_refuse(EFAULT, "the range to prefetch is outside the MR's bounds");
	if (advice != ADVICE_PREFETCH_NO_FAULT &&
	    mapping_check(region->start + (uintptr_t)(sge->addr - region->iova), sge->length,
			  for_writing, &why) == -EFAULT &&
	    waits)
		return verbs_refuse(EFAULT, "the range cannot be prefetched: %s", why);
	return 0;
}

int operation_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
			struct ibv_sge *list, uint32_t count)
{
	int ret;

	verbs_enter();
	ret = context_check(pd->context);
	if (!ret && (unsigned int)advice > ADVICE_PREFETCH_NO_FAULT)
		ret = verbs_refuse(EOPNOTSUPP, "there is no advice %d", (int)advice);
	if (!ret && (!count || flags & ~(uint32_t)IBV_ADVISE_MR_FLAG_FLUSH))
		ret = verbs_refuse(EINVAL, "advice needs a range, and known flags");
	for (uint32_t i = 0; !ret && i < count; i++)
		ret = prefetch(pd, advice, flags, &list[i]);
	return verbs_leave(ret);
}
