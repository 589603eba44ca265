/* SPDX-License-Identifier: BSD-2-Clause */
/* The UD QP that a datagram socket has on one local address, with its buffers. */
#ifndef RSOCKET_DGRAM_QP_H
#define RSOCKET_DGRAM_QP_H

#include "rsocket/core/region.h"
#include "rsocket/core/socket.h"

struct datagram {
	const uint8_t *bytes; /* NULL for one that is to be dropped */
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
	struct region buffers; /* those for receives, then those for sends */

	uint32_t receives;
	struct datagram *arrivals; /* one for each receive buffer */
	uint32_t first_unread;
	uint32_t unread;

	uint32_t sends;
	uint64_t posted;
	uint64_t signalled;
	uint64_t completed;
};

/* NULL only if memory has run out. If the address can have no QP, `usable` is false. */
struct dgram_qp *dgram_qp_open(struct rsock *sock, const union sockaddr_any *addr);
void dgram_qp_close(struct dgram_qp *qp);

/* The number to tell peers, or 0. */
uint32_t dgram_qp_number(const struct dgram_qp *qp);

/* Takes an event from the channel, and asks for the next. */
void dgram_qp_rearm(struct dgram_qp *qp);

/* Takes in completions, and shows each new datagram to `filter`, which may drop it. */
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
 * True if all sends are complete. If not, a completion is on its way, for which it may send this
 * peer an empty packet. Without a header that is dropped.
 */
bool dgram_qp_confirm(struct dgram_qp *qp, struct ibv_ah *ah, uint32_t qp_num);

#endif
