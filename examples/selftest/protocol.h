/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What goes over the control sockets. A TCP connection starts with a request. A session then has
 * a request in reply and a last message; a check has steps, and ends with a verdict each way.
 *
 * Nothing from the other side is trusted. Every record has a fixed size, its texts are made
 * printable when they arrive, and it never supplies a length or an address to connect to.
 */
#ifndef SELFTEST_PROTOCOL_H
#define SELFTEST_PROTOCOL_H

#include <stddef.h>

#include "selftest.h"

#define CHECK_NAME_SIZE 24

struct request {
	char magic[16];
	char check[CHECK_NAME_SIZE]; /* empty for a session */
	__be64 token;
	__be64 seed;	   /* a check's */
	__be64 timeout_ms; /* a check's */

	/* The rest is for a session. */
	uint8_t gid[16];	 /* the server's port, or :: for the one that has the TCP address */
	char refusal[FACT_SIZE]; /* in the reply */
	struct host_facts host;
	struct port_facts port;
};

enum message_type {
	MESSAGE_STEP = 1,
	MESSAGE_VERDICT = 2, /* the value is an enum outcome */
};

struct message {
	__be32 type;
	char text[TEXT_SIZE];
	__be64 value;
};

_Static_assert(sizeof(struct request) == 80 + 20 * FACT_SIZE, "a request has no padding");
_Static_assert(sizeof(struct message) == 12 + TEXT_SIZE, "a message has no padding");

struct request new_request(void);
/* False if it is not of this protocol. */
bool accept_request(struct request *request);
/* Ends @text within @size, and replaces all that is not printable ASCII. */
void make_printable(char *text, size_t size);
uint64_t random_number(void);

/* Never blocks, since a socket holds only a few records. A failure shows when reading. */
void send_record(int fd, const void *record, size_t size);
void send_message(int fd, enum message_type type, uint64_t value, const char *text);
/* Reads on without blocking. 1 if the record is complete, 0 if not yet, -1 at the stream's end. */
int receive_part(int fd, void *record, size_t size, size_t *received);

int open_tcp_socket(int family);
/* For a job. */
void connect_to_peer(int fd, const struct path *path);

#endif
