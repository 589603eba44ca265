/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a sender tells the daemon while the fabric is captured. Only the daemon writes to the file,
 * so a process that is killed cannot leave half a packet in it.
 */
#ifndef SIM_COMMON_CAPTURE_H
#define SIM_COMMON_CAPTURE_H

#include <net/ethernet.h>
#include <stdalign.h>

#include "sim/common/topology.h"

enum {
	SIM_CAPTURE_PART = 4096, /* the most payload in one call, and a multiple of every MTU */
};

/* The top bits of a BTH's opcode. */
enum wire_transport {
	WIRE_RC = 0x00,
	WIRE_UC = 0x20,
	WIRE_UD = 0x60,
	WIRE_XRC = 0xa0,
};

enum wire_operation {
	WIRE_SEND,
	WIRE_SEND_IMMEDIATE,
	WIRE_SEND_INVALIDATE,
	WIRE_WRITE,
	WIRE_WRITE_IMMEDIATE,
	WIRE_ATOMIC_WRITE,
	WIRE_READ,
	WIRE_COMPARE_SWAP,
	WIRE_FETCH_ADD,
	/* The rest are responses. */
	WIRE_READ_RESPONSE,
	WIRE_ACK,
	WIRE_ATOMIC_ACK,
	WIRE_OPERATIONS
};

enum wire_syndrome {
	SYNDROME_ACK = 0x1f, /* without a count of credits */
	SYNDROME_RNR = 0x20, /* plus the RNR timer */
	SYNDROME_SEQUENCE_ERROR = 0x60,
	SYNDROME_INVALID_REQUEST,
	SYNDROME_ACCESS_ERROR,
	SYNDROME_OPERATIONAL_ERROR,
};

enum wire_fate {
	WIRE_SENT,
	WIRE_LOST,
	WIRE_WAS_LOST, /* repeats an acknowledgement that was captured before its loss was drawn */
	WIRE_FATES
};

struct wire_end {
	union ibv_gid gid;
	uint32_t qp_number;
	uint16_t lid;
	uint8_t mac[ETH_ALEN];
	uint32_t padding;
};

/* A part of a message, which the daemon divides into packets. The part's payload follows. */
struct wire_message {
	alignas(8) struct wire_end from;
	struct wire_end to;
	uint64_t address;
	uint64_t operands[2]; /* as in ibv_send_wr, or an atomic's result first */
	uint32_t psn;	      /* of the message's first packet */
	uint32_t length;      /* of the whole message, or of what a read asks for */
	uint32_t offset;
	uint32_t key;	    /* the rkey or the qkey */
	uint32_t immediate; /* or the key to invalidate */
	uint32_t srq_number;
	uint32_t msn;
	uint32_t flow_label;
	uint16_t pkey;
	uint8_t transport;
	uint8_t operation;
	uint8_t mtu; /* an enum ibv_mtu */
	uint8_t syndrome;
	uint8_t service_level;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t on_infiniband;
	uint8_t is_global;
	uint8_t is_solicited;
	uint32_t fate;
};

_Static_assert(sizeof(struct wire_message) == 136, "the same in 32-bit programs");

/* Sets the MAC address, if the port exists and has one. */
static inline void wire_set_port(struct wire_end *end, struct sim_port_ref place)
{
	uint8_t address[SIM_MAX_LINK_ADDRESS];

	if (place.port && topology_link_address(place, address) == sizeof(end->mac))
		memcpy(end->mac, address, sizeof(end->mac));
}

#endif
