/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A batch is several endpoints on one event channel, each of which carries a fixed number of
 * messages: what udaddy, ucmatose and mckey share. Functions return 0, or -1 after saying why.
 */
#ifndef EXAMPLES_BATCH_H
#define EXAMPLES_BATCH_H

#include "async_ep.h"
#include "cli.h"

/* An option value that leaves the kernel's default alone. */
#define UNSET (-1)

#define BATCH_DEFAULTS \
	.ep_count = 1, .message_count = 10, .message_size = 100, .tos = UNSET, .ack_timeout = UNSET

#define BATCH_HELP                                         \
	"  -b ADDRESS  local address to bind to\n"         \
	"  -c COUNT    number of QPs (default 1)\n"        \
	"  -C COUNT    messages on each QP (default 10)\n" \
	"  -S BYTES    size of a message (default 100; 0 sends none)\n"

#define BATCH_CLIENT_HELP                                          \
	"  -s SERVER   be the client of this server\n" FORMAT_HELP \
	"  -t TOS      the client's type of service, 0 to 255\n"

#define DATAGRAM_SPACE_HELP "  -p SPACE    port space: 0x111 for UDP (default) or 0x2 for IPoIB\n"

struct batch {
	struct address_spec spec;
	uint32_t ep_count, message_count, message_size;
	int tos, ack_timeout;
	unsigned int timeout_s;
	uint32_t qkey;

	struct rdma_addrinfo *addresses;
	struct rdma_event_channel *channel;
	struct async_ep *eps;
};

/* Handles the options in the help texts above, and -w SECONDS for timeout_s. */
void batch_option(struct batch *batch, int option);

/* Looks up the address and allocates the endpoints. Call batch_finish() even if this fails. */
int batch_start(struct batch *batch);
/* Frees everything and turns @result into an exit status. */
int batch_finish(struct batch *batch, int result);

/* Checks the messages' size and number against the device. Returns the queue depth, or -1. */
int batch_queue_depth(const struct batch *batch, const struct async_ep *ep);

/* Sets up all endpoints, with their receives posted, as the client or as the server. */
int batch_connect(struct batch *batch);
int batch_accept(struct batch *batch);

/* Creates each endpoint's address handle, for the peer or group that its event named. */
int batch_address_peers(struct batch *batch);
int batch_send(struct batch *batch);
/* Calls @on_first, unless NULL, with the first message of each endpoint. */
int batch_receive(struct batch *batch, int (*on_first)(struct async_ep *, struct ibv_wc *));

#endif
