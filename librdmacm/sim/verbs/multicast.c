/* SPDX-License-Identifier: BSD-2-Clause */
/* The QPs that are attached to multicast groups. */
#include "sim/verbs/qp.h"

#include <stdlib.h>

#include "common/fork.h"
#include "sim/libc/session.h"

struct attachment {
	struct list_node node;
	struct sim_attachment what;
};

static struct sim_attachment describe(const struct qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	const struct context *context = context_of(qp->ibv.context);

	return (struct sim_attachment){
		{ *gid, context->is_infiniband ? lid : 0, context->is_infiniband },
		{ qp->ibv.qp_num, context->device_index },
	};
}

static int call_daemon(enum sim_call call, const struct sim_attachment *what)
{
	struct sim_exchange exchange = { .request = what, .request_size = sizeof(*what) };

	return session_call(call, &exchange);
}

static struct attachment *find(struct qp *qp, const struct sim_attachment *what)
{
	struct attachment *each;

	list_for_each(each, &qp->attachments, node)
		if (!memcmp(&each->what, what, sizeof(*what)))
			return each;
	return NULL;
}

static int attach(struct qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	const struct sim_attachment what = describe(qp, gid, lid);
	struct attachment *attachment;
	int ret;

	if (qp->ibv.qp_type != IBV_QPT_UD)
		return qp_refuse(qp, EINVAL, "only a UD QP can be attached to a group");
	if (!gid_is_multicast(gid))
		return qp_refuse(qp, EINVAL, "the group's GID is not a multicast one");
	if (what.group.on_infiniband && (lid < 0xc000 || lid == 0xffff))
		return qp_refuse(qp, EINVAL, "LID %#x is not a multicast one", lid);
	if (find(qp, &what))
		return 0;
	attachment = malloc(sizeof(*attachment));
	ret = attachment ? call_daemon(SIM_CALL_ATTACH, &what) : -ENOMEM;
	if (ret) {
		free(attachment);
		return qp_refuse(qp, -ret,
				 "cannot attach: a group has at most %d QPs, a process %d",
				 SIM_MAX_MEMBERS, SIM_MAX_ATTACHMENTS);
	}
	attachment->what = what;
	list_append(&qp->attachments, &attachment->node);
	return 0;
}

API int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	int ret;

	verbs_enter();
	ret = context_check(qp->context);
	return verbs_leave(ret ? ret : attach(qp_of(qp), gid, lid));
}

static void detach(struct qp *qp, struct attachment *attachment)
{
	if (qp->generation == fork_generation())
		call_daemon(SIM_CALL_DETACH, &attachment->what);
	list_remove(&qp->attachments, &attachment->node);
	free(attachment);
}

API int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct qp *own = qp_of(qp);
	const struct sim_attachment what = describe(own, gid, lid);
	struct attachment *attachment;

	verbs_enter();
	attachment = find(own, &what);
	if (!attachment)
		return verbs_leave(qp_refuse(own, EINVAL, "is not attached to that group"));
	detach(own, attachment);
	return verbs_leave(0);
}

void multicast_detach_all(struct qp *qp)
{
	struct attachment *attachment, *next;

	list_for_each_safe(attachment, next, &qp->attachments, node)
		detach(qp, attachment);
}

const struct members *multicast_members(const struct qp *sender, const struct ibv_ah_attr *attr)
{
	static struct members cache[8];
	const struct sim_group group = describe(sender, &attr->grh.dgid, attr->dlid).group;
	const unsigned int version = session_topology_page()->groups_sequence + 1;
	struct members *members = &cache[group.gid.raw[15] % ARRAY_SIZE(cache)];
	struct sim_exchange exchange = { .request = &group,
					 .request_size = sizeof(group),
					 .reply = members->list,
					 .reply_size = sizeof(members->list) };

	if (members->version == version && !memcmp(&members->group, &group, sizeof(group)))
		return members;
	if (session_call(SIM_CALL_LIST_GROUP, &exchange))
		exchange.reply_size = 0;
	members->group = group;
	members->version = version;
	members->count = (uint32_t)(exchange.reply_size / sizeof(members->list[0]));
	return members;
}
