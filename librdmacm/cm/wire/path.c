// SPDX-License-Identifier: BSD-2-Clause
#include "cm/wire/wire.h"

#include <assert.h>
#include <endian.h>
#include <strings.h>

#include "common/macros.h"
#include "common/verbs.h"

static_assert(sizeof(struct ibv_path_record) == 64, "the wire format of a path record");
static_assert(sizeof(struct ibv_path_data) == 72, "a path record behind its flags");

/* The MTU, rate and lifetime bytes each hold a selector above a value. */
enum {
	SELECTOR_EXACTLY = 2,
	SELECTOR_SHIFT = 6,
	VALUE_MASK = 0x3f,
};

/* The kernel uses a GRH from a hop limit of 1, and takes a higher one for a routed path. */
enum {
	HOP_LIMIT_MASK = 0xff,
	GRH_HOP_LIMIT = 1,
};

enum {
	OUTBOUND = IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_OUTBOUND,
	INSTALLABLE = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
};

__be32 path_flow_label(const struct ibv_path_record *path)
{
	return htobe32(be32toh(path->flowlabel_hoplimit) >> 8 & 0xfffff);
}

struct ibv_sa_path_rec path_unpack(const struct ibv_path_data *data)
{
	const struct ibv_path_record *wire = &data->path;

	return (struct ibv_sa_path_rec){
		.dgid = wire->dgid,
		.sgid = wire->sgid,
		.dlid = wire->dlid,
		.slid = wire->slid,
		.flow_label = path_flow_label(wire),
		.hop_limit = (uint8_t)be32toh(wire->flowlabel_hoplimit),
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

struct ibv_path_data path_pack(const struct ibv_sa_path_rec *record)
{
	const uint8_t exactly = SELECTOR_EXACTLY << SELECTOR_SHIFT;
	const struct ibv_path_record wire = {
		.dgid = record->dgid,
		.sgid = record->sgid,
		.dlid = record->dlid,
		.slid = record->slid,
		.flowlabel_hoplimit = htobe32(be32toh(record->flow_label) << 8 | record->hop_limit),
		.tclass = record->traffic_class,
		.reversible_numpath = (record->reversible ? IBV_PATH_RECORD_REVERSIBLE : 0) | 1,
		.pkey = record->pkey,
		.qosclass_sl = htobe16(record->sl),
		.mtu = exactly | record->mtu,
		.rate = exactly | record->rate,
		.packetlifetime = exactly | record->packet_life_time,
	};

	return (struct ibv_path_data){ .flags = INSTALLABLE, .path = wire };
}

static const struct ibv_path_data *find(const struct ibv_path_data *paths, size_t count,
					uint32_t mask, uint32_t flags)
{
	for (size_t i = 0; i < count; i++)
		if ((paths[i].flags & mask) == flags)
			return &paths[i];
	return NULL;
}

const struct ibv_path_data *path_find_outbound(const struct ibv_path_data *paths, size_t count)
{
	return find(paths, count, OUTBOUND, OUTBOUND);
}

const struct ibv_path_data *path_find_installable(const struct ibv_path_data *paths, size_t count)
{
	return find(paths, count, UINT32_MAX, INSTALLABLE);
}

void path_require_grh(struct ibv_path_record *path)
{
	if (!(be32toh(path->flowlabel_hoplimit) & HOP_LIMIT_MASK))
		path->flowlabel_hoplimit |= htobe32(GRH_HOP_LIMIT);
}

bool path_is_sound(const struct ibv_path_record *path)
{
	return path->sgid.global.interface_id && path->dgid.global.interface_id && path->slid &&
	       path->dlid && mtu_bytes(path->mtu & VALUE_MASK);
}

bool path_joins(const struct ibv_path_record *path, const struct rdma_ib_addr *ends)
{
	return !memcmp(path->sgid.raw, ends->sgid.raw, sizeof(path->sgid.raw)) &&
	       !memcmp(path->dgid.raw, ends->dgid.raw, sizeof(path->dgid.raw)) &&
	       !(be16toh(path->pkey ^ ends->pkey) & PKEY_PARTITION_MASK) && path_is_sound(path);
}

/* A port reports its width and its speed as one bit each. 0 if either is unknown. */
static int port_mbps(const struct ibv_port_attr *port)
{
	static const int lanes[] = { 1, 4, 8, 12, 2 };
	/* EDR counts as half of HDR, so that two of its lanes reach the rate named 50 Gb/s. */
	static const int lane_mbps[] = { 2500, 5000, 10000, 10000, 14063, 26563, 53125, 106250 };
	const size_t width = (size_t)ffs(port->active_width) - 1;
	const size_t speed = (size_t)ffs(port->active_speed) - 1;

	if (width >= ARRAY_SIZE(lanes) || speed >= ARRAY_SIZE(lane_mbps))
		return 0;
	return lanes[width] * lane_mbps[speed];
}

/* The fastest named rate that the port reaches. IBV_RATE_MAX means whatever it runs at. */
static enum ibv_rate port_rate(const struct ibv_port_attr *port)
{
	const int reached = port_mbps(port);
	enum ibv_rate best = IBV_RATE_MAX;
	int best_mbps = 0;

	for (int rate = 1; rate <= VALUE_MASK; rate++) {
		const int mbps = ibv_rate_to_mbps((enum ibv_rate)rate);

		if (mbps > best_mbps && mbps <= reached) {
			best = (enum ibv_rate)rate;
			best_mbps = mbps;
		}
	}
	return best;
}

static uint8_t exactly(unsigned int value)
{
	return (uint8_t)(SELECTOR_EXACTLY << SELECTOR_SHIFT | (value & VALUE_MASK));
}

struct ibv_path_data path_to_self(const struct ibv_port_attr *port, const union ibv_gid *gid,
				  __be16 pkey)
{
	return (struct ibv_path_data){
		.flags = INSTALLABLE,
		.path.dgid = *gid,
		.path.sgid = *gid,
		.path.dlid = htobe16(port->lid),
		.path.slid = htobe16(port->lid),
		.path.flowlabel_hoplimit =
			htobe32(port->flags & IBV_QPF_GRH_REQUIRED ? GRH_HOP_LIMIT : 0),
		.path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.path.pkey = pkey,
		.path.mtu = exactly(port->active_mtu),
		.path.rate = exactly(port_rate(port)),
		.path.packetlifetime = exactly(port->subnet_timeout),
	};
}

struct ibv_sa_path_rec path_from_kernel(const struct ib_user_path_rec *from)
{
	struct ibv_sa_path_rec to = {
		.dlid = from->dlid,
		.slid = from->slid,
		.flow_label = from->flow_label,
		.hop_limit = from->hop_limit,
		.traffic_class = from->traffic_class,
		.reversible = !!from->reversible,
		.pkey = from->pkey,
		.sl = from->sl,
		.mtu = (uint8_t)from->mtu,
		.rate = from->rate,
		.packet_life_time = from->packet_life_time,
	};

	memcpy(to.dgid.raw, from->dgid, sizeof(to.dgid.raw));
	memcpy(to.sgid.raw, from->sgid, sizeof(to.sgid.raw));
	return to;
}
