// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */
#include "memib.h"

static int create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	const struct ib_srq_attr *attr = &init->attr;

	/* Given an SRQ, IPoIB would fill it with 16 MiB a port, for a mode that is not in use. */
	if (!udata || init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!attr->max_wr || attr->max_wr > MEMIB_MAX_WR || attr->max_sge > MEMIB_MAX_SGE)
		return -EINVAL;
	memib_queue_init(&to_memib(srq, ibsrq)->receives, attr->max_wr, attr->max_sge);
	return 0;
}

static int modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		      struct ib_udata *udata)
{
	struct memib_srq *srq = to_memib(srq, ibsrq);

	if (mask != IB_SRQ_LIMIT || attr->srq_limit > srq->receives.capacity)
		return -EINVAL;
	spin_lock_irq(&memib_lock);
	srq->limit = attr->srq_limit;
	spin_unlock_irq(&memib_lock);
	return 0;
}

static int query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	const struct memib_srq *srq = to_memib(srq, ibsrq);

	attr->max_wr = srq->receives.capacity;
	attr->max_sge = srq->receives.max_sge;
	attr->srq_limit = READ_ONCE(srq->limit);
	return 0;
}

static int destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	memib_queue_clear(&to_memib(srq, ibsrq)->receives);
	return 0;
}

const struct ib_device_ops memib_srq_ops = {
	.create_srq = create_srq,
	.modify_srq = modify_srq,
	.query_srq = query_srq,
	.destroy_srq = destroy_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, memib_srq, ib),
};
