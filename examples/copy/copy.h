/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * rcopy's protocol. The client sends OPEN, then WRITE unless the file is empty, then CLOSE, and the
 * server answers each. Numbers are in the host's byte order, as Debian's program has them.
 */
#ifndef EXAMPLES_COPY_H
#define EXAMPLES_COPY_H

#include "../sock.h"

#define CHUNK_SIZE (256 * 1024)

enum command {
	OPEN = 1, /* followed by a name, padded with zeros to a multiple of 8 bytes */
	CLOSE = 2,
	WRITE = 3, /* followed by a 64-bit size and, beyond the header's length, the file */
	ANSWER = 0x80,
};

struct header {
	uint8_t version; /* 0 */
	uint8_t command;
	uint16_t length; /* includes the header */
	uint32_t value;	 /* in OPEN the file's mode; in an answer 0 or an errno */
	uint64_t tag;	 /* an answer repeats the request's tag */
};
_Static_assert(sizeof(struct header) == 16, "the header has no padding");

/* Both return 0, or -1 after saying why. */
int send_file(struct sock *sock, const struct address_spec *spec, const char *source,
	      const char *name);
/* Stores files under @directory, until something other than a client fails. */
int receive_files(struct sock *listener, const struct address_spec *spec, const char *directory,
		  unsigned int timeout_s);

#endif
