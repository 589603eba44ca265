/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream's flow control: where and when each end may write, and whether the peer keeps the rules.
 * No I/O.
 *
 * The receiver offers the two halves of its receive ring in turn, by writing a remote SGE for each
 * into one of the sender's slots. Each message also uses one of the receiver's posted receives,
 * which the receiver grants as credits. The receiver may change to another ring at any offer.
 */
#ifndef RSOCKET_PROTO_FLOW_H
#define RSOCKET_PROTO_FLOW_H

#include <sys/param.h>

#include "rsocket/proto/wire.h"

struct flow_ring {
	const uint8_t *bytes;
	struct remote_sge half; /* the first one */
};

/* A half of a ring that has been offered. The positions count bytes from the stream's start. */
struct flow_buffer {
	const uint8_t *bytes;
	uint64_t start;
	uint64_t end;
};

/* The memory that the peer writes to at the start. */
struct flow_memory {
	const uint8_t *ring;
	const struct wire_summary *summary;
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
	uint64_t bytes_sent;
	uint32_t window;	    /* see struct hello */
	uint32_t given_up;	    /* buffers, of which the peer has not been told yet */
	struct wire_iomap *regions; /* the checked copy of the iomap table: own.iomaps entries */

	/* Receiving. The positions count bytes from the start of the stream. */
	uint16_t taken;
	uint16_t granted;
	uint64_t consumed;
	uint64_t received;
	uint64_t offered;
	struct flow_ring ring;	       /* for the next offers */
	struct flow_buffer buffers[2]; /* the last two offers, the older one first */
	bool offers_second_half;
	uint32_t next_peer_slot;
	bool limits_peer; /* set when the peer has filled a buffer at once, or the whole ring */
	bool withdrawal_is_due;

	/* What the peer has said. */
	bool finished; /* the peer sends no more */
	bool closed;   /* the peer reads no more either */
	bool aborted;
	bool is_exiting;
};

/* A message word and, if `size` is not 0, the bytes to write to the peer's tables with it. */
struct control_message {
	uint32_t word;
	bool is_silent; /* there is no word */
	bool is_urgent; /* the peer must act even if its application is busy */
	uint32_t size;
	uint64_t addr;
	uint32_t key;
	union {
		struct remote_sge sge;
		struct wire_iomap iomap;
		struct wire_summary summary;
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

/* The buffer that holds this position, or else the newer one. */
static inline const struct flow_buffer *flow_buffer_at(const struct flow *flow, uint64_t position)
{
	return &flow->buffers[position >= flow->buffers[0].end];
}

/* As flow_receive() for a data message. Returns false, and changes nothing, if it breaks a rule. */
static inline bool flow_receive_data(struct flow *flow, uint32_t size)
{
	const struct flow_buffer *buffer = flow_buffer_at(flow, flow->received);

	/* Of two buffers on offer, a message can only use the first. */
	if (flow->finished || flow->taken == flow->granted || size > buffer->end - flow->received)
		return false;
	flow->taken++;
	flow->received += size;
	if (flow->received == buffer->end)
		flow->limits_peer |=
			flow->received == flow->offered || size == buffer->end - buffer->start;
	return true;
}

static inline uint32_t flow_unread(const struct flow *flow)
{
	return (uint32_t)(flow->received - flow->consumed);
}

/* True if nothing more can arrive until something is consumed. */
static inline bool flow_is_full(const struct flow *flow)
{
	return flow->received == flow->offered && flow->consumed < flow->buffers[0].end;
}

/* Points at the contiguous unread bytes from `skip` on, and returns their number. */
static inline uint32_t flow_peek(const struct flow *flow, uint32_t skip, const uint8_t **bytes)
{
	const uint64_t position = flow->consumed + skip;
	const struct flow_buffer *buffer = flow_buffer_at(flow, position);

	*bytes = buffer->bytes + (position - buffer->start);
	return (uint32_t)(MIN(flow->received, buffer->end) - position);
}

static inline void flow_consume(struct flow *flow, uint32_t size)
{
	flow->consumed += size;
}

static inline bool flow_can_offer(const struct flow *flow)
{
	return flow->consumed >= flow->buffers[0].end;
}

static inline bool flow_update_is_due(const struct flow *flow)
{
	const uint16_t left = (uint16_t)(flow->granted - flow->taken);

	return flow->given_up || ((flow->withdrawal_is_due || flow_can_offer(flow) ||
				   left <= flow->own.credits / 2) &&
				  !flow->finished);
}

/*
 * Grants credits for every message taken, so their receives must have been posted again. `window`
 * is what this end would take beyond the buffers that it had offered before the call.
 */
struct control_message flow_make_update(struct flow *flow, uint32_t window);

/* Changes to this ring, and asks an extended peer to give up what it was offered of the old one. */
void flow_withdraw_ring(struct flow *flow, struct flow_ring ring);

/* False once the peer can write no more to that memory, and none of it is unread. */
bool flow_uses(const struct flow *flow, const uint8_t *bytes, size_t size);

/* The next three are for an extended peer alone. */
struct control_message flow_make_summary(const struct flow *flow, uint64_t read_position,
					 bool is_streaming);
bool flow_peer_is_streaming(const struct flow *flow);
bool flow_peer_has_read_all(const struct flow *flow);

static inline bool flow_has_credit(const struct flow *flow)
{
	return (uint16_t)(flow->limit - flow->sent) > flow->spared;
}

/* The most bytes that one data message can carry now. */
static inline uint32_t flow_send_room(const struct flow *flow)
{
	return flow_has_credit(flow) ? flow->target.length : 0;
}

/* The bytes that the peer will take without its application's help, whatever the credits. */
static inline uint64_t flow_send_window(const struct flow *flow)
{
	return flow->peer.is_extended
		       ? (uint64_t)flow->target.length + flow->next_target.length + flow->window
		       : 0;
}

/* Accounts for a data message that leaves room in the peer's buffer. */
static inline void flow_advance(struct flow *flow, uint32_t size)
{
	flow->sent++;
	flow->bytes_sent += size;
	flow->target.addr += size;
	flow->target.length -= size;
}

/* Accounts for any data message, and returns where its bytes go. */
static inline struct remote_sge flow_make_data(struct flow *flow, uint32_t size)
{
	const struct remote_sge sge = { flow->target.addr, flow->target.key, size };

	flow_advance(flow, size);
	if (!flow->target.length) {
		flow->target = flow->next_target;
		flow->next_target.length = 0;
	}
	return sge;
}

/* Needs a credit, and an index below peer.iomaps. */
struct control_message flow_make_iomap(struct flow *flow, uint32_t index, struct wire_iomap iomap);

/* The peer's memory from this offset to the end of its region. The length is 0 if there is none. */
struct remote_sge flow_find_region(const struct flow *flow, uint64_t offset);

#endif
