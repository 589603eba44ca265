/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An rsocket or, for comparison, a kernel socket, and the three ways to wait on one.
 * Functions return 0, or -1 after saying why.
 */
#ifndef EXAMPLES_SOCK_H
#define EXAMPLES_SOCK_H

#include <rdma/rsocket.h>
#include <stdbool.h>
#include <unistd.h>

#include "cli.h"

#define SOCK_BUFFER_SIZE (512 * 1024)
#define SOCK_MAX_BUFFER	 (1U << 29)

#define SOCK_HELP                                      \
	"  -s SERVER   be the client of this server\n" \
	"  -b ADDRESS  local address to bind to\n"     \
	"  -B BYTES    size of the socket's buffers (default 524288)\n"
#define SOCK_WAIT_HELP                                                          \
	"  -T OPTION   one of these, or its first letter; may be repeated:\n"   \
	"                nonblocking  repeat calls until they work (default)\n" \
	"                blocking     sleep in the calls\n"                     \
	"                async        sleep in rpoll() before each call\n"

struct sock {
	int fd;
	bool kernel;	      /* TCP or UDP instead of RDMA */
	bool resolves;	      /* look addresses and the route up with rdma_getaddrinfo() */
	bool blocking, polls; /* with neither, it spins */
	uint32_t buffer_size; /* 0 keeps the default */
	struct sockaddr_storage peer;
	socklen_t peer_size;
};

/* The two kinds of socket differ only in the calls' first letter. */
#define SOCK_CALL(sock, name, ...) ((sock)->kernel ? name(__VA_ARGS__) : r##name(__VA_ARGS__))

/*
 * Reads the argument of -T, whose first letter must be in @letters. Applies the words that concern
 * the socket, and returns the letter.
 */
int sock_test_option(struct sock *sock, const char *letters);

/* Makes the socket and binds it. Call sock_close() even if it fails. */
int sock_open(struct sock *sock, const struct address_spec *spec, int type);
void sock_close(struct sock *sock);
int sock_set(const struct sock *sock, int level, int name, uint32_t value);

int sock_connect(const struct sock *sock);
int sock_listen(const struct sock *sock);
int sock_accept(const struct sock *listener, struct sock *sock);

/* Returns the events that came, 0 if the time ran out, or -1. */
int sock_poll(const struct sock *sock, short events, int timeout_ms);
/* Call this before each attempt to send or receive. */
int sock_prepare(const struct sock *sock, short events);
/* Call this after a failed attempt. 0 means try again. */
int sock_recover(const struct sock *sock, const char *call);
/* Reports errno for @call, which is the kernel call's name, without the "r". */
int sock_fail(const struct sock *sock, const char *call);

/* These transfer all the bytes. */
int sock_send(const struct sock *sock, const void *bytes, size_t size);
int sock_receive(const struct sock *sock, void *bytes, size_t size);

#endif
