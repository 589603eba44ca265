// SPDX-License-Identifier: BSD-2-Clause
#include "group.h"

int group_attach(struct membership *membership, const struct ibv_ah_attr *group)
{
	struct ibv_qp *qp = membership->id->pub.qp;
	int ret;

	if (!qp || membership->send_only)
		return 0;
	membership->gid = group->grh.dgid;
	membership->lid = group->dlid;
	ret = verbs_error(ibv_attach_mcast(qp, &membership->gid, membership->lid));
	membership->attached = !ret;
	return ret;
}

void group_detach(struct membership *membership)
{
	struct ibv_qp *qp = membership->id->pub.qp;

	if (qp && membership->attached)
		ibv_detach_mcast(qp, &membership->gid, membership->lid);
	membership->attached = false;
}
