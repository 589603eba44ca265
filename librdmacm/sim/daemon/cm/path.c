// SPDX-License-Identifier: BSD-2-Clause
/* Reading and making path records, which ids keep in the wire format. */
#include "sim/daemon/cm/internal.h"

#include <string.h>
#include <sys/param.h>

enum {
	/* How long a device may take to acknowledge, as an exponent. */
	INFINIBAND_ACK_DELAY = 12,
	ROCE_ACK_DELAY = 15,
	MAX_TIMEOUT = 31,
	UNKNOWN_HOP_LIMIT = 0xff,
	SERVICE_LEVEL_MASK = 0xf,
};

static uint32_t flow_label(const struct ibv_path_record *path)
{
	return be32toh(path->flowlabel_hoplimit) >> 8 & PATH_FLOW_LABEL_MASK;
}

static uint8_t hop_limit(const struct ibv_path_record *path)
{
	return (uint8_t)be32toh(path->flowlabel_hoplimit);
}

static uint8_t service_level(const struct ibv_path_record *path)
{
	return be16toh(path->qosclass_sl) & SERVICE_LEVEL_MASK;
}

struct ib_user_path_rec path_for_user(const struct ibv_path_record *path)
{
	struct ib_user_path_rec record = {
		.dlid = path->dlid,
		.slid = path->slid,
		.flow_label = htobe32(flow_label(path)),
		.reversible = !!(path->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE),
		.mtu = path_value(path->mtu),
		.pkey = path->pkey,
		.hop_limit = hop_limit(path),
		.traffic_class = path->tclass,
		.numb_path = path->reversible_numpath & (IBV_PATH_RECORD_REVERSIBLE - 1),
		.sl = service_level(path),
		.mtu_selector = path->mtu >> 6,
		.rate_selector = path->rate >> 6,
		.rate = path_value(path->rate),
		.packet_life_time_selector = path->packetlifetime >> 6,
		.packet_life_time = path_value(path->packetlifetime),
		.preference = path->preference,
	};

	memcpy(record.dgid, path->dgid.raw, sizeof(record.dgid));
	memcpy(record.sgid, path->sgid.raw, sizeof(record.sgid));
	return record;
}

struct ib_uverbs_ah_attr path_address_handle(const struct cm_id *id)
{
	const struct ibv_path_record *path = &id->path;
	const bool is_infiniband = id->place.device->is_infiniband;
	struct ib_uverbs_ah_attr handle = {
		.dlid = is_infiniband ? be16toh(path->dlid) : 0,
		.sl = service_level(path),
		.static_rate = path_value(path->rate),
		.is_global = !is_infiniband || hop_limit(path),
		.port_num = sim_port_number(id->place),
	};

	if (handle.is_global) {
		memcpy(handle.grh.dgid, path->dgid.raw, sizeof(handle.grh.dgid));
		handle.grh.flow_label = flow_label(path);
		handle.grh.sgid_index = (uint8_t)topology_gid_index(id->place, &id->sgid);
		handle.grh.hop_limit = hop_limit(path);
		handle.grh.traffic_class = path->tclass;
	}
	return handle;
}

uint8_t path_ack_delay(const struct cm_id *id)
{
	return id->place.device->is_infiniband ? INFINIBAND_ACK_DELAY : ROCE_ACK_DELAY;
}

/* The sum of two powers of 2 rounds up only if the smaller is at least half the larger. */
uint8_t path_ack_timeout(const struct cm_id *id)
{
	const int round_trip = path_value(id->path.packetlifetime) + 1;
	const int delay = path_ack_delay(id);
	const int greater = MAX(round_trip, delay);
	const int sum = greater + (greater - MIN(round_trip, delay) <= 1);

	return (uint8_t)MIN(sum, MAX_TIMEOUT);
}

struct ibv_path_record path_back_to(const struct cm_id *sender)
{
	const struct ibv_path_record *there = &sender->path;
	uint8_t hops = hop_limit(there) ? UNKNOWN_HOP_LIMIT : 0;

	if (!sender->place.device->is_infiniband)
		hops = ROCE_HOP_LIMIT;
	return (struct ibv_path_record){
		.service_id = htobe64(sender->service),
		.dgid = there->sgid,
		.sgid = there->dgid,
		.dlid = there->slid,
		.slid = there->dlid,
		.flowlabel_hoplimit = path_flow_and_hops(flow_label(there), hops),
		.tclass = there->tclass,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = there->pkey,
		.qosclass_sl = htobe16(service_level(there)),
		.mtu = path_exactly(there->mtu),
		.rate = path_exactly(there->rate),
		.packetlifetime = path_exactly(path_ack_timeout(sender) - 1U),
	};
}
