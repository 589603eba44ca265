/* SPDX-License-Identifier: BSD-2-Clause */
/* Both ends of a connection, driven by one thread, so that no figure includes a wait. */
#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include <rdma/rdma_cma.h>

enum kind {
	KIND_RC,
	KIND_UD,
	KIND_NO_QP, /* as for a program that manages its own QPs */
};

struct service {
	enum kind kind;
	struct sockaddr_storage address;
	struct rdma_event_channel *client_channel, *server_channel;
	struct rdma_cm_id *listener;
	struct ibv_cq *client_cq, *server_cq; /* shared by all QPs of that end */
};

struct pair {
	struct rdma_cm_id *client, *server;
};

/*
 * Listens, and makes a few connections so that nothing is left to initialise. On InfiniBand the
 * listener is on the peer, since a path to this host needs no subnet administrator.
 */
void service_open(struct service *service, enum kind kind);

/* Listens on a new port of the same host: a service to which nobody has connected yet. */
void service_move(struct service *service);

/* The steps of pair_open(), for bursts. */
void pair_resolve_address(struct service *service, struct pair *pair);
void pair_request_route(struct pair *pair);
void service_await_route(struct service *service);
void pair_connect(struct service *service, struct pair *pair);

void pair_open(struct service *service, struct pair *pair);
void pair_close(struct service *service, struct pair *pair);

/* Opens and closes @count connections, one after another. */
void service_cycle(struct service *service, int count);

#endif
