// SPDX-License-Identifier: BSD-2-Clause
/* The calls that create, destroy and read an id. */
#include "cm/id/id.h"
#include "cm/api/private.h"
#include "cm/wire/wire.h"
#include "common/preload_hooks.h"

API int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		       enum rdma_port_space ps)
{
	struct id *created = NULL;
	int ret;

	devices_note_shown();
	ret = id ? id_create(channel, context, ps, id_default_qp_type(ps), &created) : -EINVAL;
	if (ret)
		return api_result(NULL, ret);
	/* The preload library has its own time-outs, so RDMACM_TIMEOUT_MS does not apply. */
	if (preload_is_caller())
		created->timeout = 0;
	*id = &created->pub;
	return api_result(created, 0);
}

int cm_create_private_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
			 enum rdma_port_space ps)
{
	struct id *created;
	const int ret = id_create(channel, context, ps, id_default_qp_type(ps), &created);

	if (ret)
		return ret;
	created->is_private = true;
	created->timeout = 0;
	*id = &created->pub;
	return 0;
}

struct ibv_path_data cm_export_path(const struct rdma_cm_id *id)
{
	return path_pack(id->route.path_rec);
}

API int rdma_destroy_id(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, id_destroy(id));
}

API __be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return id ? sockaddr_port(&id->route.addr.src_addr) : 0;
}

API __be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
	return id ? sockaddr_port(&id->route.addr.dst_addr) : 0;
}
