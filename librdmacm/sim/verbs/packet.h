/* SPDX-License-Identifier: BSD-2-Clause */
/* What QPs send each other. A packet is a part of a message, and far larger than an MTU. */
#ifndef SIM_VERBS_PACKET_H
#define SIM_VERBS_PACKET_H

#include <infiniband/verbs.h>
#include <stdalign.h>

enum {
	MAX_PAYLOAD = 32768,
	MAX_REASON = 128,
};

/* IBV_WR_ATOMIC_WRITE and its kin, which libibverbs names since release 44. */
enum {
	WR_ATOMIC_WRITE = 15,
	WC_ATOMIC_WRITE = 9,
	QP_EX_WITH_ATOMIC_WRITE = 1 << 12,
};

/* A request's kind is its enum ibv_wr_opcode. NOT_READY, REFUSED and LOST carry a reason. */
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
	RESPONSE_GRANTED, /* answers PACKET_ASKS; `key` is the XRC domain */
};

/*
 * In either direction: the next packet arrives at the time in `address`. `from_port` and `to_port`
 * are the hosts. See link.h.
 */
enum {
	PACKET_ARRIVAL = 0xc0
};

enum packet_flags {
	PACKET_SOLICITED = 1 << 0,
	PACKET_AWAITED = 1 << 1, /* wake the sender for the acknowledgement */
	PACKET_HAS_GRH = 1 << 2, /* a GRH starts the payload */
	/* These two are for an XRC request whose QP and SRQ are in different processes. */
	PACKET_ASKS = 1 << 3,
	PACKET_GRANTED = 1 << 4, /* `from_port` is the XRC domain */
	PACKET_WATCHED = 1 << 5, /* its route `is_watched`, and so is its response's */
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
	union {
		__be32 immediate;
		uint32_t key_to_invalidate;
	};
	alignas(8) uint64_t address;
	uint16_t pkey;
	uint16_t source_lid;
	uint32_t service_level : 8;
	uint32_t srq_number : 24;
};

_Static_assert(sizeof(struct packet) == 64, "one cache line, in 32-bit programs too");

static inline bool opcode_is_send(unsigned int opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

/* Such a request sends no packet. */
static inline bool opcode_is_local(unsigned int opcode)
{
	return opcode == IBV_WR_LOCAL_INV || opcode == IBV_WR_BIND_MW;
}

static inline bool type_is_reliable(unsigned int qp_type)
{
	return qp_type == IBV_QPT_RC || qp_type == IBV_QPT_XRC_SEND;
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
