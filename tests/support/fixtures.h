/* SPDX-License-Identifier: BSD-2-Clause */
/* Ids and connections in known states. Every function fails the test if a step goes wrong. */
#ifndef TEST_FIXTURES_H
#define TEST_FIXTURES_H

#include <rdma/rdma_cma.h>

#include "fabric.h"

#define RESOLVE_TIMEOUT_MS 20000
#define QUEUE_DEPTH	   4

struct rdma_event_channel *open_channel(void);
/* A NULL channel makes the id synchronous. */
struct rdma_cm_id *create_id(struct rdma_event_channel *channel, enum rdma_port_space ps);
/* Destroys the id with its QP and SRQ. */
void destroy_id(struct rdma_cm_id *id);

/* The open_*() functions give each id a channel of its own, which close_id() destroys too. */
struct rdma_cm_id *open_id(enum rdma_port_space ps);
struct rdma_cm_id *open_bound(enum rdma_port_space ps, union address address);
/* The id is bound to the first device's IPv4 address. */
struct rdma_cm_id *open_on_device(enum rdma_port_space ps);
struct rdma_cm_id *open_listener(enum rdma_port_space ps, union address address);
/* The id has a route to the listener, and no QP. */
struct rdma_cm_id *open_client(struct rdma_cm_id *listener);
/* An unbound id on the guest's second host; see connect_peer(). */
struct rdma_cm_id *open_on_peer(enum rdma_port_space ps);
void close_id(struct rdma_cm_id *id);

/* Where to reach a listener: its own address, or the first device's if it has a wildcard. */
union address listener_address(struct rdma_cm_id *listener);
/* These two take synchronous ids as well. */
void resolve_address(struct rdma_cm_id *id, union address destination);
void resolve_route(struct rdma_cm_id *id, union address destination);
/* Acknowledges the next connection request and returns its id, on the listener's channel. */
struct rdma_cm_id *take_request(struct rdma_cm_id *listener);

/* QUEUE_DEPTH signalled requests each way, with no CQs. */
struct ibv_qp_init_attr qp_attributes(enum ibv_qp_type type);
void create_qp(struct rdma_cm_id *id);
struct ibv_qp_attr query_qp(struct ibv_qp *qp);

struct pair {
	struct rdma_cm_id *listener;
	struct rdma_cm_id *client;
	/* On the listener's channel; NULL until the request has been taken. */
	struct rdma_cm_id *server;
};

/* A listener on the first device, and a client that has a route and a QP. */
struct pair pair_prepare(enum rdma_port_space ps, int family);
/* Connects, takes the request and gives the server a QP. The parameters may be NULL. */
void pair_request(struct pair *pair, struct rdma_conn_param *param);
/* Accepts and takes the ESTABLISHED events. The parameters may be NULL. */
void pair_accept(struct pair *pair, struct rdma_conn_param *param);
/* All three steps, for RC with the default parameters. */
struct pair pair_connect(int family);
/* Disconnects from the client, then from the server, and takes both DISCONNECTED events. */
void pair_disconnect(struct pair *pair);
/* Destroys whichever ids are not NULL. */
void pair_close(struct pair *pair);

/* Waits for the CQ's next completion, whatever its status. */
struct ibv_wc take_completion(struct ibv_cq *cq);
/* Sends a message between two connected QPs and checks what arrives. */
void assert_qps_carry_message(struct ibv_qp *from, struct ibv_qp *to);
void assert_message_passes(struct rdma_cm_id *from, struct rdma_cm_id *to);

/* Counts descriptors after opening the devices, which the library then keeps open. */
int count_all_descriptors(void);

#endif
