// SPDX-License-Identifier: GPL-2.0
/* Memory regions, and copies between them. */
#include <linux/xarray.h>
#include <rdma/ib_umem.h>

#include "memib.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
#define ib_umem_get ib_umem_get_va
#endif

struct memib_mr {
	struct ib_mr ib;
	int access;
	/* The fields below are unset in a DMA region, whose addresses are the kernel's own. */
	struct ib_umem *umem;
	struct page **pages;
	u64 iova;
};

/* By key; a region's local and remote keys are the same. */
static DEFINE_XARRAY_ALLOC1(regions);

static void free_region(struct memib_mr *mr)
{
	ib_umem_release(mr->umem);
	kvfree(mr->pages);
	kfree(mr);
}

static int pin_pages(struct memib_mr *mr, struct ib_device *device, u64 start, u64 length)
{
	struct ib_umem *umem = ib_umem_get(device, start, length, mr->access);
	struct sg_page_iter iterator;
	size_t count = 0;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;
	mr->pages = kvcalloc(ib_umem_num_pages(umem), sizeof(*mr->pages), GFP_KERNEL);
	if (!mr->pages)
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iterator, 0)
		mr->pages[count++] = sg_page_iter_page(&iterator);
	return 0;
}

static struct memib_mr *new_region(struct ib_pd *pd, int access)
{
	struct memib_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	if (mr) {
		mr->ib.pd = pd;
		mr->access = access;
	}
	return mr;
}

/* Frees the region on failure. */
static struct ib_mr *publish_region(struct memib_mr *mr)
{
	static u32 next;
	int error = xa_alloc_cyclic(&regions, &mr->ib.lkey, mr, xa_limit_31b, &next, GFP_KERNEL);

	if (error < 0) {
		free_region(mr);
		return ERR_PTR(error);
	}
	mr->ib.rkey = mr->ib.lkey;
	return &mr->ib;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	struct memib_mr *mr = new_region(pd, access);

	return mr ? publish_region(mr) : ERR_PTR(-ENOMEM);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
				 struct ib_dmah *dma_handle,
#endif
				 struct ib_udata *udata)
{
	struct memib_mr *mr = new_region(pd, access);
	int error;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->iova = iova;
	error = pin_pages(mr, pd->device, start, length);
	if (error) {
		free_region(mr);
		return ERR_PTR(error);
	}
	return publish_region(mr);
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	xa_erase(&regions, ibmr->lkey);
	/* Wait for a copy that has already found the region. */
	spin_lock_irq(&memib_lock);
	spin_unlock_irq(&memib_lock);
	free_region(to_memib(mr, ibmr));
	return 0;
}

static bool covers(const struct memib_mr *mr, const struct ib_sge *sge)
{
	return sge->addr >= mr->iova && sge->length <= mr->umem->length &&
	       sge->addr - mr->iova <= mr->umem->length - sge->length;
}

/* The address of a byte, or NULL if it is out of bounds. Cuts *length to what is contiguous. */
static void *locate(const struct memib_buffer *buffer, u32 offset, u32 *length)
{
	const struct ib_sge *sge = buffer->sges;
	const struct memib_mr *mr;
	int left = buffer->sge_count;
	u64 position;

	if (buffer->direct)
		return buffer->direct + offset;
	for (; left && offset >= sge->length; left--, sge++)
		offset -= sge->length;
	mr = left ? xa_load(&regions, sge->lkey) : NULL;
	if (!mr || mr->ib.pd != buffer->pd || (mr->access & buffer->access) != buffer->access)
		return NULL;
	*length = min(*length, sge->length - offset);
	if (!mr->umem)
		return (void *)(uintptr_t)(sge->addr + offset);
	if (!covers(mr, sge))
		return NULL;
	position = ib_umem_offset(mr->umem) + (sge->addr - mr->iova) + offset;
	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(position));
	return page_address(mr->pages[position >> PAGE_SHIFT]) + offset_in_page(position);
}

enum memib_copy_result memib_copy(const struct memib_buffer *target, u32 target_offset,
				  const struct memib_buffer *source, u32 length)
{
	for (u32 done = 0; done < length;) {
		u32 piece = length - done;
		const void *from = locate(source, done, &piece);
		void *to = locate(target, target_offset + done, &piece);

		if (!from)
			return MEMIB_BAD_SOURCE;
		if (!to)
			return MEMIB_BAD_TARGET;
		memmove(to, from, piece);
		done += piece;
	}
	return MEMIB_COPIED;
}

const struct ib_device_ops memib_memory_ops = {
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
};
