/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A link is an asynchronous id with its QP and message buffers. Every wait also watches the id's
 * event channel, so that a lost peer or device ends it. Links may share a channel.
 *
 * Functions return 0, or -1 after saying why.
 */
#ifndef EXAMPLES_LINK_H
#define EXAMPLES_LINK_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdint.h>

/* A third result of the two completion waits. The caller knows whether it is a failure. */
#define LINK_CLOSED 1

struct link {
	struct rdma_cm_id *id;
	uint32_t events_seen;	    /* one bit per event type */
	struct rdma_cm_id *request; /* a listener's latest request */

	struct ibv_comp_channel *completions;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	unsigned int timeout_s; /* for a receive; 0 is for ever */

	uint32_t message_size;
	uint8_t *outbox, *inbox; /* one allocation; a datagram follows its GRH in the inbox */
	struct ibv_mr *mr;

	/* On a GID, the qkey to serve or to insist on. 0 is the default, or whichever is served. */
	uint32_t qkey;
	/* Where datagrams go. */
	struct rdma_ud_param peer;
	struct ibv_ah *ah;
};

/* Print each connection manager event. */
extern bool link_debug;

/* Returns a non-blocking event channel, or NULL. */
struct rdma_event_channel *link_create_channel(void);

/* Start from a zeroed link. link_close() frees whatever the other calls got as far as making. */
int link_open(struct link *link, struct rdma_event_channel *channel, enum rdma_port_space space);
void link_close(struct link *link);

int link_await_event(struct link *link, enum rdma_cm_event_type type);
int link_resolve_addr(struct link *link, struct sockaddr *source, struct sockaddr *destination);
int link_resolve_route(struct link *link);
int link_listen(struct link *link, struct sockaddr *address);
/* Waits for a connection request and hands its id to @link. */
int link_take_request(struct link *listener, struct link *link);
struct rdma_conn_param link_conn_param(const struct link *link);

/* Makes buffers and CQs for @depth messages each way, and describes a QP to match in @attr. */
int link_prepare_qp(struct link *link, uint32_t depth, uint32_t message_size,
		    struct ibv_qp_init_attr *attr);
/* The same, followed by rdma_create_qp(). */
int link_create_qp(struct link *link, uint32_t depth, uint32_t message_size);

int link_post_receives(struct link *link, uint32_t count);
int link_post(struct link *link, struct ibv_send_wr *request);
/* Posts the outbox. */
int link_post_send(struct link *link);
int link_await_send(struct link *link);
int link_await_receive(struct link *link, struct ibv_wc *completion);

#endif
