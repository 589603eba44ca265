// SPDX-License-Identifier: BSD-2-Clause
/*
 * A 64-byte send, and a receive whose data is waiting, for Callgrind to count. One thread has both
 * ends. With PLAIN_SOCKETS this is a TCP program, to be run under librspreload.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "measure.h"

#ifdef PLAIN_SOCKETS
#define SOCKET_CALL(name) name
#define NEWER_CALL(name)  (&(name))
#else
#include <rdma/rsocket.h>
#define SOCKET_CALL(name) r##name
#define NEWER_CALL(name)  ((__typeof__(&(name)))newer_function("r" #name))
#endif

enum {
	SIZE = 64,
	PAIRS = 20000,
	QUICK_PAIRS = 2000,
	/* Enough for a preloaded connection to move, and for the rings to have their full sizes. */
	WARM_UP_ROUNDS = 30,
	WARM_UP_PAIRS = 100,
	WARM_UP_PAUSE_US = 10000,
};

static int listener, client, server;

static void *accept_client(void *unused)
{
	MUST((server = SOCKET_CALL(accept)(listener, NULL, NULL)) >= 0);
	return unused;
}

static void connect_ends(void)
{
	struct sockaddr_storage storage = guest_address("RDMA_TEST_ADDR", 0);
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t size = sizeof(struct sockaddr_in);
	pthread_t thread;

	MUST((listener = SOCKET_CALL(socket)(AF_INET, SOCK_STREAM, 0)) >= 0);
	MUST(!SOCKET_CALL(bind)(listener, address, size) && !SOCKET_CALL(listen)(listener, 1));
	MUST(!SOCKET_CALL(getsockname)(listener, address, &size));
	MUST(!pthread_create(&thread, NULL, accept_client, NULL));
	MUST((client = SOCKET_CALL(socket)(AF_INET, SOCK_STREAM, 0)) >= 0);
	MUST(!SOCKET_CALL(connect)(client, address, size));
	MUST(!pthread_join(thread, NULL));
}

/* Calls nothing but the two functions, since all that it calls is counted. */
static inline void pass_messages(int from, int to, int count)
{
	int message[SIZE / sizeof(int)] = { 0 }, copy[SIZE / sizeof(int)];

	for (int i = 0; i < count; i++) {
		message[0] = i;
		MUST(SOCKET_CALL(send)(from, message, SIZE, 0) == SIZE);
		MUST(SOCKET_CALL(recv)(to, copy, SIZE, MSG_WAITALL) == SIZE && copy[0] == i);
	}
}

static void pass_counted_messages(int count)
{
	pass_messages(client, server, count);
}

static void count_pairs(void)
{
	const int count = quick ? QUICK_PAIRS : PAIRS;

	for (int i = 0; i < WARM_UP_ROUNDS; i++) {
		usleep(WARM_UP_PAUSE_US);
		pass_messages(server, client, 1);
		pass_messages(client, server, WARM_UP_PAIRS);
	}
	counted(pass_counted_messages, count);
}

static void measure_plain(void)
{
	connect_ends();
	count_pairs();
}

static void measure_in_epoll_set(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	const int set = NEWER_CALL(epoll_create)(1);

	connect_ends();
	MUST(set >= 0 && !NEWER_CALL(epoll_ctl)(set, EPOLL_CTL_ADD, client, &event) &&
	     !NEWER_CALL(epoll_ctl)(set, EPOLL_CTL_ADD, server, &event));
	count_pairs();
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = {
		{ "plain", measure_plain },
		{ "epoll", measure_in_epoll_set },
		{ 0 },
	};

	return measure_main(argc, argv, measures);
}
