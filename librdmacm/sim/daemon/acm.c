// SPDX-License-Identifier: BSD-2-Clause
/* Stands in for ibacm: it answers requests for paths between the InfiniBand ports. */
#include "sim/daemon/daemon.h"

#include <stdlib.h>

#include "common/macros.h"
#include "sim/daemon/listeners.h"

struct client {
	struct source source;
	struct list_node node;
	unsigned int host;
};

static struct list clients;

static void drop(struct client *client)
{
	list_remove(&clients, &client->node);
	loop_remove(&client->source);
	free(client);
}

/* Like ibacm, drops a client whose request does not arrive in one piece. */
static void client_ready(struct source *source, bool hung_up)
{
	struct client *client = container_of(source, struct client, source);
	struct acm_message request = { 0 };
	struct acm_message reply;
	const ssize_t size = hung_up ? 0 : recv(source->fd, &request, sizeof(request), 0);

	if (size < 0 && errno == EAGAIN)
		return;
	if (size <= 0 ||
	    !acm_answer(&topology_page->topology, client->host, &request, (size_t)size, &reply) ||
	    send(source->fd, &reply, acm_length(&reply.header), MSG_NOSIGNAL) !=
		    acm_length(&reply.header))
		drop(client);
}

int acm_add_client(int fd, struct listener_set *set, pid_t pid)
{
	struct client *client;
	int ret;

	(void)pid;
	if (topology_page->acm_is_stopped[set->host])
		return -ECONNREFUSED;
	client = malloc(sizeof(*client));
	if (!client)
		return -ENOMEM;
	*client = (struct client){ .source = { fd, client_ready }, .host = set->host };
	ret = loop_add(&client->source);
	if (ret)
		free(client);
	else
		list_prepend(&clients, &client->node);
	return ret;
}

void acm_set_running(unsigned int host, bool runs)
{
	struct client *client, *next;

	topology_page->acm_is_stopped[host] = !runs;
	list_for_each_safe(client, next, &clients, node)
		if (!runs && client->host == host)
			drop(client);
}
