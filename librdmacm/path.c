// SPDX-License-Identifier: BSD-2-Clause
#include "path.h"

#include <assert.h>
#include <endian.h>

static_assert(sizeof(struct ibv_path_record) == 64, "the wire format of a path record");
static_assert(sizeof(struct ibv_path_data) == 72, "a path record behind its flags");

/* The MTU, rate and lifetime bytes each hold a selector above a value. */
enum {
	SELECTOR_EXACTLY = 2,
	VALUE_MASK = 0x3f,
};

struct ibv_sa_path_rec path_unpack(const struct ibv_path_data *data)
{
	const struct ibv_path_record *wire = &data->path;
	const uint32_t flow_and_hops = be32toh(wire->flowlabel_hoplimit);

	return (struct ibv_sa_path_rec){
		.dgid = wire->dgid,
		.sgid = wire->sgid,
		.dlid = wire->dlid,
		.slid = wire->slid,
		.flow_label = htobe32(flow_and_hops >> 8 & 0xfffff),
		.hop_limit = (uint8_t)flow_and_hops,
		.traffic_class = wire->tclass,
		.reversible = !!(wire->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE),
		.numb_path = 1,
		.pkey = wire->pkey,
		.sl = be16toh(wire->qosclass_sl) & 0xf,
		.mtu_selector = SELECTOR_EXACTLY,
		.mtu = wire->mtu & VALUE_MASK,
		.rate_selector = SELECTOR_EXACTLY,
		.rate = wire->rate & VALUE_MASK,
		.packet_life_time_selector = SELECTOR_EXACTLY,
		.packet_life_time = wire->packetlifetime & VALUE_MASK,
		.preference = (uint8_t)data->flags,
	};
}
