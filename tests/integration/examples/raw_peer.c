// SPDX-License-Identifier: BSD-2-Clause
/*
 * raw_peer connect|stall|listen ADDRESS PORT HEX...
 * Sends each HEX on an rsocket connection of its own, and reads until the peer ends that. Only
 * "connect" tells the peer that no more will come.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sock.h"

static int say(const struct sock *sock, const char *hex, bool then_shut)
{
	uint8_t bytes[256];
	size_t size = 0;

	for (; hex[0] && hex[1] && size < sizeof(bytes); hex += 2)
		bytes[size++] = strtoul((const char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	if (sock_send(sock, bytes, size))
		return -1;
	if (then_shut)
		rshutdown(sock->fd, SHUT_WR);
	while (rrecv(sock->fd, bytes, sizeof(bytes), 0) > 0)
		continue;
	return 0;
}

int main(int argc, char **argv)
{
	struct sock listener = { .blocking = true }, sock = listener;
	struct address_spec spec = { 0 };
	bool listens;

	if (argc < 5)
		return EXIT_USAGE;
	listens = !strcmp(argv[1], "listen");
	*(listens ? &spec.local : &spec.remote) = argv[2];
	spec.port = strtoul(argv[3], NULL, 10);
	if (listens && (sock_open(&listener, &spec, SOCK_STREAM) || sock_listen(&listener) ||
			puts("listening") < 0 || fflush(stdout)))
		return EXIT_FAILURE;
	for (int i = 4; i < argc; i++) {
		if (listens ? sock_accept(&listener, &sock)
			    : sock_open(&sock, &spec, SOCK_STREAM) || sock_connect(&sock))
			return EXIT_FAILURE;
		if (say(&sock, argv[i], !strcmp(argv[1], "connect")))
			return EXIT_FAILURE;
		sock_close(&sock);
	}
	return EXIT_SUCCESS;
}
