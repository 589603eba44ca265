/* SPDX-License-Identifier: BSD-2-Clause */
/* What the suites on adapters' traits share. Every function fails the test if a step goes wrong. */
#ifndef TEST_ADAPTERS_HELPERS_H
#define TEST_ADAPTERS_HELPERS_H

#include "../rsocket/common.h"
#include "cm_helpers.h"

extern const struct test_suite grh_suite, iwarp_suite, limited_suite, mapped_suite, omni_path_suite,
	roce_suite, strict_suite;

/* A client on `from` that has a route to a new listener at `to`, and a QP. */
struct pair pair_between(enum rdma_port_space ps, union address from, union address to);
/* Connects a prepared pair, passes a message from the client, and closes the pair. */
void assert_pair_works(struct pair pair);

/* Posts a signalled request, and returns the status of its completion. */
enum ibv_wc_status carry_out(struct rdma_cm_id *id, struct ibv_send_wr request);
/* The fabric delivers during the post, so this can tell at once. */
bool datagram_arrives(struct rdma_cm_id *from, struct ibv_ah_attr route, struct rdma_cm_id *to);

/* An id for datagrams that is bound to the address and has a QP. */
struct rdma_cm_id *open_datagram_qp(union address address);
struct ibv_port_attr port_of(const struct rdma_cm_id *id);

/* The route that rdma_getaddrinfo() gives for an IP address. False if it gives none. */
bool look_up_route(const char *node, struct ibv_path_record *path);

#endif
