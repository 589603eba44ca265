// SPDX-License-Identifier: BSD-2-Clause
#include "addrinfo.h"

#include <endian.h>
#include <infiniband/ib.h>
#include <math.h>

/* Above each of a record's MTU, rate and lifetime lie two bits that matter only in queries. */
#define WITHOUT_SELECTOR 0x3f
#define LIFETIME_UNIT_US 4.096

const struct name families[] = {
	{ "AF_INET", AF_INET },
	{ "AF_INET6", AF_INET6 },
	{ "AF_IB", AF_IB },
	{ 0 },
};

const struct name qp_types[] = {
	{ "rc", IBV_QPT_RC },
	{ "uc", IBV_QPT_UC },
	{ "ud", IBV_QPT_UD },
	{ "xrc-send", IBV_QPT_XRC_SEND },
	{ "xrc-recv", IBV_QPT_XRC_RECV },
	{ 0 },
};

const struct name port_spaces[] = {
	{ "tcp", RDMA_PS_TCP },
	{ "udp", RDMA_PS_UDP },
	{ "ib", RDMA_PS_IB },
	{ "ipoib", RDMA_PS_IPOIB },
	{ 0 },
};

const struct name entry_flags[] = {
	{ "passive", RAI_PASSIVE }, { "numeric", RAI_NUMERICHOST },	{ "no-route", RAI_NOROUTE },
	{ "family", RAI_FAMILY },   { "local-route", RAI_LOCAL_ROUTE }, { 0 },
};

const struct name path_flags[] = {
	{ "gmp", IBV_PATH_FLAG_GMP },
	{ "primary", IBV_PATH_FLAG_PRIMARY },
	{ "alternate", IBV_PATH_FLAG_ALTERNATE },
	{ "outbound", IBV_PATH_FLAG_OUTBOUND },
	{ "inbound", IBV_PATH_FLAG_INBOUND },
	{ "inbound-reverse", IBV_PATH_FLAG_INBOUND_REVERSE },
	{ 0 },
};

const char *name_of(const struct name *names, int value)
{
	while (names->word && names->value != value)
		names++;
	return names->word ? names->word : "unknown";
}

enum answerer answerer_of(const struct rdma_addrinfo *list)
{
	for (; list; list = list->ai_next) {
		if (count_paths(list))
			return list->ai_flags & RAI_LOCAL_ROUTE ? ANSWERER_LOCAL_PORT
								: ANSWERER_IBACM;
	}
	return ANSWERER_RESOLVER;
}

size_t count_paths(const struct rdma_addrinfo *entry)
{
	return entry->ai_route ? entry->ai_route_len / sizeof(struct ibv_path_data) : 0;
}

static double mtu_bytes(unsigned int code)
{
	/* The last two are Omni-Path's. */
	static const double bytes[] = { NAN, 256, 512, 1024, 2048, 4096, 8192, 10240 };

	return code < sizeof(bytes) / sizeof(bytes[0]) ? bytes[code] : NAN;
}

/* The nominal rates of enum ibv_rate. ibv_rate_to_mbps() would make 103.125 of 100. */
static double rate_gbps(unsigned int code)
{
	static const double rates[] = {
		NAN, NAN, 2.5, 10,  30,	 5,   20, 40, 60,  80,	120, 14,   56,
		112, 168, 25,  100, 200, 300, 28, 50, 400, 600, 800, 1200,
	};

	return code < sizeof(rates) / sizeof(rates[0]) ? rates[code] : NAN;
}

struct path decode_path(const struct rdma_addrinfo *entry, size_t index)
{
	const struct ibv_path_data *data = (const struct ibv_path_data *)entry->ai_route + index;
	const struct ibv_path_record *record = &data->path;

	return (struct path){
		.flags = data->flags,
		.flow_label = be32toh(record->flowlabel_hoplimit) >> 8 & 0xfffff,
		.sgid = address_gid(&record->sgid),
		.dgid = address_gid(&record->dgid),
		.slid = be16toh(record->slid),
		.dlid = be16toh(record->dlid),
		.pkey = be16toh(record->pkey),
		.sl = be16toh(record->qosclass_sl) & 0xf,
		.reversible = record->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE,
		.mtu_bytes = mtu_bytes(record->mtu & WITHOUT_SELECTOR),
		.rate_gbps = rate_gbps(record->rate & WITHOUT_SELECTOR),
		.lifetime_us = LIFETIME_UNIT_US *
			       (double)(1ULL << (record->packetlifetime & WITHOUT_SELECTOR)),
	};
}

bool decode_ip_header(const struct rdma_addrinfo *entry, struct ip_ends *ends)
{
	return entry->ai_connect_len &&
	       !rdma_parse_ip_header(entry->ai_connect, entry->ai_connect_len, &ends->source,
				     &ends->destination);
}
