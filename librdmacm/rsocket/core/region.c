// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/region.h"

#include <sys/mman.h>

#include "common/macros.h"
#include "common/trace.h"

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

void region_close(struct region *region)
{
	if (!region->bytes)
		return;
	ibv_dereg_mr(region->mr);
	munmap(region->bytes, region->size);
	*region = (struct region){ 0 };
}
