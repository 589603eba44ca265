// SPDX-License-Identifier: BSD-2-Clause
/* The connections that stand for RDMA netlink sockets. Each reply is a packet of its own. */
#include "sim/daemon/netlink/netlink.h"

#include <stdlib.h>

#include "common/macros.h"
#include "sim/daemon/listeners.h"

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
	*exchange = (struct nl_exchange){ .port_id = exchange->port_id, .host = exchange->host };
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

int netlink_add_client(int fd, struct listener_set *set, pid_t pid)
{
	struct client *client = malloc(sizeof(*client));
	/* A guest may know itself by another pid. Netlink libraries accept 0 for any. */
	const uint32_t port_id = set->origin == SIM_FROM_GUEST ? 0 : (uint32_t)pid;
	int ret;

	if (!client)
		return -ENOMEM;
	*client = (struct client){ .source = { fd, client_ready },
				   .exchange = { .port_id = port_id, .host = set->host } };
	ret = loop_add(&client->source);
	if (ret)
		free(client);
	return ret;
}
