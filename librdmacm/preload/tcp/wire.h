/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the two ends of a TCP connection tell each other to move it to RDMA and back. No I/O.
 * docs/preload-protocol.md gives the order of the messages, and the reasons.
 */
#ifndef PRELOAD_TCP_WIRE_H
#define PRELOAD_TCP_WIRE_H

#include <assert.h>
#include <linux/types.h>
#include <stdint.h>

/* The magic number is "rdmamv" followed by the protocol's version. */
#define MOVE_MAGIC UINT64_C(0x72646d616d760001)

enum {
	/* A client's TTL. It is far from the usual initial values: 64, 128 and 255. */
	MOVE_TTL = 171,
	NONCE_SIZE = 16,
	/* A ring's size is one of these two. */
	SMALL_RING = 32 * 1024,
	LARGE_RING = 128 * 1024,
	/* The number of receives that each end keeps posted. Every message consumes one. */
	MOVE_CREDITS = 120,
};

struct nonce {
	uint8_t bytes[NONCE_SIZE];
};

/* The server sends this to the client. Nothing else is sent on the side connection. */
struct move_invitation {
	__be64 magic;
	__be16 server_port; /* the server's port of the TCP connection that is to move */
	__be16 rdma_port;   /* where the server awaits one RDMA connection */
	__be32 ring_size;   /* the smallest ring that the server wants */
	struct nonce secret;
};

/* The private data of the RDMA request and reply. Only the request has the invitation's secret. */
struct move_ring {
	__be64 addr;
	__be32 key;
	__be32 size;
	struct nonce secret;
};

/* The only bytes that the library adds to the TCP stream. The receiver removes them. */
struct move_token {
	/*
	 * MOVE_ECHO returns this. It starts with the server's RDMA port, which a relay cannot
	 * share.
	 */
	struct nonce secret;
	/* MOVE_CHALLENGE's nonce, XORed with the secret so that the peer chooses no byte. */
	struct nonce answer;
};

enum move_message_type {
	/*
	 * `offset` bytes were written to the ring. Only iWARP, which lacks immediate data, uses
	 * this.
	 */
	MOVE_DATA = 1,
	/* The program has read `offset` bytes from the ring. */
	MOVE_ACK,
	/*
	 * The sender has paused its TCP stream at `offset`. `digest` is the digest's top 16 bits.
	 */
	MOVE_PAUSE,
	/*
	 * The program has read up to the pause, so the token may come. `offset` holds the digest's
	 * low 32 bits.
	 */
	MOVE_CHALLENGE,
	/* `nonce` is the token's secret. */
	MOVE_ECHO,
	/* The server's stream resumes on TCP until the client is proven, then pauses again. */
	MOVE_RESUME,
	/* Asks for MOVE_STOP, while the sender goes on using the rings. */
	MOVE_REQUEST_STOP,
	/* The program has read `offset` bytes from the ring, and gets the rest by TCP. */
	MOVE_STOP,
};

enum move_flag {
	/* The sender has read FIRST_BYTES, so the digest covers the other direction too. */
	PAUSE_HAS_READ = 1 << 0,
	STOP_TOKEN_WAS_SENT = 1 << 0,
	STOP_FOR_GOOD = 1 << 1,
};

/*
 * A message sent by RDMA. InfiniBand and RoCE need none for data, whose length is immediate data.
 */
struct move_message {
	uint8_t type;
	uint8_t flags;
	__be16 digest;
	__be32 taken; /* how many messages the sender has received, modulo 2^32 */
	__be64 offset;
	struct nonce nonce;
};

static_assert(sizeof(struct move_invitation) == 32, "wire layout");
static_assert(sizeof(struct move_ring) == 32, "wire layout");
static_assert(sizeof(struct move_token) == 32, "wire layout");
static_assert(sizeof(struct move_message) == 32, "wire layout");

#endif
