// SPDX-License-Identifier: BSD-2-Clause
#include "stream_ends.h"

#include <netinet/in.h>
#include <rdma/rsocket.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	/* Of the data. A prime, so that a misplaced piece shows. */
	PERIOD = 251
};

pid_t server;

static int line; /* an ordinary socket between the two processes */
static int listener;
static struct sockaddr_storage address;
static uint8_t outgoing[MIB], incoming[MIB];

void meet(void)
{
	char token = 0;

	MUST(write(line, &token, 1) == 1 && read(line, &token, 1) == 1);
}

void start_server(void)
{
	socklen_t size = sizeof(struct sockaddr_in);
	int pair[2];

	address = guest_address("RDMA_TEST_ADDR", 0);
	for (size_t i = 0; i < PERIOD; i++)
		outgoing[i] = i;
	for (size_t i = PERIOD; i < MIB; i += PERIOD)
		memcpy(outgoing + i, outgoing, MIN(PERIOD, MIB - i));
	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && (server = fork()) >= 0);
	line = pair[!server];
	close(pair[!!server]);
	if (server) {
		MUST(read(line, &address, size) == size);
		return;
	}
	MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	MUST((listener = rsocket(AF_INET, SOCK_STREAM, 0)) >= 0);
	MUST(!rbind(listener, (struct sockaddr *)&address, size) && !rlisten(listener, 16));
	MUST(!rgetsockname(listener, (struct sockaddr *)&address, &size));
	MUST(write(line, &address, size) == size);
}

void stop_server(void)
{
	int status;

	meet();
	if (!server)
		_exit(EXIT_SUCCESS);
	MUST(waitpid(server, &status, 0) == server && !status);
}

int open_end(void)
{
	const int fd = server ? rsocket(AF_INET, SOCK_STREAM, 0) : raccept(listener, NULL, NULL);

	MUST(fd >= 0);
	MUST(!server || !rconnect(fd, (struct sockaddr *)&address, sizeof(struct sockaddr_in)));
	return fd;
}

static void stamp(size_t size, uint32_t number)
{
	memcpy(outgoing, &number, sizeof(number));
	memcpy(outgoing + size - sizeof(number), &number, sizeof(number));
}

void send_message(int fd, size_t size, uint32_t number)
{
	stamp(size, number);
	for (ssize_t done = 0, sent; done < (ssize_t)size; done += sent)
		MUST((sent = rsend(fd, outgoing + done, size - done, 0)) > 0);
}

void receive_message(int fd, size_t size, uint32_t number)
{
	for (ssize_t done = 0, got; done < (ssize_t)size; done += got)
		MUST((got = rrecv(fd, incoming + done, size - done, 0)) > 0);
	MUST(!memcmp(incoming, &number, sizeof(number)) &&
	     !memcmp(incoming + size - sizeof(number), &number, sizeof(number)));
}

void check_last_message(size_t size, uint32_t number)
{
	stamp(size, number);
	MUST(!memcmp(incoming, outgoing, size));
}

void exchange(int fd, size_t size, uint32_t number)
{
	if (server)
		send_message(fd, size, number);
	receive_message(fd, size, number);
	if (!server)
		send_message(fd, size, number);
}

void receive_in_pieces(int fd, size_t size, size_t piece, uint32_t number)
{
	for (size_t done = 0; done < size;) {
		const ssize_t got = rrecv(fd, incoming, MIN(piece, size - done), 0);

		MUST(got > 0 && (done || (size_t)got < sizeof(number) ||
				 !memcmp(incoming, &number, sizeof(number))));
		done += (size_t)got;
	}
}

void confirm_arrival(int fd)
{
	char done = 0;

	MUST((server ? rrecv(fd, &done, 1, 0) : rsend(fd, &done, 1, 0)) == 1);
}
