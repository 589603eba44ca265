/* SPDX-License-Identifier: BSD-2-Clause */
/* Enhanced connection establishment. The options are negotiated as a device's, and do nothing. */
#include "sim/verbs/qp.h"

enum {
	SUPPORTED_OPTIONS = 0xfff
};

static uint32_t supported_options(const struct qp *qp)
{
	return qp->ibv.qp_type == IBV_QPT_UD ? 0 : SUPPORTED_OPTIONS;
}

void ece_reset(struct qp *qp)
{
	qp->ece_options = supported_options(qp);
	qp->ece_wanted = qp->ece_options;
}

API int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	struct qp *own;
	int ret;

	verbs_enter();
	ret = qp_resolve(qp, &own);
	if (!ret)
		*ece = (struct ibv_ece){ .vendor_id = VENDOR_ID, .options = own->ece_options };
	return verbs_leave(ret);
}

API int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	struct qp *own;
	int ret;

	verbs_enter();
	ret = qp_resolve(qp, &own);
	if (ret)
		return verbs_leave(ret);
	if (ece->comp_mask || ece->vendor_id != VENDOR_ID)
		return verbs_leave(qp_refuse(own, EINVAL,
					     "takes ECE options of vendor %#x, not %#x", VENDOR_ID,
					     ece->vendor_id));
	ece->options &= supported_options(own);
	own->ece_wanted = ece->options;
	return verbs_leave(0);
}
