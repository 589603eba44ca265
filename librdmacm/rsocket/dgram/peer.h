/* SPDX-License-Identifier: BSD-2-Clause */
/* What a datagram socket knows of its peers, and whether each can be reached by a UD QP. */
#ifndef RSOCKET_DGRAM_PEER_H
#define RSOCKET_DGRAM_PEER_H

#include "rsocket/dgram/qp.h"

struct dgram_peer {
	union sockaddr_any addr; /* first, as the tree's key */
	struct list_node by_use;
	struct dgram_qp *via; /* on the address from which the kernel would send to it */
	uint32_t qp_num;
	struct rdma_cm_id *resolver;
	struct ibv_ah *ah;
	size_t mtu;
	int64_t used;
	int64_t heard;
	int64_t asked;
	int64_t resolved;
};

struct dgram_peers {
	void *tree;
	struct list by_use; /* the least recent first */
	size_t count;
	struct list qps;
};

void dgram_peers_clear(struct dgram_peers *peers);

struct dgram_peer *dgram_peers_find(const struct dgram_peers *peers,
				    const union sockaddr_any *addr);

/* Adds it if need be. NULL if there is no room or no route: UDP then does without. */
struct dgram_peer *dgram_peers_find_or_add(struct dgram_peers *peers, struct rsock *sock,
					   const union sockaddr_any *addr);

/* As dgram_qp_confirm(), for all QPs. */
bool dgram_peers_confirm(const struct dgram_peers *peers);

void dgram_peers_on_cm_event(struct dgram_peers *peers, const struct cm_event *event);

/* The peer has just shown that this is its QP, or 0 that it has none. */
void dgram_peer_refresh(struct dgram_peer *peer, uint32_t qp_num);

/* True if the UDP socket may hold news that changes the next choice. */
bool dgram_peer_is_stale(const struct dgram_peer *peer);

/* Whether a packet of this size goes by the QP now. May start resolving the route. */
bool dgram_peer_choose_qp(struct dgram_peer *peer, struct rsock *sock, size_t size);

#endif
