// SPDX-License-Identifier: BSD-2-Clause
/*
 * fill-memlock rsocket|tcp ADDRESS [PORT]
 *
 * Without PORT it prints a port, and serves there. With PORT it prints how many connections it can
 * make that use RDMA. For tcp, both ends need the preload library with a threshold of 0.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/tcp.h>
#include <pthread.h>
#include <rdma/rsocket.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	ROUNDS = 100,
	PAUSE_US = 20000
};

static bool is_tcp;

static void *echo(void *argument)
{
	const int fd = (int)(intptr_t)argument;
	char byte;

	while (read(fd, &byte, 1) == 1 && write(fd, &byte, 1) == 1)
		;
	return NULL;
}

static _Noreturn void serve(struct sockaddr_in *address)
{
	const int listener = (is_tcp ? socket : rsocket)(AF_INET, SOCK_STREAM, 0);
	struct sockaddr *any = (struct sockaddr *)address;
	socklen_t size = sizeof(*address);
	pthread_t thread;

	if (is_tcp ? bind(listener, any, size) || listen(listener, 8) ||
			     getsockname(listener, any, &size)
		   : rbind(listener, any, size) || rlisten(listener, 8) ||
			     rgetsockname(listener, any, &size))
		err(EXIT_FAILURE, "listen");
	printf("%u\n", ntohs(address->sin_port));
	fflush(stdout);
	for (;;) {
		const int fd =
			is_tcp ? accept(listener, NULL, NULL) : raccept(listener, NULL, NULL);

		if (is_tcp && (fd < 0 || pthread_create(&thread, NULL, echo, (void *)(intptr_t)fd)))
			err(EXIT_FAILURE, "accept");
	}
}

static uint64_t tcp_bytes_received(int fd)
{
	struct tcp_info info;

	if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }))
		err(EXIT_FAILURE, "TCP_INFO");
	return info.tcpi_bytes_received;
}

static bool moves(const struct sockaddr_in *address)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	char byte = 0;

	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)))
		err(EXIT_FAILURE, "connect");
	for (int round = 0; round < ROUNDS; round++) {
		const uint64_t before = tcp_bytes_received(fd);

		if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1)
			err(EXIT_FAILURE, "echo");
		if (tcp_bytes_received(fd) == before)
			return true;
		usleep(PAUSE_US);
	}
	return false;
}

static bool connects(const struct sockaddr_in *address)
{
	int fd;

	/* Soft-iWARP may pick a port that TCP holds. */
	do {
		fd = rsocket(AF_INET, SOCK_STREAM, 0);
		if (!rconnect(fd, (const struct sockaddr *)address, sizeof(*address)))
			return true;
	} while (errno == EADDRINUSE && !rclose(fd));
	if (errno != ENOMEM && errno != ENOBUFS)
		err(EXIT_FAILURE, "rconnect");
	return false;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int count = 0;

	if (argc < 3 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1)
		errx(EXIT_FAILURE, "wrong usage");
	is_tcp = !strcmp(argv[1], "tcp");
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 });
	if (argc == 3)
		serve(&address);
	address.sin_port = htons((uint16_t)strtoul(argv[3], NULL, 10));
	while (is_tcp ? moves(&address) : connects(&address))
		count++;
	printf("%d\n", count);
	return EXIT_SUCCESS;
}
