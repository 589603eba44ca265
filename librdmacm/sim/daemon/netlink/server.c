// SPDX-License-Identifier: BSD-2-Clause
/* The connections that stand for RDMA netlink sockets. Each reply is a packet of its own. */
#include "sim/daemon/netlink/netlink.h"

#include <stdlib.h>

#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/sockets.h"
#include "sim/daemon/loop.h"

struct client {
	struct source source;
	struct nl_exchange exchange;
	size_t sent; /* of the replies */
};

static int take_requests(struct client *client)
{
	static struct nlmsghdr packet[SIM_MAX_PAYLOAD / sizeof(struct nlmsghdr)];
	const ssize_t size = recv(client->source.fd, packet, sizeof(packet), 0);
	struct nl_exchange *exchange = &client->exchange;

	if (size < 0)
		return errno == EAGAIN ? 0 : last_error();
	for (size_t at = 0; at + sizeof(packet[0]) <= (size_t)size;
	     at += NLMSG_ALIGN(exchange->request->nlmsg_len)) {
		exchange->request = (const void *)((const char *)packet + at);
		if (exchange->request->nlmsg_len < sizeof(packet[0]) ||
		    exchange->request->nlmsg_len > (size_t)size - at)
			break;
		nl_finish(exchange, exchange->request->nlmsg_flags & NLM_F_REQUEST
					    ? nldev_answer(exchange)
					    : 0);
		if (exchange->has_failed)
			return -ENOMEM;
	}
	return size ? 0 : -ECONNRESET;
}

/* A client's next request waits until it has room for all replies to the last. */
static int send_replies(struct client *client)
{
	struct nl_exchange *exchange = &client->exchange;

	while (client->sent < exchange->size) {
		const struct nlmsghdr *reply = (const void *)(exchange->replies + client->sent);

		if (send(client->source.fd, reply, reply->nlmsg_len, MSG_NOSIGNAL) < 0)
			return errno == EAGAIN ? loop_await_room(&client->source, true)
					       : last_error();
		client->sent += reply->nlmsg_len;
	}
	free(exchange->replies);
	*exchange = (struct nl_exchange){ .port_id = exchange->port_id };
	client->sent = 0;
	return loop_await_room(&client->source, false);
}

static void client_ready(struct source *source, bool hung_up)
{
	struct client *client = container_of(source, struct client, source);

	if (!hung_up && (client->exchange.size || !take_requests(client)) && !send_replies(client))
		return;
	loop_remove(source);
	free(client->exchange.replies);
	free(client);
}

static void listener_ready(struct source *source, bool hung_up)
{
	pid_t pid = 0;
	const int fd = loop_accept(source->fd, &pid);
	struct client *client = fd < 0 ? NULL : malloc(sizeof(*client));

	(void)hung_up;
	if (client) {
		*client = (struct client){ .source = { fd, client_ready },
					   .exchange.port_id = (uint32_t)pid };
		if (!loop_add(&client->source))
			return;
	}
	free(client);
	if (fd >= 0)
		fd_close(fd);
}

static struct source listener = { -1, listener_ready };

int netlink_start(const char *fabric)
{
	listener.fd = sim_listen(fabric, SIM_NETLINK_SOCKET, SOCK_SEQPACKET);
	return listener.fd < 0 ? listener.fd : loop_add(&listener);
}

void netlink_stop(void)
{
	loop_remove(&listener);
}
