// SPDX-License-Identifier: BSD-2-Clause
#include "common/ip_header.h"

#include <assert.h>
#include <rdma/rdma_cma.h>

#include "common/api.h"

static_assert(sizeof(struct ip_header) == RDMA_IP_HEADER_SIZE, "the wire format");
static_assert(offsetof(struct ip_header, src) == 4, "the wire format");

enum {
	IPV4_OFFSET = 12
};

struct ip_header ip_header_build(const union sockaddr_any *src, const union sockaddr_any *dst)
{
	struct ip_header header = { .src_port = sockaddr_port(&src->sa) };

	if (dst->sa.sa_family == AF_INET) {
		header.ip_version = 4 << 4;
		memcpy(header.src + IPV4_OFFSET, &src->in.sin_addr, sizeof(struct in_addr));
		memcpy(header.dst + IPV4_OFFSET, &dst->in.sin_addr, sizeof(struct in_addr));
	} else {
		header.ip_version = 6 << 4;
		memcpy(header.src, &src->in6.sin6_addr, sizeof(header.src));
		memcpy(header.dst, &dst->in6.sin6_addr, sizeof(header.dst));
	}
	return header;
}

int ip_header_parse(const void *data, size_t size, union sockaddr_any *src, union sockaddr_any *dst)
{
	struct ip_header header;

	if (size < sizeof(header))
		return -EMSGSIZE;
	memcpy(&header, data, sizeof(header));
	if (header.version)
		return -EPROTONOSUPPORT;

	switch (header.ip_version >> 4) {
	case 4:
		*src = sockaddr_from_host(AF_INET, header.src + IPV4_OFFSET);
		*dst = sockaddr_from_host(AF_INET, header.dst + IPV4_OFFSET);
		break;
	case 6:
		*src = sockaddr_from_host(AF_INET6, header.src);
		*dst = sockaddr_from_host(AF_INET6, header.dst);
		break;
	default:
		return -EAFNOSUPPORT;
	}
	sockaddr_set_port(src, header.src_port);
	return 0;
}

const char *ip_header_objection(const uint8_t *data, size_t size)
{
	/* The receiver sees the data padded with zeros. */
	uint8_t padded[RDMA_IP_HEADER_SIZE] = { 0 };
	union sockaddr_any src;
	union sockaddr_any dst;
	bool overwritten;

	memcpy(padded, data, size < sizeof(padded) ? size : sizeof(padded));
	/* The sending kernel writes the header's version into the first byte, even for AF_IB. */
	overwritten = padded[0];
	padded[0] = 0;
	if (!ip_header_parse(padded, sizeof(padded), &src, &dst) &&
	    (!sockaddr_is_specific(&src) || !sockaddr_is_specific(&dst)))
		return "the peer's kernel will reject it: its second byte announces an IP header, "
		       "which names no real addresses";
	return overwritten ? "the kernel will overwrite its first byte with 0" : NULL;
}

static void hand_out(struct sockaddr_storage *to, const union sockaddr_any *from)
{
	if (to)
		sockaddr_store(to, from);
}

API int rdma_parse_ip_header(const void *private_data, size_t length, struct sockaddr_storage *src,
			     struct sockaddr_storage *dst)
{
	union sockaddr_any from;
	union sockaddr_any to;
	const int ret = private_data || !length ? ip_header_parse(private_data, length, &from, &to)
						: -EINVAL;

	if (!ret) {
		hand_out(src, &from);
		hand_out(dst, &to);
	}
	return api_result(NULL, ret);
}
