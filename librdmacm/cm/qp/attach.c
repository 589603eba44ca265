// SPDX-License-Identifier: BSD-2-Clause
#include "cm/qp/qp.h"

int group_attach(struct membership *membership, const struct ibv_ah_attr *group)
{
	struct ibv_qp *qp = membership->id->pub.qp;

	membership->gid = group->grh.dgid;
	membership->lid = group->dlid;
	membership->joined = true;
	if (!qp || membership->send_only)
		return 0;
	return verbs_error(ibv_attach_mcast(qp, &membership->gid, membership->lid));
}

/* A QP that was created after the join may have been attached by the program, or not at all. */
int group_detach(const struct membership *membership)
{
	struct ibv_qp *qp = membership->id->pub.qp;
	int ret = 0;

	if (qp && membership->joined && !membership->send_only)
		ret = verbs_error(ibv_detach_mcast(qp, &membership->gid, membership->lid));
	return is_exhaustion(ret) ? ret : 0;
}
