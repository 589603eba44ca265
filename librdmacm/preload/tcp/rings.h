/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A moved connection's QP, its send ring and its receive ring. The send ring keeps each byte until
 * the peer's program has read it, so that TCP can send again whatever is still unread. Offsets
 * count bytes from the start of the move. rings_open.c makes the verbs objects; rings.c uses them.
 */
#ifndef PRELOAD_TCP_RINGS_H
#define PRELOAD_TCP_RINGS_H

#include <rdma/rdma_cma.h>

#include "common/cursor.h"
#include "preload/tcp/wire.h"

enum {
	SEND_QUEUE = 120
};

enum arming {
	ARMED_NOT,
	ARMED_SOLICITED,
	ARMED_ALL,
};

struct rings {
	struct ibv_pd *pd; /* its own, so that no other peer can use its key */
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *remote_mr; /* the receive ring: all that the peer reaches */
	struct ibv_mr *local_mr;
	uint8_t *receive_ring;
	uint8_t *send_ring;
	struct move_message *received_messages;
	struct move_message *sent_messages;
	uint32_t next_slot; /* in sent_messages */
	uint32_t size;	    /* of each ring */
	uint32_t inline_size;
	bool is_iwarp;
	uint64_t peer_addr;
	uint32_t peer_key;

	/* acked <= posted <= written. Posting waits for credits, so small sends are merged. */
	uint64_t written;
	uint64_t posted;
	uint64_t acked;
	/* reported <= consumed <= received. */
	uint64_t received;
	uint64_t consumed;
	uint64_t reported;

	/* Counts of messages and of work requests. They wrap. */
	uint32_t messages_sent;
	uint32_t messages_acked;
	uint32_t messages_taken;
	uint32_t messages_reported;
	uint32_t requests_posted;
	uint32_t requests_signalled;
	uint32_t requests_completed;
	uint32_t requests_awaited; /* up to the last message of the handshake or the return */

	enum arming arming;
	/* The device refuses this thread, as it does one that predates a change of user. */
	bool was_refused;
	const char *fault; /* why the QP is useless */
};

/* Gives the id a QP. Call rings_close() even on failure. */
int rings_open(struct rings *rings, struct rdma_cm_id *id, struct ibv_comp_channel *channel,
	       uint32_t size, void *cq_context);
void rings_close(struct rings *rings, struct rdma_cm_id *id);

/* True while this thread creates a move's queues. */
bool rings_are_opening(void);

struct move_ring rings_describe(const struct rings *rings);
/* False if the description makes no sense. */
bool rings_set_peer(struct rings *rings, const struct move_ring *peer);

void rings_post_receive(struct rings *rings, uint32_t slot);

typedef void message_handler(void *context, const struct move_message *message);

/* Takes in completions, and passes on all messages but data. False if there were none. */
bool rings_poll(struct rings *rings, message_handler *handler, void *context);

/* True if it has changed the arming, so that completions from before need another poll. */
bool rings_arm(struct rings *rings, enum arming arming);

/* For all but data and acknowledgements. Queue entries and credits are reserved for these. */
void rings_send_message(struct rings *rings, struct move_message message);

/* Acknowledges if that is due, or if `now` is set. */
void rings_send_ack(struct rings *rings, bool now);
void rings_send_data(struct rings *rings);

/* A QP notices a lost link only when it sends. This needs no credit, and the peer never sees it. */
void rings_probe(struct rings *rings);

static inline bool rings_messages_are_delivered(const struct rings *rings)
{
	return (int32_t)(rings->requests_completed - rings->requests_awaited) >= 0;
}

static inline uint32_t rings_room(const struct rings *rings)
{
	return rings->size - (uint32_t)(rings->written - rings->acked);
}

static inline uint32_t rings_unread(const struct rings *rings)
{
	return (uint32_t)(rings->received - rings->consumed);
}

/* Each copies as much as fits, and returns its length. MSG_PEEK and MSG_TRUNC act as on TCP. */
uint32_t rings_write(struct rings *rings, struct cursor *cursor);
uint32_t rings_read(struct rings *rings, struct cursor *cursor, int flags);

/* The bytes from `acked` on, as far as they lie together. Returns their number. */
uint32_t rings_unacked(const struct rings *rings, const uint8_t **bytes);

#endif
