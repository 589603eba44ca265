// SPDX-License-Identifier: GPL-2.0
/* Completion queues. */
#include <rdma/uverbs_ioctl.h>

#include "memib.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
#define create_cq_context uverbs_attr_bundle
#else
#define create_cq_context ib_udata
#endif

static struct ib_wc *entry(const struct memib_cq *cq, u32 index)
{
	return &cq->ring[(cq->head + index) % cq->ib.cqe];
}

/* Handlers poll and post, so they cannot be called under the lock. */
static void notify(struct work_struct *work)
{
	struct memib_cq *cq = container_of(work, struct memib_cq, notify);
	int owed = atomic_xchg(&cq->notifications_owed, 0);

	/* IPoIB's handler raises a soft interrupt, which runs when they are enabled again. */
	local_bh_disable();
	while (cq->ib.comp_handler && owed--)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	local_bh_enable();
}

static void report_overrun(struct memib_cq *cq)
{
	struct ib_event event = {
		.device = cq->ib.device,
		.element.cq = &cq->ib,
		.event = IB_EVENT_CQ_ERR,
	};

	if (!cq->overrun && cq->ib.event_handler)
		cq->ib.event_handler(&event, cq->ib.cq_context);
	cq->overrun = true;
}

void memib_cq_add(struct memib_cq *cq, const struct ib_wc *wc, bool solicited)
{
	if (cq->count == cq->ib.cqe) {
		report_overrun(cq);
		return;
	}
	*entry(cq, cq->count++) = *wc;
	if (cq->armed == IB_CQ_NEXT_COMP || (cq->armed && (solicited || wc->status))) {
		cq->armed = 0;
		atomic_inc(&cq->notifications_owed);
		schedule_work(&cq->notify);
	}
}

/* A completion points to its QP, so it must not outlive it. */
void memib_cq_purge(struct memib_cq *cq, const struct memib_qp *qp)
{
	u32 kept = 0;

	for (u32 index = 0; index < cq->count; index++) {
		if (entry(cq, index)->qp != &qp->ib)
			*entry(cq, kept++) = *entry(cq, index);
	}
	cq->count = kept;
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct create_cq_context *context)
{
	struct memib_cq *cq = to_memib(cq, ibcq);

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > MEMIB_MAX_CQE)
		return -EINVAL;
	ibcq->cqe = attr->cqe;
	INIT_WORK(&cq->notify, notify);
	cq->ring = kvmalloc_array(attr->cqe, sizeof(*cq->ring), GFP_KERNEL);
	return cq->ring ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct memib_cq *cq = to_memib(cq, ibcq);

	cancel_work_sync(&cq->notify);
	kvfree(cq->ring);
	return 0;
}

static void hand_out(struct ib_wc *wc)
{
	struct memib_qp *qp = to_memib(qp, wc->qp);
	const bool is_send = !(wc->opcode & IB_WC_RECV);

	if (is_send)
		qp->sends_polled = wc->vendor_err;
	wc->vendor_err = 0;
	/* The opcode of a failed completion is undefined. */
	if (wc->status && memib_is_strict(queues, qp))
		wc->opcode = is_send ? IB_WC_RECV : IB_WC_SEND;
}

static int poll_cq(struct ib_cq *ibcq, int wanted, struct ib_wc *wc)
{
	struct memib_cq *cq = to_memib(cq, ibcq);
	unsigned long flags;
	int found;

	spin_lock_irqsave(&memib_lock, flags);
	for (found = 0; found < wanted && cq->count; found++) {
		wc[found] = *entry(cq, 0);
		hand_out(&wc[found]);
		cq->head = (cq->head + 1) % ibcq->cqe;
		cq->count--;
	}
	spin_unlock_irqrestore(&memib_lock, flags);
	return found;
}

static int req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags request)
{
	struct memib_cq *cq = to_memib(cq, ibcq);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&memib_lock, flags);
	if (cq->armed != IB_CQ_NEXT_COMP)
		cq->armed = request & IB_CQ_SOLICITED_MASK;
	missed = (request & IB_CQ_REPORT_MISSED_EVENTS) && cq->count;
	spin_unlock_irqrestore(&memib_lock, flags);
	return missed;
}

const struct ib_device_ops memib_cq_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, memib_cq, ib),
};
