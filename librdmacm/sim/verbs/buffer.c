/* SPDX-License-Identifier: BSD-2-Clause */
/* The buffers of ibv_alloc_buf(), and the other ways to register memory that libibverbs 65 has. */
#include "sim/verbs/newer_verbs.h"

#include <unistd.h>

struct ibv_buf {
	char *start;
	size_t size;
};

API void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf)
{
	struct ibv_buf *own;
	void *start;

	(void)pd;
	if (!size) {
		errno = -verbs_refuse(EINVAL, "a buffer needs a size");
		return NULL;
	}
	own = malloc(sizeof(*own));
	if (!own || posix_memalign(&start, (size_t)getpagesize(), size)) {
		free(own);
		errno = ENOMEM;
		return NULL;
	}
	*own = (struct ibv_buf){ start, size };
	*buf = own;
	return start;
}

API void ibv_free_buf(struct ibv_buf *buf)
{
	if (buf)
		free(buf->start);
	free(buf);
}

static bool holds(const struct ibv_buf *buf, const void *addr, size_t length)
{
	return buf && length <= buf->size &&
	       (uintptr_t)addr - (uintptr_t)buf->start <= buf->size - length;
}

static struct ibv_mr *register_memory(struct ibv_pd *pd, const struct mr_init_attr *attr)
{
	const uint64_t mask = attr->comp_mask;

	if (mask & ~(uint64_t)(MR_MASK_IOVA | MR_MASK_ADDR | MR_MASK_BUF))
		errno = -verbs_refuse(EOPNOTSUPP, "dma-bufs and DMA handles are not simulated");
	else if (!(mask & MR_MASK_ADDR))
		errno = -verbs_refuse(EINVAL, "an MR needs IBV_REG_MR_MASK_ADDR");
	else if (mask & MR_MASK_BUF && !holds(attr->buf, attr->addr, attr->length))
		errno = -verbs_refuse(EINVAL, "the range to register is outside its buffer");
	else
		return ibv_reg_mr_iova2(pd, attr->addr, attr->length,
					mask & MR_MASK_IOVA ? attr->iova : (uintptr_t)attr->addr,
					(unsigned int)attr->access);
	return NULL;
}

API struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *mr_init_attr)
{
	return register_memory(pd, (const void *)mr_init_attr);
}

API struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
				  int access)
{
	return register_memory(pd, &(struct mr_init_attr){ .length = length,
							   .access = access,
							   .comp_mask = MR_MASK_ADDR | MR_MASK_BUF,
							   .addr = addr,
							   .buf = buf });
}
