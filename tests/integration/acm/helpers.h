/* SPDX-License-Identifier: BSD-2-Clause */
/* Lookups, and what the InfiniBand fabric offers for judging them. */
#ifndef TEST_ACM_HELPERS_H
#define TEST_ACM_HELPERS_H

#include "cm_helpers.h"

#define SERVICE_PORT 7471
#define SERVICE	     "7471"
#define GID_FLAGS    (RAI_FAMILY | RAI_NUMERICHOST)

/* The GID in RDMA_TEST_<prefix>GID. */
union ibv_gid gid_of(const char *prefix);

/* rdma_getaddrinfo() for SERVICE, in a thread. */
struct lookup {
	const char *node;
	struct rdma_addrinfo hints;
	struct rdma_addrinfo *list;
	struct background job;
};

void lookup_start(struct lookup *lookup);
struct rdma_addrinfo *lookup_finish(struct lookup *lookup);
/* The same without a thread. */
struct rdma_addrinfo *look_up(const char *node, struct rdma_addrinfo hints);

/* A made-up path, all of whose fields depend on the number. */
struct ibv_path_record numbered_path(uint8_t number);

/* These two free the list. */
void expect_no_route(struct rdma_addrinfo *list);
void expect_route(struct rdma_addrinfo *list, struct ibv_path_record path);

const struct ibv_path_record *path_of(const struct rdma_addrinfo *entry);
void assert_address(const struct sockaddr *actual, socklen_t size, union address expected);
/* Checks every field of both addresses against the path. */
void assert_native_entry(const struct rdma_addrinfo *entry, const struct ibv_path_record *path,
			 uint16_t source_port);
void assert_ip_header(const struct rdma_addrinfo *entry, union address source,
		      union address destination);

/*
 * Makes an endpoint of the entry, connects it to the IP listener, checks the addresses that the
 * listener sees, and passes a message. None of that may query the subnet administrator.
 */
void assert_entry_reaches(struct rdma_addrinfo *entry, struct rdma_cm_id *listener,
			  union address source);

/* refusal.c: the next RESOLVE_ROUTE command, from any thread, fails with this errno. */
void refuse_next_route_query(int error);

#endif
