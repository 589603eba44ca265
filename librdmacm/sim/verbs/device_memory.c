/* SPDX-License-Identifier: BSD-2-Clause */
/* Device memory, which here is memory whose address the program is never told. */
#include "sim/verbs/memory.h"

/* mlx5 copies only whole words of this size. */
enum {
	COPY_UNIT = 4
};

struct device_memory {
	struct ibv_dm ibv;
	char padding[PROVIDER_PADDING];
	unsigned int users;
	size_t size;
	uint64_t words[];
};

static struct device_memory *memory_of(struct ibv_dm *dm)
{
	return container_of(dm, struct device_memory, ibv);
}

static int check_range(const struct device_memory *memory, uint64_t offset, size_t length)
{
	if (offset > memory->size || length > memory->size - offset)
		return verbs_refuse(EFAULT, "the range is outside the %zu bytes of device memory",
				    memory->size);
	return 0;
}

static int check_copy(const struct device_memory *memory, uint64_t offset, size_t length)
{
	const int ret = check_range(memory, offset, length);

	if (!ret && (offset % COPY_UNIT || length % COPY_UNIT))
		return verbs_refuse(EINVAL, "device memory is copied in aligned units of %d bytes",
				    COPY_UNIT);
	return ret;
}

static int copy_to_device(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
	const int ret = check_copy(memory_of(dm), offset, length);

	verbs_enter();
	if (!ret && length)
		memcpy((char *)memory_of(dm)->words + offset, from, length);
	return verbs_leave(ret);
}

static int copy_from_device(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	const int ret = check_copy(memory_of(dm), offset, length);

	verbs_enter();
	if (!ret && length)
		memcpy(to, (char *)memory_of(dm)->words + offset, length);
	return verbs_leave(ret);
}

static int check_request(const struct context *context, const struct ibv_alloc_dm_attr *attr)
{
	if (attr->comp_mask || !attr->length || attr->length > MAX_DEVICE_MEMORY)
		return verbs_refuse(EINVAL, "device memory has 1 to %d bytes, and no attributes",
				    MAX_DEVICE_MEMORY);
	if (attr->length > MAX_DEVICE_MEMORY - context->device_memory)
		return verbs_refuse(ENOMEM, "only %zu bytes of device memory are left",
				    MAX_DEVICE_MEMORY - context->device_memory);
	return 0;
}

struct ibv_dm *operation_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct device_memory *memory;
	int ret;

	verbs_enter();
	ret = check_request(context_of(context), attr);
	memory = ret ? NULL : object_new(context, OBJECT_DM, sizeof(*memory) + attr->length, &ret);
	if (!memory)
		return verbs_leave_with(NULL, ret);
	memory->ibv.context = context;
	memory->ibv.memcpy_to_dm = copy_to_device;
	memory->ibv.memcpy_from_dm = copy_from_device;
	memory->size = attr->length;
	context_of(context)->device_memory += memory->size;
	return verbs_leave_with(memory, 0);
}

int operation_free_dm(struct ibv_dm *dm)
{
	struct device_memory *memory = memory_of(dm);

	verbs_enter();
	if (memory->users)
		return verbs_leave(
			verbs_refuse(EBUSY, "the device memory still has %u MRs", memory->users));
	context_of(dm->context)->device_memory -= memory->size;
	object_free(memory);
	return verbs_leave(0);
}

struct ibv_mr *operation_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				   size_t length, unsigned int access)
{
	struct device_memory *memory = memory_of(dm);
	struct ibv_mr *mr;
	int ret;

	verbs_enter();
	if (check_range(memory, offset, length))
		return verbs_leave_with(NULL, -EINVAL);
	if (!(access & IBV_ACCESS_ZERO_BASED) || access & IBV_ACCESS_ON_DEMAND ||
	    pd->context != dm->context)
		return verbs_leave_with(
			NULL,
			verbs_refuse(EINVAL, "an MR of device memory must be zero-based, not on "
					     "demand, and in the same context"));
	mr = mr_register_owned(pd, (char *)memory->words + offset, length, access, &memory->users,
			       &ret);
	return verbs_leave_with(mr, ret);
}
