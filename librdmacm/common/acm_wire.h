/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages of ibacm, the InfiniBand address and path cache. No I/O. */
#ifndef COMMON_ACM_WIRE_H
#define COMMON_ACM_WIRE_H

#include <infiniband/sa.h>
#include <stdbool.h>

#include "common/sockaddr.h"

enum {
	ACM_MAX_ENTRIES = 8
};

/* Fields are in host order, apart from the addresses and path records. */
struct acm_header {
	uint8_t version;
	uint8_t opcode;
	uint8_t status;
	uint8_t scratch[3];
	uint16_t length;
	uint64_t transaction;
};

struct acm_entry {
	uint32_t flags;
	uint16_t type;
	uint16_t reserved;
	union {
		uint8_t host[64];
		struct ibv_path_record path;
	};
};

struct acm_message {
	struct acm_header header;
	struct acm_entry entries[ACM_MAX_ENTRIES];
};

struct acm_question {
	/* An address that is not known is AF_UNSPEC, or a wildcard. */
	union sockaddr_any src;
	union sockaddr_any dst;
	bool has_path;
	struct ibv_path_record path; /* what the caller already knows of the route */
	bool cached_only;	     /* start the lookup, but do not wait for it */
};

struct acm_answer {
	struct ibv_path_data paths[ACM_MAX_ENTRIES];
	size_t path_count;	/* at least 1 */
	union sockaddr_any src; /* AF_UNSPEC unless the daemon chose it */
};

/* Fails with -EDESTADDRREQ if the question names no destination. */
int acm_encode(const struct acm_question *question, uint64_t transaction,
	       struct acm_message *request);

/* How many more bytes a reply needs after its first `size`, or -EPROTO. */
int acm_missing(const struct acm_message *reply, size_t size);

/* Fails with -EHOSTUNREACH for a reply without a route, and -EPROTO for anything malformed. */
int acm_decode(const struct acm_message *reply, size_t size, uint64_t transaction,
	       struct acm_answer *answer);

#endif
