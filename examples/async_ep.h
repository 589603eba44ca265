/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An asynchronous endpoint: an id with its QP and message buffers. Every wait also watches the id's
 * event channel, so that a lost peer or device ends the wait. Endpoints may share a channel.
 *
 * Functions return 0, or -1 after saying why.
 */
#ifndef EXAMPLES_ASYNC_EP_H
#define EXAMPLES_ASYNC_EP_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdint.h>

/* The completion waits return this after a disconnect. The caller decides if that is a failure. */
#define EP_CLOSED 1

struct async_ep {
	struct rdma_cm_id *id;
	uint32_t events_seen;	    /* one bit per event type */
	struct rdma_cm_id *request; /* a listener's latest request */

	struct ibv_comp_channel *completions;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	unsigned int timeout_s; /* for a receive; 0 is for ever */

	uint32_t message_size;
	/* One allocation. A received datagram follows its GRH. */
	uint8_t *send_buffer, *receive_buffer;
	struct ibv_mr *mr;

	/* For GIDs: the qkey to serve or to require. 0 serves the default, or accepts any. */
	uint32_t qkey;
	/* Where datagrams go. */
	struct rdma_ud_param peer;
	struct ibv_ah *ah;
};

/* Print each connection manager event. */
extern bool ep_debug;

/* Returns a non-blocking event channel, or NULL. */
struct rdma_event_channel *ep_create_channel(void);

/* Start from a zeroed endpoint. ep_close() frees whatever the other calls have created. */
int ep_open(struct async_ep *ep, struct rdma_event_channel *channel, enum rdma_port_space space);
void ep_close(struct async_ep *ep);

int ep_await_event(struct async_ep *ep, enum rdma_cm_event_type type);
int ep_resolve_addr(struct async_ep *ep, struct sockaddr *source, struct sockaddr *destination);
int ep_resolve_route(struct async_ep *ep);
int ep_listen(struct async_ep *ep, struct sockaddr *address);
/* Waits for a connection request and hands its id to @ep. */
int ep_take_request(struct async_ep *listener, struct async_ep *ep);
struct rdma_conn_param ep_conn_param(const struct async_ep *ep);

/* Makes buffers and CQs for @depth messages each way, and describes a QP to match in @attr. */
int ep_prepare_qp(struct async_ep *ep, uint32_t depth, uint32_t message_size,
		  struct ibv_qp_init_attr *attr);
/* Calls ep_prepare_qp(), then rdma_create_qp(). */
int ep_create_qp(struct async_ep *ep, uint32_t depth, uint32_t message_size);

int ep_post_receives(struct async_ep *ep, uint32_t count);
int ep_post(struct async_ep *ep, struct ibv_send_wr *request);
/* Posts a send of send_buffer. */
int ep_post_send(struct async_ep *ep);
int ep_await_send(struct async_ep *ep);
int ep_await_receive(struct async_ep *ep, struct ibv_wc *completion);

#endif
