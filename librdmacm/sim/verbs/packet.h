/* SPDX-License-Identifier: BSD-2-Clause */
/* What QPs send each other. A packet is a part of a message, and far larger than an MTU. */
#ifndef SIM_VERBS_PACKET_H
#define SIM_VERBS_PACKET_H

#include <infiniband/verbs.h>
#include <stdalign.h>

enum {
	MAX_PAYLOAD = 32768,
	MAX_REASON = 120,
};

/* A request's kind is its enum ibv_wr_opcode. The last three responses carry a reason as text. */
enum response_kind {
	RESPONSE_DONE = 0x80,
	RESPONSE_DATA,
	RESPONSE_NOT_READY, /* `key` is the RNR timer */
	RESPONSE_REFUSED,   /* `key` is the completion's status */
	/*
	 * A real device would stay silent. Reporting the loss keeps retries independent of CPU
	 * load.
	 */
	RESPONSE_LOST,
};

enum packet_flags {
	PACKET_SOLICITED = 1 << 0,
	PACKET_AWAITED = 1 << 1, /* wake the sender for the acknowledgement */
	PACKET_HAS_GRH = 1 << 2, /* a GRH starts the payload */
};

struct packet {
	uint8_t kind;
	uint8_t flags;
	uint8_t qp_type;
	uint8_t mtu;
	uint32_t size; /* of the payload; an atomic's payload is its two operands */
	uint32_t to_qp;
	uint32_t from_qp;
	uint32_t to_port; /* a port_id(), with port 0 for a multicast */
	uint32_t from_port;
	uint32_t psn; /* the first PSN of the message */
	uint32_t attempt;
	uint32_t length; /* of the message */
	uint32_t offset;
	uint32_t key;
	__be32 immediate;
	alignas(8) uint64_t address;
	uint16_t pkey;
	uint16_t source_lid;
	uint32_t service_level;
};

_Static_assert(sizeof(struct packet) == 64, "one cache line, in 32-bit programs too");

static inline bool opcode_is_send(unsigned int opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static inline bool opcode_is_atomic(unsigned int opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static inline bool opcode_fetches(unsigned int opcode)
{
	return opcode == IBV_WR_RDMA_READ || opcode_is_atomic(opcode);
}

static inline bool opcode_has_immediate(unsigned int opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static inline bool opcode_needs_receive(unsigned int opcode)
{
	return opcode_is_send(opcode) || opcode_has_immediate(opcode);
}

#endif
