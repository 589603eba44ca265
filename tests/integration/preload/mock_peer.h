/* SPDX-License-Identifier: BSD-2-Clause */
/* The RDMA end of a move, played one message at a time. Not for iWARP. */
#ifndef PRELOAD_MOCK_PEER_H
#define PRELOAD_MOCK_PEER_H

#include "preload/tcp/wire.h"
#include "sockets.h"

struct mock_peer {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct move_ring library_ring;
	uint32_t messages_taken;
	size_t bytes_written;
	/* Registered as a whole. */
	struct {
		char ring[LARGE_RING];
		struct move_message received[MOVE_CREDITS];
		char sent[sizeof(struct move_message)];
	} memory;
};

/* With an id on the first device. */
struct mock_peer *mock_create(void);

/* Calls from `source` until the client listens. Returns the side connection. */
int dial_client(union address source, union address client);
/* Listens by RDMA, and says so on the side connection. */
void mock_invite(struct mock_peer *mock, int side, union address server);
void mock_accept(struct mock_peer *mock);

struct move_invitation take_invitation(int side_listener);
/* False if the request is rejected. */
bool mock_connect(struct mock_peer *mock, struct move_invitation invitation);

/* These two ignore a failure, since the library may have hung up on a stranger by then. */
void mock_send(struct mock_peer *mock, struct move_message message);
void mock_write(struct mock_peer *mock, const char *text);

/* Passes other messages over. Data counts as MOVE_DATA. */
struct move_message mock_await(struct mock_peer *mock, enum move_message_type type);
bool mock_ring_is_untouched(const struct mock_peer *mock);

/* For a direction that has carried only this text, which is shorter than the digest's reach. */
struct move_message pause_after(const char *stream);
struct move_message challenge_after(const char *stream, struct nonce nonce);
struct move_token token_for(struct nonce challenge, __be16 rdma_port);

#endif
