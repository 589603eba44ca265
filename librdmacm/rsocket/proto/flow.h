/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream's flow control: where and when each end may write, and whether the peer keeps the rules.
 * No I/O.
 *
 * The receiver offers the two halves of its receive ring in turn, by writing a remote SGE for each
 * into one of the sender's slots. Each message also uses one of the receiver's posted receives,
 * which the receiver grants as credits.
 */
#ifndef RSOCKET_PROTO_FLOW_H
#define RSOCKET_PROTO_FLOW_H

#include "rsocket/proto/wire.h"

/* The memory that the peer writes to. */
struct flow_memory {
	const uint8_t *ring;
	struct remote_sge *slots;	/* WIRE_SLOTS of them */
	const struct wire_iomap *table; /* follows the slots */
};

struct flow {
	struct hello own;
	struct hello peer;
	struct flow_memory memory;
	const char *fault; /* the rule that the peer broke */

	/* Sending. The counts of messages wrap. */
	uint16_t sent;
	uint16_t limit;
	uint16_t spared; /* credits that are never used */
	struct remote_sge target;
	struct remote_sge next_target;
	uint32_t next_slot;
	struct wire_iomap *regions; /* the checked copy of the iomap table: own.iomaps entries */

	/* Receiving. The positions count bytes from the start of the stream. */
	uint16_t taken;
	uint16_t granted;
	uint64_t consumed;
	uint64_t received;
	uint64_t offered;
	uint32_t next_peer_slot;

	/* What the peer has said. */
	bool finished; /* the peer sends no more */
	bool closed;   /* the peer reads no more either */
	bool aborted;
};

/* A message word and, if `size` is not 0, the bytes to write to the peer's tables with it. */
struct control_message {
	uint32_t word;
	uint32_t size;
	uint64_t addr;
	uint32_t key;
	union {
		struct remote_sge sge;
		struct wire_iomap iomap;
	} payload;
};

/* own->buffer is the ring's first half. `regions` must be zeroed. */
void flow_start(struct flow *flow, const struct hello *own, const struct hello *peer,
		struct flow_memory memory, struct wire_iomap *regions);

/*
 * Keeps some credits unused, so that the peer has receives left for messages that take no credit.
 * Upstream posts none for them, and on iWARP a message that finds no receive ends the connection.
 */
void flow_spare_credits(struct flow *flow);

/*
 * Handles a received message. If the peer breaks a rule, sets `fault` and ignores all later ones.
 */
void flow_receive(struct flow *flow, uint32_t word);

static inline uint32_t flow_unread(const struct flow *flow)
{
	return (uint32_t)(flow->received - flow->consumed);
}

/* True if nothing more can arrive until something is consumed. */
static inline bool flow_is_full(const struct flow *flow)
{
	return flow->received == flow->offered &&
	       flow->offered - flow->consumed > flow->own.buffer.length;
}

/* Points at the contiguous unread bytes from `skip` on, and returns their number. */
uint32_t flow_peek(const struct flow *flow, uint32_t skip, const uint8_t **bytes);

static inline void flow_consume(struct flow *flow, uint32_t size)
{
	flow->consumed += size;
}

bool flow_update_is_due(const struct flow *flow);

/* Grants credits for every message taken, so their receives must have been posted again. */
struct control_message flow_make_update(struct flow *flow);

static inline bool flow_has_credit(const struct flow *flow)
{
	return (uint16_t)(flow->limit - flow->sent) > flow->spared;
}

/* The most bytes that one data message can carry now. */
static inline uint32_t flow_send_room(const struct flow *flow)
{
	return flow_has_credit(flow) ? flow->target.length : 0;
}

/* Accounts for a data message, and returns where its bytes go. */
struct remote_sge flow_make_data(struct flow *flow, uint32_t size);

/* Needs a credit, and an index below peer.iomaps. */
struct control_message flow_make_iomap(struct flow *flow, uint32_t index, struct wire_iomap iomap);

/* The peer's memory from this offset to the end of its region. The length is 0 if there is none. */
struct remote_sge flow_find_region(const struct flow *flow, uint64_t offset);

#endif
