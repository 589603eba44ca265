/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps that the RC and UD workloads share, on synchronous and asynchronous ids alike. */
#ifndef CAMPAIGN_IDS_H
#define CAMPAIGN_IDS_H

#include <rdma/rdma_verbs.h>

#include "node.h"

/* The private data of a request and of its reply. */
struct greeting {
	uint64_t id;
	uint64_t address;
	uint32_t rkey;
	uint8_t pattern[36];
};

struct endpoint {
	struct session *session;
	struct rdma_cm_id *id;
	struct rdma_event_channel *channel; /* NULL for a synchronous id */
	struct ibv_mr *mr;
	struct greeting theirs;
	struct rdma_ud_param service; /* what a UD client has looked up */
	bool is_disconnected;
};

/* Gives each request's `struct endpoint` to `answer`, in a session of its own. */
void endpoint_serve(const struct sockaddr_in *address, enum rdma_port_space space,
		    void (*answer)(struct session *session, void *endpoint));
/* Moves what endpoint_serve() has allocated to the caller's stack. */
struct endpoint endpoint_take(struct session *session, void *request);
bool endpoint_resolve(struct endpoint *endpoint, enum rdma_port_space space);
void endpoint_create_qp(struct endpoint *endpoint, void *memory, size_t size);
/* Connects or accepts. */
bool endpoint_establish(struct endpoint *endpoint);
/* Returns false if nothing has completed for about half a second. */
bool endpoint_await(struct endpoint *endpoint, struct ibv_wc *wc, bool is_send);
enum ibv_wc_status endpoint_complete_send(struct endpoint *endpoint);
void endpoint_disconnect(struct endpoint *endpoint);
void endpoint_destroy(struct endpoint *endpoint);

#endif
