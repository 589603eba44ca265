/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A moved connection's QP, its send ring and its receive ring. The send ring keeps each byte until
 * the peer's program has read it, so that TCP can send again whatever is still unread. Offsets
 * count bytes from the start of the move. rings_open.c opens the verbs objects; rings.c uses them.
 */
#ifndef PRELOAD_TCP_RINGS_H
#define PRELOAD_TCP_RINGS_H

#include <rdma/rdma_cma.h>
#include <string.h>

#include "common/cursor.h"
#include "preload/tcp/wire.h"

enum {
	SEND_QUEUE = 120,
	/* ACKs leave the first number of credits and queue entries free, and data the second. */
	RESERVED_FOR_MESSAGES = 12,
	RESERVED_FOR_ACKS = 28,
	/* One work request in INTERVAL is signalled, and one message is acknowledged. */
	INTERVAL = 32,
	POLL_BATCH = 16,
};

enum arming {
	ARMED_NOT,
	ARMED_SOLICITED,
	ARMED_ALL,
};

struct rings {
	struct ibv_pd *pd; /* one per connection, so that no other peer can use the rkey */
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *remote_mr; /* the receive ring, which is all that the peer can access */
	struct ibv_mr *local_mr;
	uint8_t *receive_ring;
	uint8_t *send_ring;
	struct move_message *received_messages;
	struct move_message *sent_messages;
	uint32_t next_slot; /* the next index in sent_messages */
	uint32_t size;	    /* the size of each ring */
	uint32_t inline_size;
	bool is_iwarp;
	uint64_t peer_addr;
	uint32_t peer_key;

	/*
	 * Send offsets: acked <= posted <= written. Small sends merge while they wait for credits.
	 */
	uint64_t written;
	uint64_t posted;
	uint64_t acked;
	/* Receive offsets: reported <= consumed <= received. */
	uint64_t received;
	uint64_t consumed;
	uint64_t reported;

	/* Counts of messages and of work requests, modulo 2^32. */
	uint32_t messages_sent;
	uint32_t messages_acked;
	uint32_t messages_taken;
	uint32_t messages_reported;
	uint32_t requests_posted;
	uint32_t requests_signalled;
	uint32_t requests_completed;
	uint32_t requests_awaited; /* `requests_posted` after the last rings_send_message() */

	enum arming arming;
	/* A verb has failed with EACCES, as it does in a thread that predates a change of user. */
	bool was_refused;
	const char *fault; /* why the QP is unusable, or NULL */
};

/* Creates the rings and the id's QP. Call rings_close() even on failure. */
int rings_open(struct rings *rings, struct rdma_cm_id *id, struct ibv_comp_channel *channel,
	       uint32_t size, void *cq_context);
void rings_close(struct rings *rings, struct rdma_cm_id *id);

/* The bytes that the two MRs pin. */
size_t rings_pinned(const struct rings *rings);

/* True while this thread creates a move's queues. */
bool rings_are_opening(void);

struct move_ring rings_describe(const struct rings *rings);
/* Returns false if the peer's ring has the wrong size or an impossible address. */
bool rings_set_peer(struct rings *rings, const struct move_ring *peer);

void rings_post_receive(struct rings *rings, uint32_t slot);

typedef void message_handler(void *context, const struct move_message *message);

/*
 * Takes the result of a poll for POLL_BATCH completions, and polls for the rest. Passes every
 * message but data to `handler`.
 */
void rings_take_completions(struct rings *rings, struct ibv_wc *completions, int count,
			    message_handler *handler, void *context);

/* Returns true if it has armed the CQ. The caller must then poll again for earlier completions. */
bool rings_arm(struct rings *rings, enum arming arming);

/* Sends a control message other than an ACK. Queue entries and credits are reserved for these. */
void rings_send_message(struct rings *rings, struct move_message message);

static inline bool rings_ack_is_due(const struct rings *rings)
{
	return rings->consumed - rings->reported >= rings->size / 4 ||
	       rings->messages_taken - rings->messages_reported >= INTERVAL;
}

/* Sends an ACK if one is due, or if `now` is set. */
void rings_send_ack(struct rings *rings, bool now);
void rings_send_data(struct rings *rings);

/*
 * Posts an RDMA write of 0 bytes, since a QP notices a lost link only when it sends. The write
 * needs no credit, and gives the peer no completion.
 */
void rings_probe(struct rings *rings);

static inline bool rings_messages_are_delivered(const struct rings *rings)
{
	return (int32_t)(rings->requests_completed - rings->requests_awaited) >= 0;
}

/* A ring's size is a power of two. */
static inline uint32_t rings_index(const struct rings *rings, uint64_t offset)
{
	return (uint32_t)offset & (rings->size - 1);
}

static inline uint32_t rings_room(const struct rings *rings)
{
	return rings->size - (uint32_t)(rings->written - rings->acked);
}

static inline uint32_t rings_unread(const struct rings *rings)
{
	return (uint32_t)(rings->received - rings->consumed);
}

static inline bool rings_can_send(const struct rings *rings, uint32_t reserved)
{
	return !rings->fault &&
	       rings->messages_sent - rings->messages_acked + reserved < MOVE_CREDITS &&
	       rings->requests_posted - rings->requests_completed + reserved + 2 <= SEND_QUEUE;
}

/* True if the bytes can go in one write now, and leave the socket writable. */
static inline bool rings_can_write_at_once(const struct rings *rings, size_t size)
{
	const uint32_t spare = rings->size / 2 - (uint32_t)(rings->written - rings->acked);

	return size - 1 < rings->size - rings_index(rings, rings->written) &&
	       (int32_t)(spare - size) >= 0 && rings->posted == rings->written &&
	       rings_can_send(rings, RESERVED_FOR_ACKS);
}

/* Returns false if the device has refused the write. */
bool rings_write_at_once(struct rings *rings, const void *bytes, uint32_t size);

/* The length of a data message that rings_read_at_once() can read, or 0. */
static inline uint32_t rings_usual_length(const struct rings *rings, const struct ibv_wc *wc)
{
	uint32_t length;

	if (wc->status || wc->opcode != IBV_WC_RECV_RDMA_WITH_IMM || rings_unread(rings))
		return 0;
	length = be32toh(wc->imm_data);
	return length <= rings->size - rings_index(rings, rings->consumed) ? length : 0;
}

static inline void rings_read_at_once(struct rings *rings, const struct ibv_wc *wc, void *buffer,
				      uint32_t length)
{
	const uint8_t *bytes = rings->receive_ring + rings_index(rings, rings->consumed);

	rings->messages_taken++;
	rings->received = rings->consumed += length;
	memcpy(buffer, bytes, length);
	rings_post_receive(rings, (uint32_t)wc->wr_id);
}

/* Both copy as much as fits, and return the length. MSG_PEEK and MSG_TRUNC act as on TCP. */
uint32_t rings_write(struct rings *rings, struct cursor *cursor);
uint32_t rings_read(struct rings *rings, struct cursor *cursor, int flags);

/*
 * Points `bytes` at the contiguous part of the send ring from `acked` on, and returns its length.
 */
uint32_t rings_unacked(const struct rings *rings, const uint8_t **bytes);

#endif
