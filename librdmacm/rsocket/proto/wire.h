/* SPDX-License-Identifier: BSD-2-Clause */
/* What the two ends of a stream tell each other. No I/O. */
#ifndef RSOCKET_PROTO_WIRE_H
#define RSOCKET_PROTO_WIRE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/*
	 * The slots into which the peer writes the buffers that it offers. It needs at least two.
	 */
	WIRE_SLOTS = 2,
	WIRE_MAX_IOMAPS = 32512,
	WIRE_MAX_VALUE = (1 << 29) - 1,
	/* A window is sent in these units, in the 13 bits above a WIRE_CREDIT's limit. */
	WIRE_WINDOW_UNIT = 1024,
	WIRE_MAX_WINDOW = 8191 * WIRE_WINDOW_UNIT,
};

/* A message is one word: three bits of type, and a value. */
enum wire_type {
	WIRE_DATA = 0,	  /* that many bytes have been written */
	WIRE_CREDIT = 4,  /* a new limit for the count of messages; a slot may have been filled */
	WIRE_IOMAP = 6,	  /* that entry of the iomap table has been filled */
	WIRE_CONTROL = 7, /* an enum wire_control */
};

enum wire_control {
	WIRE_DISCONNECT = 0,
	WIRE_SHUTDOWN = 2,
	/* The rest are this library's extensions, which upstream ignores. */
	WIRE_RESET = 0x1000,	/* the next disconnect is an abort */
	WIRE_WITHDRAW = 0x1001, /* asks the peer to give up the buffers that it has been offered */
	WIRE_GAVE_UP_ONE = 0x1002,
	WIRE_GAVE_UP_TWO = 0x1003,
	WIRE_EXITING = 0x1004, /* the sender's process is in exit() */
};

static inline uint32_t wire_word(enum wire_type type, uint32_t value)
{
	return (uint32_t)type << 29 | value;
}

static inline uint32_t wire_type_of(uint32_t word)
{
	return word >> 29;
}

static inline uint32_t wire_value_of(uint32_t word)
{
	return word & WIRE_MAX_VALUE;
}

/* Remote memory. In a table, a remote_sge or wire_iomap is in the table owner's byte order. */
struct remote_sge {
	uint64_t addr;
	uint32_t key;
	uint32_t length;
};

struct wire_iomap {
	uint64_t offset;
	struct remote_sge sge;
};

/* An extended peer writes this just below the slots, with no message. See stream/summary.c. */
struct wire_summary {
	__be64 read_position;
	uint8_t is_streaming;
	uint8_t reserved[7];
};

/* The private data of both the request and the reply. */
struct wire_hello {
	uint8_t version;
	uint8_t flags;
	__be16 credits;
	__be16 window; /* zero from upstream */
	uint8_t reserved;
	uint8_t iomaps;
	__be64 table_addr;
	__be32 table_key;
	__be32 table_slots;
	__be64 buffer_addr;
	__be32 buffer_key;
	__be32 buffer_length;
};

struct hello {
	bool swapped;	  /* the sender's byte order is not ours */
	bool is_extended; /* the sender has summaries, windows and WIRE_WITHDRAW */
	/* What the sender will take beyond the buffers on offer, without its application's help. */
	uint32_t window;
	uint16_t credits;
	uint32_t iomaps;
	struct remote_sge table; /* the length counts slots; the iomap table follows them */
	struct remote_sge buffer;
};

/* The largest size up to `wanted` that a hello can express. */
uint32_t wire_round_iomaps(uint32_t wanted);

struct wire_hello wire_hello_build(const struct hello *hello);

/* Fails with -EOPNOTSUPP for another version, and -EPROTO for any other invalid hello. */
int wire_hello_parse(const void *data, size_t size, struct hello *hello);

/* False if the memory wraps around the end of the address space. */
bool remote_sge_is_valid(const struct remote_sge *sge);

struct remote_sge remote_sge_for(const struct hello *peer, struct remote_sge sge);
struct wire_iomap wire_iomap_for(const struct hello *peer, struct wire_iomap iomap);

#endif
