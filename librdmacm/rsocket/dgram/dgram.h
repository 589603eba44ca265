/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A datagram socket is a kernel UDP socket, and a UD QP for each local address in use. The first
 * datagrams go by UDP and tell each end the other's QP. Datagrams that no QP can carry also go by
 * UDP.
 */
#ifndef RSOCKET_DGRAM_DGRAM_H
#define RSOCKET_DGRAM_DGRAM_H

#include "rsocket/core/region.h"
#include "rsocket/core/socket.h"
#include "rsocket/proto/dgram_wire.h"

/* `fd` is the UDP socket, which the caller then gives to rsock_publish(). */
int dgram_create(int family, int fd, struct rsock **sock);

/* qp.c: the UD QP that a datagram socket has on one local address, with its buffers. */

struct datagram {
	const uint8_t *bytes; /* NULL for a datagram that is to be dropped */
	size_t size;
	union sockaddr_any from;
	uint32_t qp_num;
};

struct dgram_qp {
	struct list_node node;
	union sockaddr_any addr;
	bool usable; /* otherwise this address is served by UDP alone */
	struct rdma_cm_id *id;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct region buffers; /* the receive buffers, then the send buffers */

	uint32_t receives;
	struct datagram *arrivals; /* one for each receive buffer */
	uint32_t first_unread;
	uint32_t unread;
	size_t unread_bytes;

	uint32_t sends;
	uint64_t posted;
	uint64_t signalled;
	uint64_t completed;
};

/* NULL only if memory has run out. If the address can have no QP, `usable` is false. */
struct dgram_qp *dgram_qp_open(struct rsock *sock, const union sockaddr_any *addr);
void dgram_qp_close(struct dgram_qp *qp);

/* The QP number to tell peers, or 0 if there is no usable QP. */
uint32_t dgram_qp_number(const struct dgram_qp *qp);

/* Takes a CQ event from the channel, and arms the CQ again. */
void dgram_qp_rearm(struct dgram_qp *qp);

/* Polls the CQ, and passes each new datagram to `filter`, which may drop it. */
void dgram_qp_poll(struct dgram_qp *qp, struct rsock *sock,
		   void (*filter)(struct rsock *sock, struct datagram *datagram));

/* The oldest unread datagram, or NULL. It lasts until it is consumed. */
const struct datagram *dgram_qp_peek(const struct dgram_qp *qp);
void dgram_qp_consume(struct dgram_qp *qp);

bool dgram_qp_is_full(const struct dgram_qp *qp);

/* Needs room, and a datagram that fits. `port` is the socket's. */
void dgram_qp_send(struct dgram_qp *qp, __be16 port, struct ibv_ah *ah, uint32_t qp_num,
		   struct cursor *data);

/*
 * True if all sends are complete. If not, a completion is on its way; to cause one, this may send
 * the peer an empty packet, which the peer drops because it has no header.
 */
bool dgram_qp_confirm(struct dgram_qp *qp, struct ibv_ah *ah, uint32_t qp_num);

/* overflow.c: unread datagrams in unlocked memory, which come before those that the QPs hold. */

struct dgram_overflow {
	struct list copies;
	size_t size;
	size_t charge; /* the size, and an overhead for each datagram */
};

/* Frees up to half of the QP's receive buffers, as far as `limit` bytes allow. */
void dgram_overflow_fill(struct dgram_overflow *overflow, struct dgram_qp *qp, size_t limit);

/* As dgram_qp_peek() and dgram_qp_consume(). */
const struct datagram *dgram_overflow_peek(const struct dgram_overflow *overflow);
void dgram_overflow_consume(struct dgram_overflow *overflow);

/* peer.c: what a datagram socket knows of its peers, and whether a UD QP can reach each. */

struct dgram_peer {
	union sockaddr_any addr; /* first, as the tree's key */
	struct list_node by_use;
	struct dgram_qp *via; /* on the address from which the kernel would send to the peer */
	uint32_t qp_num;
	struct rdma_cm_id *resolver;
	struct ibv_ah *ah;
	size_t mtu;
	/* When the peer was last looked up, heard from, probed by UDP, and resolved. */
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

/* Returns NULL if there is no room or no route. The datagram then goes by UDP, without a peer. */
struct dgram_peer *dgram_peers_find_or_add(struct dgram_peers *peers, struct rsock *sock,
					   const union sockaddr_any *addr);

/* As dgram_qp_confirm(), for all QPs. */
bool dgram_peers_confirm(const struct dgram_peers *peers);

void dgram_peers_on_cm_event(struct dgram_peers *peers, const struct cm_event *event);

/* Records that the peer was just heard from, with this QP number, or 0 if it has no QP. */
void dgram_peer_refresh(struct dgram_peer *peer, uint32_t qp_num);

/* True if an unread UDP answer could change what dgram_peer_choose_qp() decides. */
bool dgram_peer_is_stale(const struct dgram_peer *peer);

/* True if the peer may be sending to this socket's QP. */
bool dgram_peer_may_use_qp(const struct dgram_peer *peer, int64_t now);

/*
 * Returns NULL if a packet of this size goes by the QP now, or else why it goes by UDP. May start
 * resolving the route.
 */
const char *dgram_peer_choose_qp(struct dgram_peer *peer, struct rsock *sock, size_t size);

/* dgram.c: the socket's operations. */

struct dgram {
	struct rsock sock;
	struct dgram_peers peers;
	struct dgram_overflow overflow;
	bool has_qp;
	bool is_in_use; /* the application has sent or received since the last tick */
	bool has_tick;
	bool read_shut;
	bool write_shut;
	int64_t udp_read_at; /* by a send */
	bool udp_full;
	bool answered_last; /* the last UDP send was an answer, so ICMP errors are ignored */

	/* For rdma_stat. The first two fields describe the latest datagram, and the rest count
	 * bytes. */
	const char *udp_reason; /* why it went by UDP, or NULL */
	const struct ibv_context *last_device;
	uint64_t sent;
	uint64_t received;
	uint64_t udp_sent;
	uint64_t udp_received;

	/* The next datagram from the UDP socket, if `bytes` is set. */
	struct datagram udp_datagram;
	uint8_t packet[sizeof(struct udp_header) + DGRAM_PACKET_SIZE];
};

static inline struct dgram *dgram_of(struct rsock *sock)
{
	return container_of(sock, struct dgram, sock);
}

void dgram_watch_in_background(struct dgram *dgram);

/* udp.c: the kernel's UDP socket, and the header by which the ends tell each other their QPs. */

int dgram_udp_watch(const struct dgram *dgram, int operation, int fd);
void dgram_udp_set_full(struct dgram *dgram, bool full);
int dgram_udp_bind(struct rsock *sock, const union sockaddr_any *addr);
int dgram_udp_connect(struct rsock *sock, const union sockaddr_any *addr);

/* Handles packets until one has data, which becomes `udp_datagram`. */
void dgram_udp_read(struct dgram *dgram);

/* `peer` may be NULL. Returns 0 or a negative errno. */
int dgram_udp_send(struct dgram *dgram, const union sockaddr_any *to, const struct dgram_peer *peer,
		   struct cursor data);
void dgram_udp_announce_close(struct dgram *dgram);

/* report.c */

void dgram_report(struct rsock *sock);

#endif
