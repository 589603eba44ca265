// SPDX-License-Identifier: BSD-2-Clause
/* Latency, bandwidth and loss of datagrams. The client runs the trials; the server only answers. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"
#include "measure.h"
#include "sock.h"

#define DEFAULT_PORT 7174
#define HEADER_SIZE  16
#define MAX_SIZE     2040
#define LAST_SIZE    1536
#define ANSWER_MS    1000
/* The client gives up after this many unanswered datagrams in a row. */
#define MAX_TIMEOUTS 10
/* ask() returns this if no answer came in time. */
#define UNANSWERED 1

static const char help[] =
	"Usage: udpong [OPTION]...            (server)\n"
	"       udpong -s SERVER [OPTION]...  (client)\n"
	"Measure the latency, bandwidth and loss of a datagram rsocket. Without -C or -S, the\n"
	"client runs a series of trials. The server runs until it is stopped.\n"
	"\n" SOCK_HELP "  -p PORT     the server's port (default 7174)\n"
	"  -C COUNT    number of datagrams (default 1000)\n"
	"  -S BYTES    size of a datagram, 16 to 2040 (default 1000)\n" SOCK_WAIT_HELP
	"                echo         have each datagram sent back\n"
	"                sockets      use the kernel's UDP instead\n";

/* The server sends each datagram back, except DATA. */
enum operation {
	LOGIN, /* the answer gives the client its number */
	START,
	DATA,
	ECHO,
	END, /* the answer counts the DATA and ECHO that came since START */
};

struct datagram {
	uint8_t operation, client, sequence, unused;
	__be32 count;
	uint8_t payload[MAX_SIZE - 8];
};

static void answer(const struct sock *sock, const struct datagram *datagram, size_t size)
{
	/* One client's trouble must not stop the server. */
	while (!sock_prepare(sock, POLLOUT) &&
	       SOCK_CALL(sock, sendto, sock->fd, datagram, size, 0,
			 (const struct sockaddr *)&sock->peer, sock->peer_size) < 0 &&
	       !sock_recover(sock, "sendto"))
		continue;
}

static int serve(struct sock *sock)
{
	struct sockaddr *peer = (struct sockaddr *)&sock->peer;
	uint32_t counts[UINT8_MAX + 1] = { 0 };
	struct datagram datagram;
	uint8_t next_client = 0;

	/* A server mostly idles, so it never spins. */
	sock->polls |= !sock->blocking;
	while (!sock_prepare(sock, POLLIN)) {
		ssize_t size;

		sock->peer_size = sizeof(sock->peer);
		size = SOCK_CALL(sock, recvfrom, sock->fd, &datagram, sizeof(datagram), 0, peer,
				 &sock->peer_size);
		if (size < 0 && sock_recover(sock, "recvfrom"))
			break;
		if (size < HEADER_SIZE || datagram.operation > END)
			continue;

		if (datagram.operation == LOGIN) {
			datagram.client = next_client++;
			printf("client %u is %s\n", datagram.client, address_host(peer).text);
		} else if (datagram.operation == START) {
			counts[datagram.client] = 0;
		} else if (datagram.operation == END) {
			datagram.count = htobe32(counts[datagram.client]);
		} else {
			counts[datagram.client]++;
		}
		if (datagram.operation != DATA)
			answer(sock, &datagram, size);
	}
	return -1;
}

struct client {
	const struct sock *sock;
	struct datagram request, reply;
	unsigned int timeouts;
};

/* Returns the size of a datagram, 0 if none has come yet, or -1. */
static ssize_t receive_reply(struct client *client, double deadline)
{
	const struct sock *sock = client->sock;
	const double left_ms = (deadline - now()) * 1000;
	ssize_t size;

	if (sock->blocking || sock->polls) {
		const int events = sock_poll(sock, POLLIN, left_ms > 0 ? (int)left_ms + 1 : 0);

		if (events <= 0)
			return events;
	}
	size = SOCK_CALL(sock, recv, sock->fd, &client->reply, sizeof(client->reply), 0);
	return size < 0 ? sock_recover(sock, "recv") : size;
}

static int ask(struct client *client, enum operation operation, uint32_t size)
{
	const struct datagram *request = &client->request, *reply = &client->reply;
	double deadline;

	client->request.operation = operation;
	client->request.sequence++;
	if (sock_send(client->sock, request, size))
		return -1;
	for (deadline = now() + ANSWER_MS / 1e3; now() < deadline;) {
		const ssize_t got = receive_reply(client, deadline);

		if (got < 0)
			return -1;
		/* The datagram may be a late answer to an earlier request. */
		if (got < HEADER_SIZE || reply->operation != operation ||
		    reply->sequence != request->sequence)
			continue;
		if (operation == ECHO && ((size_t)got != size || memcmp(request, reply, size) != 0))
			return fail("different data came back");
		client->timeouts = 0;
		return 0;
	}
	return ++client->timeouts < MAX_TIMEOUTS ? UNANSWERED : fail("the server does not answer");
}

static int ask_until_answered(struct client *client, enum operation operation)
{
	int result;

	do
		result = ask(client, operation, HEADER_SIZE);
	while (result == UNANSWERED);
	return result;
}

static int run_trial(struct client *client, struct trial trial, bool echo)
{
	const uint32_t sent = trial.count * trial.rounds;
	uint32_t arrived = 0;
	double start;

	if (ask_until_answered(client, START))
		return -1;
	start = now();
	client->request.operation = DATA;
	for (uint32_t i = 0; i < sent; i++) {
		const int result = echo ? ask(client, ECHO, trial.size)
					: sock_send(client->sock, &client->request, trial.size);

		if (result < 0)
			return -1;
		arrived += !result;
	}
	if (ask_until_answered(client, END))
		return -1;
	if (!echo)
		arrived = be32toh(client->reply.count);
	if (!arrived)
		return fail("all %u datagrams were lost", sent);
	print_result(&trial, echo ? 2 * (uint64_t)arrived : arrived, now() - start);
	if (arrived < sent)
		printf("lost %u of %u datagrams\n", sent - arrived, sent);
	return 0;
}

static int run_series(struct client *client, bool latency)
{
	for (uint32_t size = FIRST_SIZE; size <= LAST_SIZE; size = next_size(size)) {
		struct trial trial = standard_trial(size, latency);

		if (latency)
			trial.rounds /= 10;
		if (run_trial(client, trial, latency))
			return -1;
	}
	return 0;
}

static int run_client(const struct sock *sock, const struct trial *custom, bool echo)
{
	struct client client = { .sock = sock };

	for (size_t i = 0; i < sizeof(client.request.payload); i++)
		client.request.payload[i] = (uint8_t)i;
	if (sock_connect(sock) || ask_until_answered(&client, LOGIN))
		return -1;
	client.request.client = client.reply.client;
	print_heading();
	if (custom)
		return run_trial(&client, *custom, echo);
	return run_series(&client, true) || run_series(&client, false);
}

int main(int argc, char **argv)
{
	struct trial trial = { .size = 1000, .count = 1000, .rounds = 1 };
	struct sock sock = { .buffer_size = SOCK_BUFFER_SIZE };
	struct address_spec spec = { .port = DEFAULT_PORT };
	bool custom = false, echo = false;
	int option, result;

	while ((option = next_option(argc, argv, "s:b:B:C:S:p:T:", help)) != -1) {
		custom |= option == 'C' || option == 'S';
		if (option == 's')
			spec.remote = optarg;
		else if (option == 'b')
			spec.local = optarg;
		else if (option == 'p')
			spec.port = port_argument();
		else if (option == 'B')
			sock.buffer_size = number_argument(1, SOCK_MAX_BUFFER);
		else if (option == 'C')
			trial.count = number_argument(1, INT32_MAX);
		else if (option == 'S')
			trial.size = number_argument(HEADER_SIZE, MAX_SIZE);
		else
			echo |= sock_test_option(&sock, "abens") == 'e';
	}

	result = sock_open(&sock, &spec, SOCK_DGRAM);
	if (!result && spec.remote) {
		result = run_client(&sock, custom ? &trial : NULL, echo);
	} else if (!result) {
		printf("listening on port %u\n", spec.port);
		result = serve(&sock);
	}
	sock_close(&sock);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
