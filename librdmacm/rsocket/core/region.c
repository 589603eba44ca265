// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/region.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/fork.h"
#include "common/macros.h"
#include "common/trace.h"

static struct lock lock;
static size_t optional_bytes;

/* A child of fork() has none of its parent's pinned memory. */
static void forget_in_child(void)
{
	optional_bytes = 0;
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

int region_register(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access,
		    struct ibv_mr **mr)
{
	int ret;

	*mr = verbs_new((ibv_reg_mr)(pd, bytes, size, (int)access));
	if (*mr)
		return 0;
	ret = creation_error();
	trace_error(NULL, "cannot register %zu bytes: %s%s", size, trace_result(ret),
		    ret == -ENOMEM ? "; raise ulimit -l, or use smaller buffers" : "");
	return ret;
}

int region_open(struct region *region, struct ibv_pd *pd, size_t size, unsigned int access)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int ret;

	if (bytes == MAP_FAILED)
		return -ENOMEM;
	ret = region_register(pd, bytes, size, access | IBV_ACCESS_LOCAL_WRITE, &region->mr);
	if (ret) {
		munmap(bytes, size);
		return ret;
	}
	region->bytes = bytes;
	region->size = size;
	return 0;
}

/* Root normally has CAP_IPC_LOCK, which lifts the limit. */
static rlim_t optional_limit(void)
{
	struct rlimit limit;

	return !geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) ? RLIM_INFINITY : limit.rlim_cur / 4;
}

static bool reserve(size_t size, rlim_t limit)
{
	bool fits;

	lock_acquire(&lock);
	fits = optional_bytes + size <= limit;
	optional_bytes += fits ? size : 0;
	lock_release(&lock);
	return fits;
}

static void unreserve(size_t size)
{
	lock_acquire(&lock);
	optional_bytes -= size;
	lock_release(&lock);
}

static bool open_within(struct region *region, struct ibv_pd *pd, size_t size, unsigned int access,
			rlim_t limit)
{
	if (!reserve(size, limit))
		return false;
	region->is_optional = !region_open(region, pd, size, access);
	if (!region->is_optional)
		unreserve(size);
	return region->is_optional;
}

bool region_open_optional(struct region *region, struct ibv_pd *pd, size_t size, size_t least,
			  unsigned int access)
{
	const rlim_t limit = optional_limit();

	for (; size > least; size /= 2)
		if (open_within(region, pd, size, access, limit))
			return true;
	return false;
}

bool region_double(struct region *region, struct region *former, unsigned int access)
{
	/* The former region is about to be closed, so it does not count against the half. */
	const rlim_t limit = optional_limit() / 2 + region->size;
	struct region doubled = { 0 };

	if (!open_within(&doubled, region->mr->pd, 2 * region->size, access, limit))
		return false;
	*former = *region;
	*region = doubled;
	return true;
}

void region_close(struct region *region)
{
	if (!region->bytes)
		return;
	if (region->is_optional)
		unreserve(region->size);
	ibv_dereg_mr(region->mr);
	munmap(region->bytes, region->size);
	*region = (struct region){ 0 };
}
