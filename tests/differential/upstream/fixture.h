/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Steps that scenarios share. Scenarios leave what they do not examine to the end of the process.
 */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

#define TIMEOUT_MS	   20000
#define IBACM_PROCESS_FILE "/run/ibacm.process"

/* A port that no other scenario uses. */
extern uint16_t service_port;

/* One of the guest's variables, which must be set. */
const char *setting(const char *name);
void fixture_find_transport(void);
bool on_iwarp(void);
/* Turns off the difference `local-route`, for the rest of the scenario. */
void forgo_local_routes(void);

/* Addresses stay valid for the next 15 calls. */
struct sockaddr *address(const char *host, uint16_t port);
/* Variant 0 is the first device's IPv4 address, variant 1 its IPv6 address. */
const char *own_host(int variant);
const char *other_host(void);
struct sockaddr *service_address(void);
struct sockaddr_ib native_address(const char *gid, enum rdma_port_space space, uint16_t port);

/* Bytes that are all different from zero and from their neighbours; there are 255 of them. */
const uint8_t *pattern(void);
struct ibv_qp_init_attr qp_template(enum ibv_qp_type type);
struct ibv_cq *new_cq(struct rdma_cm_id *id);
struct ibv_pd *new_pd(struct rdma_cm_id *id);
void add_qp(struct rdma_cm_id *id);

/* Each of these ids has its own channel, so that the order of its events is fixed. */
struct rdma_cm_id *new_id(enum rdma_port_space space);
struct rdma_cm_id *bound_id(enum rdma_port_space space);
struct rdma_cm_id *listening_id(enum rdma_port_space space, const char *host);
struct rdma_cm_id *routed_id(enum rdma_port_space space, const char *host);
void resolve_address(struct rdma_cm_id *id, const char *host);
void resolve_route(struct rdma_cm_id *id);

/* Waits for the next event of the id's channel, and records nothing. */
struct rdma_cm_event *quiet_event(struct rdma_cm_id *id);
/* The same, but describes it. */
struct rdma_cm_event *take_event(struct rdma_cm_id *id);
/* The same, but acknowledges the event, which must be of this type. Returns the event's id. */
struct rdma_cm_id *pass_event(struct rdma_cm_id *id, enum rdma_cm_event_type type);
void note_whether_event_waits(struct rdma_event_channel *channel);

struct connection {
	struct rdma_cm_id *listener;
	struct rdma_cm_id *client;
	struct rdma_cm_id *server;
};

/* A listener, and a client that has a route to it and a QP. */
struct connection prepare_connection(enum rdma_port_space space, const char *host);
/* Connects, and gives the new server id a QP. */
void request_connection(struct connection *connection, struct rdma_conn_param *param);
void await_established(struct connection *connection);
struct connection established_connection(void);
/* Sends a message with the calls of rdma_verbs.h. */
void send_message(struct rdma_cm_id *from, struct rdma_cm_id *to);
void send_datagram(struct connection *pair, struct rdma_ud_param *peer);

#endif
