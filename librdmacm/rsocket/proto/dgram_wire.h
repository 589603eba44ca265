/* SPDX-License-Identifier: BSD-2-Clause */
/* The header in front of a datagram: one form for UDP, and another for a UD QP. No I/O. */
#ifndef RSOCKET_PROTO_DGRAM_WIRE_H
#define RSOCKET_PROTO_DGRAM_WIRE_H

#include <stddef.h>

#include "common/sockaddr.h"

enum {
	/* The size of a receive buffer, which includes the UD header. */
	DGRAM_PACKET_SIZE = 2048,
};

enum udp_operation {
	UDP_DATA = 0,
	UDP_ANSWER = 7, /* answers UDP_DATA; carries only the QP number */
};

struct udp_header {
	__be32 tag;
	uint8_t ip_version;
	uint8_t operation;
	uint8_t length;
	uint8_t qp_is_closed; /* 1 in a socket's last UDP_ANSWER; reserved to upstream */
	__be32 qp_num;	      /* 0 from a sender that has no QP */
	uint8_t host[16];
};

struct ud_header {
	uint8_t ip_version;
	uint8_t length;
	__be16 port;
	union {
		struct in_addr v4;
		struct {
			__be32 flow_info;
			struct in6_addr addr;
		} v6;
	} host;
};

/* Families are AF_INET or AF_INET6, and addresses are not mapped ones. */
size_t dgram_max_payload(int family);

/* Only the first `length` bytes of a header are sent. */
struct udp_header udp_header_build(const union sockaddr_any *src, enum udp_operation operation,
				   uint32_t qp_num);
struct ud_header ud_header_build(const union sockaddr_any *src);

/* Both return the length of the header, or -EPROTO. A QP that is closed has the number 0. */
int udp_header_parse(const void *packet, size_t size, int family, enum udp_operation *operation,
		     uint32_t *qp_num);
int ud_header_parse(const void *packet, size_t size, union sockaddr_any *src);

#endif
