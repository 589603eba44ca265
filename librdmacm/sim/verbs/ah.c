/* SPDX-License-Identifier: BSD-2-Clause */
/* Address handles. */
#include "sim/verbs/objects.h"

API struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct address_vector vector;
	struct ah *ah;
	int ret;

	verbs_enter();
	ret = vector_make(pd->context, attr, &vector);
	ah = ret ? NULL : object_new(pd->context, OBJECT_AH, sizeof(*ah), &ret);
	if (ah) {
		*ah = (struct ah){ { pd->context, pd, object_handle(pd->context) }, vector };
		pd_count_user(pd, 1);
	}
	return verbs_leave_with(ah, ret);
}

API int ibv_destroy_ah(struct ibv_ah *ah)
{
	verbs_enter();
	pd_count_user(ah->pd, -1);
	object_free(ah);
	return verbs_leave(0);
}

static int reverse(struct sim_port_ref place, const void *header, struct ibv_global_route *route)
{
	struct ibv_grh grh;
	int index;

	if (!header || !grh_read(header, place.device->is_infiniband, &grh))
		return verbs_refuse(EINVAL, "the completion has a GRH, but that is not it");
	index = topology_gid_index(place, &grh.dgid);
	if (index < 0)
		return verbs_refuse(ENOENT, "the datagram was not sent to a GID of this port");
	*route = (struct ibv_global_route){
		.dgid = grh.sgid,
		.flow_label = be32toh(grh.version_tclass_flow) & IB_GRH_FLOWLABEL_MASK,
		.sgid_index = (uint8_t)index,
		.hop_limit = grh.hop_limit,
		.traffic_class = (uint8_t)(be32toh(grh.version_tclass_flow) >> 20),
	};
	return 0;
}

API int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
			    struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
	struct sim_port_ref place;
	int ret;

	*ah_attr = (struct ibv_ah_attr){ .dlid = wc->slid,
					 .sl = wc->sl,
					 .src_path_bits = wc->dlid_path_bits,
					 .is_global = !!(wc->wc_flags & IBV_WC_GRH),
					 .port_num = port_num };
	verbs_enter();
	ret = context_port(context, port_num, &place);
	if (!ret && ah_attr->is_global)
		ret = reverse(place, grh, &ah_attr->grh);
	return verbs_leave_minus_one(ret);
}

API struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
					 uint8_t port_num)
{
	struct ibv_ah_attr attr;

	if (ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr))
		return NULL;
	return ibv_create_ah(pd, &attr);
}
