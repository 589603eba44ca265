// SPDX-License-Identifier: GPL-2.0
/* Path records. Any two working ports are one hop apart, in every partition. */
#include "sa.h"

static bool is_full_member(const struct memib_port *port, u16 pkey)
{
	return memib_port_match_pkey(port, pkey & ~MEMIB_FULL_MEMBER) >= 0;
}

/* On Omni-Path each partition has one of the two large MTUs. */
static u8 path_mtu(int pkey_index)
{
	if (!memib_traits.omni_path)
		return MEMIB_MTU;
	return pkey_index ? OPA_MTU_8192 : OPA_MTU_10240;
}

enum sa_status memib_sa_path(struct sa_path *path, ib_sa_comp_mask given, struct memib_port *asker)
{
	const struct sa_path query = *path;
	const struct memib_port *source = asker;
	const struct memib_port *target;
	int pkey_index = 0;

	memib_counters[MEMIB_PATH_QUERIES]++;
	if (given & IB_SA_PATH_REC_DGID)
		target = memib_port_by_gid(&query.dgid);
	else if (given & IB_SA_PATH_REC_DLID)
		target = memib_port_by_lid(be16_to_cpu(query.dlid));
	else
		return SA_INSUFFICIENT_COMPONENTS;
	if (given & IB_SA_PATH_REC_SGID)
		source = memib_port_by_gid(&query.sgid);
	else if (given & IB_SA_PATH_REC_SLID)
		source = memib_port_by_lid(be16_to_cpu(query.slid));
	if (given & IB_SA_PATH_REC_PKEY)
		pkey_index = memib_pkey_index(be16_to_cpu(query.pkey));
	if (!source || !target || pkey_index < 0)
		return SA_NO_RECORDS;
	if (!is_full_member(source, memib_pkeys[pkey_index]) &&
	    !is_full_member(target, memib_pkeys[pkey_index]))
		return SA_NO_RECORDS;

	*path = (struct sa_path){
		.service_id = query.service_id,
		.dgid = target->gid,
		.sgid = source->gid,
		.dlid = cpu_to_be16(target->lid),
		.slid = cpu_to_be16(source->lid),
		.reversible_path_count = SA_PATH_REVERSIBLE,
		.pkey = cpu_to_be16(memib_pkeys[pkey_index]),
		.mtu = SA_EXACTLY(path_mtu(pkey_index)),
		.rate = SA_EXACTLY(MEMIB_RATE),
		.packet_life = SA_EXACTLY(MEMIB_PACKET_LIFE),
	};
	if (given & IB_SA_PATH_REC_FLOW_LABEL)
		path->flow_label_hop_limit =
			query.flow_label_hop_limit & cpu_to_be32(SA_PATH_FLOW_LABEL);
	/* The kernel adds a GRH if the hop limit is not 0. */
	if (memib_port_needs_grh(source) || memib_port_needs_grh(target))
		path->flow_label_hop_limit |= cpu_to_be32(1);
	if (given & IB_SA_PATH_REC_TRAFFIC_CLASS)
		path->traffic_class = query.traffic_class;
	return SA_OK;
}
