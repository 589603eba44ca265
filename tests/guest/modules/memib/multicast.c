// SPDX-License-Identifier: GPL-2.0
#include "multicast.h"

#include <linux/hashtable.h>
#include <linux/jhash.h>

struct attachment {
	struct hlist_node group_link;
	struct list_head qp_link;
	struct memib_qp *qp;
	union ib_gid mgid;
};

bool memib_multicast_loop = true;

static DEFINE_HASHTABLE(attachments, 8);

static u32 hash_mgid(const union ib_gid *mgid)
{
	return jhash(mgid, sizeof(*mgid), 0);
}

static bool is_for(const struct attachment *attachment, const union ib_gid *mgid)
{
	return !memcmp(&attachment->mgid, mgid, sizeof(*mgid));
}

void memib_multicast(const struct memib_port *sender, const union ib_gid *mgid,
		     void (*deliver)(struct memib_qp *qp))
{
	struct attachment *attachment;

	hash_for_each_possible(attachments, attachment, group_link, hash_mgid(mgid)) {
		const struct memib_port *port = memib_qp_port(attachment->qp);

		if (is_for(attachment, mgid) && memib_port_works(port) &&
		    (port != sender || memib_multicast_loop))
			deliver(attachment->qp);
	}
}

static struct attachment *find_attachment(struct memib_qp *qp, const union ib_gid *mgid)
{
	struct attachment *attachment;

	list_for_each_entry(attachment, &qp->attachments, qp_link) {
		if (is_for(attachment, mgid))
			return attachment;
	}
	return NULL;
}

static void free_attachment(struct attachment *attachment)
{
	hash_del(&attachment->group_link);
	list_del(&attachment->qp_link);
	kfree(attachment);
}

void memib_detach_all(struct memib_qp *qp)
{
	struct attachment *attachment, *next;

	list_for_each_entry_safe(attachment, next, &qp->attachments, qp_link)
		free_attachment(attachment);
}

static int attach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 mlid)
{
	struct attachment *attachment = kzalloc(sizeof(*attachment), GFP_KERNEL);
	struct memib_qp *qp = to_memib(qp, ibqp);

	if (!attachment)
		return -ENOMEM;
	attachment->qp = qp;
	attachment->mgid = *mgid;
	spin_lock_irq(&memib_lock);
	if (find_attachment(qp, mgid)) {
		kfree(attachment);
	} else {
		hash_add(attachments, &attachment->group_link, hash_mgid(mgid));
		list_add(&attachment->qp_link, &qp->attachments);
	}
	spin_unlock_irq(&memib_lock);
	return 0;
}

static int detach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 mlid)
{
	struct attachment *attachment;

	spin_lock_irq(&memib_lock);
	attachment = find_attachment(to_memib(qp, ibqp), mgid);
	if (attachment)
		free_attachment(attachment);
	spin_unlock_irq(&memib_lock);
	return 0;
}

const struct ib_device_ops memib_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};
