// SPDX-License-Identifier: BSD-2-Clause
/* For comparison, the same number of connections between blocking TCP sockets. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "../address.h"
#include "group.h"

static int open_socket(int family)
{
	const int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		give_up("socket", errno);
	return fd;
}

static void create_socket(struct connection *connection)
{
	begin_step(connection, STEP_FULL_CONNECT);
	begin_step(connection, STEP_CREATE_SOCKET);
	connection->fd = open_socket(connection->peer.ss_family);
	end_step(connection, STEP_CREATE_SOCKET);
}

static void connect_socket(struct connection *connection)
{
	const union address *peer = (const void *)&connection->peer;

	begin_step(connection, STEP_TCP_CONNECT);
	if (connect(connection->fd, &peer->any, address_size(peer)))
		give_up("connect", errno);
	end_step(connection, STEP_TCP_CONNECT);
	end_step(connection, STEP_FULL_CONNECT);
}

static void connect_all(const struct options *options, struct connection *connections,
			const struct sockaddr *own)
{
	const struct group *group = exchange_addresses(NULL);

	for (uint32_t i = 0; i < options->count; i++)
		aim_at(&connections[i], &group->members[!group->own_index], own);
	run_step(STEP_CREATE_SOCKET, create_socket);
	run_step(STEP_FULL_CONNECT, connect_socket);
}

static void accept_all(const struct options *options, struct connection *connections,
		       const struct sockaddr *own)
{
	const int listener = open_socket(own->sa_family);
	union address bound;

	if (bind(listener, own, address_size((const union address *)own)) ||
	    listen(listener, (int)options->count) ||
	    getsockname(listener, &bound.any, &(socklen_t){ sizeof(bound) }))
		give_up("cannot listen", errno);
	exchange_addresses(&bound.any);
	for (uint32_t i = 0; i < options->count; i++) {
		await_progress(listener);
		begin_step(&connections[i], STEP_FULL_CONNECT);
		connections[i].fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (connections[i].fd < 0)
			give_up("accept", errno);
		end_step(&connections[i], STEP_FULL_CONNECT);
	}
}

void run_socket_baseline(const struct options *options)
{
	const struct sockaddr *own = join_group(options);
	struct connection *connections = start_round(options->count);

	start_workers(options->threads);
	printf("%u TCP connections\n", options->count);
	(options->is_listener ? accept_all : connect_all)(options, connections, own);
	await_group(BARRIER_CONNECTED);
	for (uint32_t i = 0; i < options->count; i++) {
		begin_step(&connections[i], STEP_CLOSE);
		close(connections[i].fd);
		end_step(&connections[i], STEP_CLOSE);
	}
	print_times();
}
