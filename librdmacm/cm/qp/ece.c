// SPDX-License-Identifier: BSD-2-Clause
#include "cm/qp/qp.h"

int ece_read_offer(struct id *id, struct ibv_qp *qp)
{
	struct ibv_ece ece = { 0 };
	const int ret = verbs_error(ibv_query_ece(qp, &ece));

	if (!ret)
		id->ece.local = ece;
	return ret == -EOPNOTSUPP ? 0 : ret;
}

static int apply(const struct id *id, struct ibv_qp *qp)
{
	const bool same_vendor = id->ece.remote.vendor_id == id->ece.local.vendor_id;
	struct ibv_ece ece = {
		.vendor_id = id->ece.local.vendor_id,
		.options = same_vendor ? id->ece.remote.options : 0,
	};
	const int ret = ece.vendor_id ? verbs_error(ibv_set_ece(qp, &ece)) : 0;

	return ret == -EOPNOTSUPP ? 0 : ret;
}

int ece_apply_request(const struct id *id, struct ibv_qp *qp)
{
	return id->ece.remote.vendor_id ? apply(id, qp) : 0;
}

int ece_apply_reply(const struct id *id)
{
	const uint32_t vendor = id->ece.remote.vendor_id;

	if (vendor && vendor != id->ece.local.vendor_id)
		return refuse(id, EINVAL, "the reply has ECE options of vendor %#x, not %#x",
			      vendor, id->ece.local.vendor_id);
	return apply(id, id->pub.qp);
}

void ece_store_remote(struct id *id, struct ucma_abi_ece ece)
{
	id->ece.remote = (struct ibv_ece){ .vendor_id = ece.vendor_id, .options = ece.attr_mod };
}

struct ucma_abi_ece ece_for_request(const struct id *id)
{
	return (struct ucma_abi_ece){ id->ece.local.vendor_id, id->ece.local.options };
}

/* A reply repeats the request's vendor. */
struct ucma_abi_ece ece_for_reply(const struct id *id)
{
	return (struct ucma_abi_ece){ id->ece.remote.vendor_id, id->ece.local.options };
}

static int copy_for_application(const struct id *id, struct ibv_ece *to, const struct ibv_ece *from)
{
	if (id->pub.qp)
		return refuse(id, EINVAL, "the library negotiates ECE for id->qp by itself");
	*to = *from;
	return 0;
}

API int rdma_set_local_ece(struct rdma_cm_id *pub, struct ibv_ece *ece)
{
	struct id *id = id_of(pub);

	if (!ece || !ece->vendor_id || ece->comp_mask)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, copy_for_application(id, &id->ece.local, ece));
}

API int rdma_get_remote_ece(struct rdma_cm_id *pub, struct ibv_ece *ece)
{
	struct id *id = id_of(pub);

	if (!ece)
		return call_fail(id, -EINVAL);
	if (!call_enter(id))
		return -1;
	return call_leave(id, copy_for_application(id, ece, &id->ece.remote));
}
