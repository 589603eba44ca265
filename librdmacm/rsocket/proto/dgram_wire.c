// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/proto/dgram_wire.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

static_assert(sizeof(struct udp_header) == 28 && offsetof(struct udp_header, host) == 12,
	      "wire layout");
static_assert(sizeof(struct ud_header) == 24 && offsetof(struct ud_header, host) == 4,
	      "wire layout");

enum {
	TAG = 0x55555555,
	QP_NUM_MASK = 0xffffff,
};

static uint8_t ip_version(int family)
{
	return family == AF_INET ? 4 : 6;
}

static uint8_t udp_length(int family)
{
	return family == AF_INET ? offsetof(struct udp_header, host) + sizeof(struct in_addr)
				 : sizeof(struct udp_header);
}

static uint8_t ud_length(int family)
{
	return family == AF_INET ? offsetof(struct ud_header, host) + sizeof(struct in_addr)
				 : sizeof(struct ud_header);
}

size_t dgram_max_payload(int family)
{
	return DGRAM_PACKET_SIZE - ud_length(family);
}

struct udp_header udp_header_build(const union sockaddr_any *src, enum udp_operation operation,
				   uint32_t qp_num)
{
	struct udp_header header = {
		.tag = htobe32(TAG),
		.ip_version = ip_version(src->sa.sa_family),
		.operation = (uint8_t)operation,
		.length = udp_length(src->sa.sa_family),
		.qp_num = htobe32(qp_num),
	};

	if (src->sa.sa_family == AF_INET)
		memcpy(header.host, &src->in.sin_addr, sizeof(src->in.sin_addr));
	else
		memcpy(header.host, &src->in6.sin6_addr, sizeof(src->in6.sin6_addr));
	return header;
}

struct ud_header ud_header_build(const union sockaddr_any *src)
{
	struct ud_header header = {
		.ip_version = ip_version(src->sa.sa_family),
		.length = ud_length(src->sa.sa_family),
		.port = sockaddr_port(&src->sa),
		.host.v6.flow_info = 0,
	};

	if (src->sa.sa_family == AF_INET)
		header.host.v4 = src->in.sin_addr;
	else
		header.host.v6.addr = src->in6.sin6_addr;
	return header;
}

int udp_header_parse(const void *packet, size_t size, int family, enum udp_operation *operation,
		     uint32_t *qp_num)
{
	const size_t length = udp_length(family);
	struct udp_header header = { 0 };

	if (size < length || size - length > dgram_max_payload(family))
		return -EPROTO;
	memcpy(&header, packet, length);
	if (be32toh(header.tag) != TAG || header.ip_version != ip_version(family) ||
	    header.length != length ||
	    (header.operation != UDP_DATA && header.operation != UDP_ANSWER))
		return -EPROTO;
	*operation = header.operation;
	*qp_num = header.qp_is_closed == 1 ? 0 : be32toh(header.qp_num) & QP_NUM_MASK;
	return header.length;
}

int ud_header_parse(const void *packet, size_t size, union sockaddr_any *src)
{
	struct ud_header header = { 0 };
	int family;

	memcpy(&header, packet, MIN(size, sizeof(header)));
	family = header.ip_version == 4 ? AF_INET : AF_INET6;
	if (header.ip_version != ip_version(family) || header.length != ud_length(family) ||
	    size < header.length || size > DGRAM_PACKET_SIZE)
		return -EPROTO;
	*src = family == AF_INET ? sockaddr_from_host(family, &header.host.v4)
				 : sockaddr_from_host(family, &header.host.v6.addr);
	sockaddr_set_port(src, header.port);
	return header.length;
}
