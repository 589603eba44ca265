// SPDX-License-Identifier: BSD-2-Clause
#include "protocol.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* The number changes with the records, and with the steps of any check. */
#define MAGIC "rdma_selftest 1"

struct request new_request(void)
{
	return (struct request){ .magic = MAGIC };
}

void make_printable(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++) {
		if ((unsigned char)*text < ' ' || (unsigned char)*text > '~')
			*text = '?';
	}
}

bool accept_request(struct request *request)
{
	make_printable(request->check, sizeof(request->check));
	make_printable(request->refusal, sizeof(request->refusal));
	for (size_t i = 0; i < HOST_FACTS; i++)
		make_printable(request->host.text[i], FACT_SIZE);
	for (size_t i = 0; i < PORT_FACTS; i++)
		make_printable(request->port.text[i], FACT_SIZE);
	return !memcmp(request->magic, MAGIC, sizeof(MAGIC));
}

uint64_t random_number(void)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		err(EXIT_FAILURE, "getrandom");
	return number;
}

void send_record(int fd, const void *record, size_t size)
{
	/* The other side must not wait for the rest of a record. */
	if (send(fd, record, size, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)size)
		shutdown(fd, SHUT_WR);
}

void send_message(int fd, enum message_type type, uint64_t value, const char *text)
{
	struct message message = { .type = htobe32(type), .value = htobe64(value) };

	memcpy(message.text, text, strnlen(text, sizeof(message.text) - 1));
	send_record(fd, &message, sizeof(message));
}

int receive_part(int fd, void *record, size_t size, size_t *received)
{
	const ssize_t got = recv(fd, (char *)record + *received, size - *received, MSG_DONTWAIT);

	if (got <= 0)
		return got < 0 && errno == EAGAIN ? 0 : -1;
	*received += (size_t)got;
	if (*received < size)
		return 0;
	*received = 0;
	return 1;
}

int open_tcp_socket(int family)
{
	const int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0)
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

void connect_to_peer(int fd, const struct path *path)
{
	attempt_step("reach the peer's rdma_selftest --listen by TCP");
	attempt_check(connect(fd, &path->control.any, address_size(&path->control)));
}
