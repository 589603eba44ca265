// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/dgram/dgram.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/trace.h"
#include "common/verbs.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"

static_assert(offsetof(struct dgram_peer, addr) == 0, "an address serves as the key");

enum {
	MAX_PEERS = 4096,
	RESOLVE_TIMEOUT_MS = 2000,
	MAX_GIDS = 1024,
};

/*
 * Nothing tells a sender that a peer was killed. So once a peer has been silent for ASK_AFTER, one
 * datagram goes by UDP, which the peer answers. After FORGET_AFTER they all go by UDP.
 */
#define ASK_AFTER    (2 * NS_PER_S)
#define FORGET_AFTER (4 * NS_PER_S)

static int compare(const void *first, const void *second)
{
	const union sockaddr_any *a = first;
	const union sockaddr_any *b = second;
	const union ibv_gid a_host = sockaddr_gid(a);
	const union ibv_gid b_host = sockaddr_gid(b);
	const int order = memcmp(a_host.raw, b_host.raw, sizeof(a_host.raw));

	return order ? order : be16toh(sockaddr_port(&a->sa)) - be16toh(sockaddr_port(&b->sa));
}

static void forget_route(struct dgram_peer *peer)
{
	if (peer->ah)
		ibv_destroy_ah(peer->ah);
	peer->ah = NULL;
}

static void free_peer(void *node)
{
	struct dgram_peer *peer = node;

	forget_route(peer);
	if (peer->resolver)
		rdma_destroy_id(peer->resolver);
	free(peer);
}

void dgram_peers_clear(struct dgram_peers *peers)
{
	struct dgram_qp *qp;

	tdestroy(peers->tree, free_peer);
	while ((qp = list_entry(list_pop(&peers->qps), struct dgram_qp, node)))
		dgram_qp_close(qp);
	*peers = (struct dgram_peers){ 0 };
}

struct dgram_peer *dgram_peers_find(const struct dgram_peers *peers, const union sockaddr_any *addr)
{
	struct dgram_peer *const *node = tfind(addr, &peers->tree, compare);

	return node ? *node : NULL;
}

static bool find_source(const struct rsock *sock, const union sockaddr_any *to,
			union sockaddr_any *from)
{
	if (sockaddr_is_wildcard(&sock->local))
		return host_find_source(to, from);
	*from = sock->local;
	return from->sa.sa_family == to->sa.sa_family;
}

static struct dgram_qp *find_or_open_qp(struct dgram_peers *peers, struct rsock *sock,
					const union sockaddr_any *to)
{
	union sockaddr_any from;
	struct dgram_qp *qp;

	if (!find_source(sock, to, &from))
		return NULL;
	list_for_each(qp, &peers->qps, node)
		if (sockaddr_same_host(&qp->addr, &from))
			return qp;
	qp = dgram_qp_open(sock, &from);
	if (qp)
		list_prepend(&peers->qps, &qp->node);
	return qp;
}

/* Evicts the oldest peer, unless it may have sends under way, which need its address handle. */
static bool make_room(struct dgram_peers *peers, int64_t now)
{
	struct dgram_peer *oldest = list_entry(peers->by_use.first, struct dgram_peer, by_use);

	if (peers->count < MAX_PEERS)
		return true;
	if (oldest->resolver || (oldest->ah && now - oldest->used < FORGET_AFTER))
		return false;
	tdelete(oldest, &peers->tree, compare);
	list_remove(&peers->by_use, &oldest->by_use);
	peers->count--;
	free_peer(oldest);
	return true;
}

static struct dgram_peer *add(struct dgram_peers *peers, struct rsock *sock,
			      const union sockaddr_any *addr, int64_t now)
{
	struct dgram_qp *via = make_room(peers, now) ? find_or_open_qp(peers, sock, addr) : NULL;
	struct dgram_peer *peer = via ? malloc(sizeof(*peer)) : NULL;

	if (!peer)
		return NULL;
	*peer = (struct dgram_peer){ .addr = *addr, .via = via };
	if (!tsearch(peer, &peers->tree, compare)) {
		free(peer);
		return NULL;
	}
	peers->count++;
	return peer;
}

struct dgram_peer *dgram_peers_find_or_add(struct dgram_peers *peers, struct rsock *sock,
					   const union sockaddr_any *addr)
{
	struct dgram_peer *peer = dgram_peers_find(peers, addr);
	const int64_t now = clock_now_ns();

	if (peer)
		list_remove(&peers->by_use, &peer->by_use);
	else
		peer = add(peers, sock, addr, now);
	if (peer) {
		list_append(&peers->by_use, &peer->by_use);
		peer->used = now;
	}
	return peer;
}

/* On RoCE an address has one GID for each version, and the connection manager prefers v2. */
static int find_gid_index(const struct rdma_cm_id *id, const union ibv_gid *gid, int count)
{
	int found = -ENOENT;

	for (int index = 0; index < count && index < MAX_GIDS; index++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(id->verbs, id->port_num, (uint32_t)index, &entry, 0) ||
		    memcmp(entry.gid.raw, gid->raw, sizeof(gid->raw)) != 0)
			continue;
		if (entry.gid_type != IBV_GID_TYPE_ROCE_V1)
			return index;
		found = index;
	}
	return found;
}

static int describe_route(const struct rdma_cm_id *id, struct ibv_ah_attr *attr)
{
	const struct ibv_sa_path_rec *path = id->route.path_rec;
	struct ibv_port_attr port;
	int ret = verbs_error(ibv_query_port(id->verbs, id->port_num, &port));

	if (ret)
		return ret;
	*attr = (struct ibv_ah_attr){ .sl = path->sl,
				      .static_rate = path->rate,
				      .port_num = id->port_num };
	if (port.link_layer != IBV_LINK_LAYER_ETHERNET) {
		attr->dlid = be16toh(path->dlid);
		attr->src_path_bits = (uint8_t)(be16toh(path->slid) & ((1U << port.lmc) - 1));
		/* A hop limit of 1 is how the subnet administrator asks for a GRH. */
		if (!path->hop_limit && !(port.flags & IBV_QPF_GRH_REQUIRED))
			return 0;
	}
	ret = find_gid_index(id, &path->sgid, port.gid_tbl_len);
	attr->is_global = 1;
	attr->grh = (struct ibv_global_route){ path->dgid, be32toh(path->flow_label), (uint8_t)ret,
					       path->hop_limit, path->traffic_class };
	return ret < 0 ? ret : 0;
}

static int use_route(struct dgram_peer *peer)
{
	const struct rdma_cm_id *id = peer->resolver;
	const struct rdma_cm_id *own = peer->via->id;
	struct ibv_ah_attr attr;
	int ret;

	if (id->verbs != own->verbs || id->port_num != own->port_num || !id->route.num_paths)
		return -ENETUNREACH;
	ret = describe_route(id, &attr);
	if (ret)
		return ret;
	forget_route(peer);
	peer->ah = verbs_new(ibv_create_ah(own->pd, &attr));
	peer->mtu = mtu_bytes(id->route.path_rec->mtu);
	return peer->ah ? 0 : last_error();
}

static void end_resolving(struct dgram_peer *peer, int ret)
{
	trace(ret ? TRACE_ERROR : TRACE_INFO, peer->resolver, "datagrams to %s go by %s: %s",
	      sockaddr_format(&peer->addr.sa).text, ret ? "UDP for now" : "RDMA",
	      trace_result(ret));
	if (peer->resolver)
		rdma_destroy_id(peer->resolver);
	peer->resolver = NULL;
	peer->resolved = clock_now_ns();
}

static void on_resolver_event(struct dgram_peer *peer, const struct cm_event *event)
{
	if (event->type == RDMA_CM_EVENT_ROUTE_RESOLVED)
		end_resolving(peer, use_route(peer));
	else if (event->type != RDMA_CM_EVENT_ADDR_RESOLVED)
		end_resolving(peer, event->status < 0 ? event->status : -ENODEV);
	else if (rdma_resolve_route(peer->resolver, RESOLVE_TIMEOUT_MS))
		end_resolving(peer, last_error());
}

void dgram_peers_on_cm_event(struct dgram_peers *peers, const struct cm_event *event)
{
	struct dgram_peer *peer;
	struct dgram_qp *qp;

	list_for_each(qp, &peers->qps, node)
		if (qp->id == event->id && event->type == RDMA_CM_EVENT_DEVICE_REMOVAL)
			qp->usable = false;
	list_for_each(peer, &peers->by_use, by_use)
		if (peer->resolver == event->id) {
			on_resolver_event(peer, event);
			return;
		}
}

bool dgram_peers_confirm(const struct dgram_peers *peers)
{
	const struct dgram_peer *peer;
	bool confirmed = true;

	list_for_each(peer, &peers->by_use, by_use)
		if (peer->ah && peer->qp_num)
			confirmed &= dgram_qp_confirm(peer->via, peer->ah, peer->qp_num);
	return confirmed;
}

void dgram_peer_refresh(struct dgram_peer *peer, uint32_t qp_num)
{
	const int64_t now = clock_now_ns();

	/* A peer that has restarted, or been away, may have another LID too. */
	if (peer->qp_num != qp_num || now - peer->heard >= FORGET_AFTER)
		peer->resolved = 0;
	/* QP 0 and QP 1 belong to the subnet's management. */
	peer->qp_num = qp_num > 1 ? qp_num : 0;
	peer->heard = now;
}

bool dgram_peer_is_stale(const struct dgram_peer *peer)
{
	return !peer->ah || !peer->qp_num || peer->used - peer->heard >= ASK_AFTER;
}

bool dgram_peer_may_use_qp(const struct dgram_peer *peer, int64_t now)
{
	return peer->via->usable && now - peer->used < 2 * FORGET_AFTER;
}

static void start_resolving(struct dgram_peer *peer, struct rsock *sock)
{
	int ret = cm_thread_create_id(sock, RDMA_PS_UDP, &peer->resolver);

	if (!ret && rdma_resolve_addr(peer->resolver, &peer->via->addr.sa, &peer->addr.sa,
				      RESOLVE_TIMEOUT_MS))
		ret = last_error();
	if (ret)
		end_resolving(peer, ret);
}

const char *dgram_peer_choose_qp(struct dgram_peer *peer, struct rsock *sock, size_t size)
{
	const int64_t now = peer->used;

	if (!peer->via->usable)
		return "its address has no RDMA device, or no QP could be made";
	if (!peer->qp_num)
		return "the peer has not told of a QP";
	if (now - peer->heard >= FORGET_AFTER)
		return "the peer has been silent";
	if (!peer->resolver &&
	    (!peer->resolved || (!peer->ah && now - peer->resolved >= ASK_AFTER)))
		start_resolving(peer, sock);
	if (peer->resolver)
		return "the route to the peer is being resolved";
	if (!peer->ah)
		return "there is no RDMA route to the peer";
	if (size > peer->mtu)
		return "its latest datagram was larger than the path's MTU";
	if (now - peer->heard < ASK_AFTER || now - peer->asked < ASK_AFTER)
		return NULL;
	peer->asked = now;
	return "its latest datagram asked whether the peer is still there";
}
