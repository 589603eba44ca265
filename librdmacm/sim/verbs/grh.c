/* SPDX-License-Identifier: BSD-2-Clause */
/* The GRH: 40 bytes before a datagram. On RoCE over IPv4, the last 20 are an IPv4 header. */
#include "sim/verbs/objects.h"

#include <netinet/ip.h>

enum {
	IPV4_OFFSET = GRH_SIZE - sizeof(struct iphdr),
	NEXT_HEADER_BTH = 0x1b,
	TRANSPORT_OVERHEAD = 12 + 8 + 4, /* BTH, DETH and ICRC */
	UDP_SIZE = 8,
};

static uint16_t checksum(const struct iphdr *header)
{
	uint16_t words[sizeof(*header) / 2];
	uint32_t sum = 0;

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t) ~(sum + (sum >> 16));
}

void grh_write(void *to, const struct address_vector *vector, bool on_infiniband,
	       uint32_t payload_size)
{
	const struct ibv_global_route *route = &vector->attr.grh;
	const uint16_t length = (uint16_t)(((payload_size + 3) & ~3U) + TRANSPORT_OVERHEAD +
					   (on_infiniband ? 0 : UDP_SIZE));
	const struct ibv_grh grh = {
		.version_tclass_flow = htobe32(6U << 28 | (uint32_t)route->traffic_class << 20 |
					       (route->flow_label & IB_GRH_FLOWLABEL_MASK)),
		.paylen = htobe16(length),
		.next_hdr = on_infiniband ? NEXT_HEADER_BTH : IPPROTO_UDP,
		.hop_limit = route->hop_limit,
		.sgid = vector->source,
		.dgid = route->dgid,
	};
	struct iphdr ip = { .version = 4,
			    .ihl = sizeof(ip) / 4,
			    .tos = route->traffic_class,
			    .ttl = route->hop_limit,
			    .protocol = IPPROTO_UDP };

	if (on_infiniband || !gid_is_ipv4(&route->dgid)) {
		memcpy(to, &grh, sizeof(grh));
		return;
	}
	/* memcpy() avoids sparse's warnings: struct iphdr has no byte-order types. */
	memcpy(&ip.tot_len, &(__be16){ htobe16((uint16_t)(length + sizeof(ip))) }, sizeof(__be16));
	memcpy(&ip.frag_off, &(__be16){ htobe16(IP_DF) }, sizeof(__be16));
	memcpy(&ip.saddr, &grh.sgid.raw[12], sizeof(ip.saddr));
	memcpy(&ip.daddr, &grh.dgid.raw[12], sizeof(ip.daddr));
	ip.check = checksum(&ip);
	memset(to, 0, IPV4_OFFSET);
	memcpy((char *)to + IPV4_OFFSET, &ip, sizeof(ip));
}

static union ibv_gid ipv4_gid(const void *address)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	memcpy(&gid.raw[12], address, 4);
	return gid;
}

bool grh_read(const void *from, bool on_infiniband, struct ibv_grh *grh)
{
	struct iphdr ip;

	memcpy(grh, from, sizeof(*grh));
	if (on_infiniband || be32toh(grh->version_tclass_flow) >> 28 == 6)
		return true;
	memcpy(&ip, (const char *)from + IPV4_OFFSET, sizeof(ip));
	*grh = (struct ibv_grh){ .version_tclass_flow = htobe32((uint32_t)ip.tos << 20),
				 .hop_limit = ip.ttl,
				 .sgid = ipv4_gid(&ip.saddr),
				 .dgid = ipv4_gid(&ip.daddr) };
	return ip.version == 4;
}
