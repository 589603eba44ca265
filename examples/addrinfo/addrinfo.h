/* SPDX-License-Identifier: BSD-2-Clause */
/* Decodes the fields of a struct rdma_addrinfo, and prints them. */
#ifndef EXAMPLES_ADDRINFO_H
#define EXAMPLES_ADDRINFO_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "../address.h"
#include "../json.h"

/* A table of these ends with a NULL word. */
struct name {
	const char *word;
	int value;
};

extern const struct name families[], qp_types[], port_spaces[], entry_flags[], path_flags[];

/* "unknown" for a value that @names lacks. */
const char *name_of(const struct name *names, int value);

enum answerer {
	ANSWERER_RESOLVER,
	ANSWERER_IBACM,
	ANSWERER_LOCAL_PORT
};

enum answerer answerer_of(const struct rdma_addrinfo *list);

struct path {
	uint32_t flags, flow_label;
	struct host_text sgid, dgid;
	uint16_t slid, dlid, pkey;
	uint8_t sl;
	bool reversible;
	/* The first two are NAN if the record has a code that InfiniBand does not define. */
	double mtu_bytes, rate_gbps, lifetime_us;
};

size_t count_paths(const struct rdma_addrinfo *entry);
struct path decode_path(const struct rdma_addrinfo *entry, size_t index);

struct ip_ends {
	struct sockaddr_storage source, destination;
};

/* Returns false if the entry's ai_connect holds no IP header. */
bool decode_ip_header(const struct rdma_addrinfo *entry, struct ip_ends *ends);

/* The two forms of rdma_addrinfo's output. */

void print_text(const struct rdma_addrinfo *list);
/* Adds the members "answered_by" and "entries" to an open object. */
void print_json(struct json *json, const struct rdma_addrinfo *list);

#endif
