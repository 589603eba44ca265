/* SPDX-License-Identifier: BSD-2-Clause */
/* The IP CM header, which opens an IP connection's request on InfiniBand and RoCE. No I/O. */
#ifndef COMMON_IP_HEADER_H
#define COMMON_IP_HEADER_H

#include <stddef.h>

#include "common/sockaddr.h"

struct ip_header {
	uint8_t version;
	uint8_t ip_version; /* in the high four bits */
	__be16 src_port;
	/* An IPv4 address takes the last four bytes. */
	uint8_t src[16];
	uint8_t dst[16];
};

/* Both addresses are AF_INET, or both AF_INET6. */
struct ip_header ip_header_build(const union sockaddr_any *src, const union sockaddr_any *dst);

/* The destination's port is 0, since that travels in the service ID. */
int ip_header_parse(const void *data, size_t size, union sockaddr_any *src,
		    union sockaddr_any *dst);

/* Says how the kernels would damage an AF_IB request with this private data, or returns NULL. */
const char *ip_header_objection(const uint8_t *data, size_t size);

#endif
