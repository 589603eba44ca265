// SPDX-License-Identifier: BSD-2-Clause
/* Stands in for ibacm: it answers requests for paths between the InfiniBand ports. */
#include "sim/daemon/daemon.h"

#include <stdlib.h>

#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/sockets.h"
#include "sim/daemon/loop.h"

struct client {
	struct source source;
	struct list_node node;
};

static const char *fabric_name;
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
	struct acm_message request = { 0 };
	struct acm_message reply;
	const ssize_t size = hung_up ? 0 : recv(source->fd, &request, sizeof(request), 0);

	if (size < 0 && errno == EAGAIN)
		return;
	if (size <= 0 || !acm_answer(&topology_page->topology, &request, (size_t)size, &reply) ||
	    send(source->fd, &reply, acm_length(&reply.header), MSG_NOSIGNAL) !=
		    acm_length(&reply.header))
		drop(container_of(source, struct client, source));
}

static void listener_ready(struct source *source, bool hung_up)
{
	const int fd = loop_accept(source->fd, NULL);
	struct client *client;

	(void)hung_up;
	if (fd < 0)
		return;
	client = malloc(sizeof(*client));
	if (client)
		client->source = (struct source){ fd, client_ready };
	if (!client || loop_add(&client->source)) {
		free(client);
		fd_close(fd);
		return;
	}
	list_prepend(&clients, &client->node);
}

static struct source listener = { -1, listener_ready };

bool acm_is_running(void)
{
	return listener.fd >= 0;
}

int acm_start(void)
{
	int ret;

	if (acm_is_running())
		return 0;
	listener.fd = sim_listen(fabric_name, SIM_ACM_SOCKET, SOCK_STREAM);
	if (listener.fd < 0)
		return listener.fd;
	ret = loop_add(&listener);
	if (ret)
		acm_stop();
	return ret;
}

void acm_stop(void)
{
	struct client *client, *next;

	list_for_each_safe(client, next, &clients, node)
		drop(client);
	if (acm_is_running())
		loop_remove(&listener);
}

int acm_init(const char *fabric)
{
	fabric_name = fabric;
	return acm_start();
}
