// SPDX-License-Identifier: BSD-2-Clause
/* A check is a SIDR request for port 0. No program can have that port, so the kernel refuses it. */
#include "rsocket/stream/link_check.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/fork.h"
#include "rsocket/core/cm_thread.h"

#define CHECK_TIMEOUT_MS 2000
/* The link can fail at any time, so an answer counts only briefly. */
#define ANSWER_LIFETIME	 (100 * NS_PER_MS)
#define SILENCE_LIFETIME NS_PER_S

struct check {
	struct rsock sock; /* has no descriptor, and only receives the id's events and the timer */
	struct list_node node;
	union ibv_gid local;
	union ibv_gid peer;
	struct rdma_cm_id *id;
	enum link_state state;
};

/* Holds a reference to each. */
static struct list checks;
static unsigned int generation;

static struct check *check_of(struct rsock *sock)
{
	return container_of(sock, struct check, sock);
}

static void conclude(struct check *check, enum link_state state)
{
	if (check->id)
		rdma_destroy_id(check->id);
	check->id = NULL;
	check->sock.ids_retired++;
	check->state = state;
	cm_thread_set_timer(&check->sock, clock_ns_after(state == LINK_ANSWERS ? ANSWER_LIFETIME
									       : SILENCE_LIFETIME));
}

static void on_cm_event(struct rsock *sock, const struct cm_event *event)
{
	struct check *check = check_of(sock);

	if (event->type == RDMA_CM_EVENT_ADDR_RESOLVED &&
	    !rdma_resolve_route(check->id, CHECK_TIMEOUT_MS))
		return;
	if (event->type == RDMA_CM_EVENT_ROUTE_RESOLVED &&
	    !rdma_connect(check->id, &(struct rdma_conn_param){ 0 }))
		return;
	/* A positive status is the peer's reason. */
	conclude(check, event->type == RDMA_CM_EVENT_UNREACHABLE && event->status > 0
				? LINK_ANSWERS
				: LINK_IS_SILENT);
}

static void on_timer(struct rsock *sock)
{
	struct check *check = check_of(sock);

	if (check->state == LINK_UNKNOWN) {
		conclude(check, LINK_IS_SILENT);
		return;
	}
	list_remove(&checks, &check->node);
	entry_put(&sock->entry);
}

static void free_check(struct rsock *sock)
{
	cm_thread_put(sock);
	free(check_of(sock));
}

static union sockaddr_any without_port(const struct sockaddr *given)
{
	union sockaddr_any addr = sockaddr_load(given);

	if (addr.sa.sa_family == AF_IB)
		sockaddr_ib_set_service(&addr.ib, RDMA_PS_UDP, 0);
	else
		sockaddr_set_port(&addr, 0);
	return addr;
}

static enum link_state start_check(const struct rdma_addr *ends)
{
	static const struct rsock_ops ops = { .on_cm_event = on_cm_event,
					      .on_timer = on_timer,
					      .free = free_check };
	union sockaddr_any local = without_port(&ends->src_addr);
	union sockaddr_any peer = without_port(&ends->dst_addr);
	struct check *check = calloc(1, sizeof(*check));

	if (!check)
		return LINK_IS_SILENT;
	rsock_init(&check->sock, &ops, local.sa.sa_family, SOCK_DGRAM);
	if (cm_thread_get(&check->sock)) {
		free(check);
		return LINK_IS_SILENT;
	}
	check->local = ends->addr.ibaddr.sgid;
	check->peer = ends->addr.ibaddr.dgid;
	list_append(&checks, &check->node);
	cm_thread_set_timer(&check->sock, clock_ns_after(CHECK_TIMEOUT_MS * NS_PER_MS));
	if (cm_thread_create_id(&check->sock, RDMA_PS_UDP, &check->id) ||
	    rdma_resolve_addr(check->id, &local.sa, &peer.sa, CHECK_TIMEOUT_MS))
		conclude(check, LINK_IS_SILENT);
	return check->state;
}

enum link_state link_check(const struct rdma_cm_id *connection)
{
	const struct rdma_ib_addr *gids = &connection->route.addr.addr.ibaddr;
	const struct check *check;

	/* The parent's checks never end in a child. */
	if (generation != fork_generation())
		checks = (struct list){ 0 };
	generation = fork_generation();
	list_for_each(check, &checks, node)
		if (!memcmp(&check->local, &gids->sgid, sizeof(check->local)) &&
		    !memcmp(&check->peer, &gids->dgid, sizeof(check->peer)))
			return check->state;
	return start_check(&connection->route.addr);
}
