/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What rstream and riostream share: options, connections and the order of trials. The two sides
 * exchange no parameters, so they must be given the same options. Functions return 0, or -1 after
 * saying why.
 */
#ifndef EXAMPLES_PINGPONG_H
#define EXAMPLES_PINGPONG_H

#include "measure.h"
#include "sock.h"

/* Before each trial the client sends this many bytes, and the server answers with as many. */
#define GREETING_SIZE 16

#define PINGPONG_HELP                                                                    \
	"Without -I, -C or -S BYTES, a series of latency and bandwidth trials is run.\n" \
	"Give both sides the same -I, -C, -S and -T verify.\n"                           \
	"\n" SOCK_HELP FORMAT_HELP "  -p PORT     the server's port (default 7471)\n"    \
	"  -I COUNT    rounds (default 1)\n"                                             \
	"  -C COUNT    messages each way in a round (default 1000)\n"                    \
	"  -S BYTES    size of a message (default 1000), or 'all' for a longer series\n" \
	"  -i BYTES    longest inline send (in a series: 64 for latency, 0 for bandwidth)\n"
#define PINGPONG_TEST_HELP SOCK_WAIT_HELP "                verify       check the data\n"

struct pingpong {
	struct sock sock;
	bool is_client, verifies;
	struct trial trial;
	uint8_t *send_buffer, *receive_buffer; /* each holds a message or a greeting */
	uint8_t next_out, next_in;	       /* verified bytes count up, across trials */
};

struct pingpong_ops {
	const char *help, *letters, *test_letters;
	uint32_t mapped_buffers;
	/* Before and after each trial; end() may be NULL. */
	int (*begin)(struct pingpong *);
	int (*end)(struct pingpong *);
	/* One side's messages of one round. Turns count from 0; the client has the even ones. */
	int (*send)(struct pingpong *, uint64_t turn);
	int (*receive)(struct pingpong *, uint64_t turn);
};

/* Returns the exit status. */
int pingpong_main(int argc, char **argv, const struct pingpong_ops *ops);

/* With -T verify, these fill the send buffer and check the receive buffer, for @size bytes. */
void pingpong_fill(struct pingpong *test, uint32_t size);
int pingpong_check(struct pingpong *test, uint32_t size);

#endif
