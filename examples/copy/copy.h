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

/* progress.c: shows how far a copy is: on a terminal in one changing line, elsewhere in a line per
 * tenth. */

struct progress {
	uint64_t size, done;
	unsigned int percent_shown;
};

/* The size of the next piece; 0 at the end. */
size_t progress_next(const struct progress *progress, size_t limit);
void progress_add(struct progress *progress, size_t bytes);

/*
 * temp_file.c: a file that is being received. It has a temporary name until it is complete, and
 * there is one at a time. Functions return 0 or an errno value, which is for the client.
 */

/* Enters @directory, to which all files are confined, and makes signals remove the file. */
int temp_file_set_up(const char *directory);

/* @name and @mode are the client's, and may be anything. */
int temp_file_open(const char *name, mode_t mode);
int temp_file_write(const void *bytes, size_t size);
/* Gives the file its name, once its data is on the disk. */
int temp_file_publish(void);
/* Removes the temporary file, if there is one. */
void temp_file_discard(void);

#endif
