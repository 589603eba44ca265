// SPDX-License-Identifier: BSD-2-Clause
/* A scenario of synchronous endpoints. Their channels do not block, so one thread runs both. */
#include <fcntl.h>

#include "scenarios.h"
#include "steps.h"

static struct rdma_cm_id *new_endpoint(int flags, union address address)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct rdma_addrinfo info = {
		.ai_flags = flags,
		.ai_port_space = RDMA_PS_TCP,
		.ai_src_addr = flags & RAI_PASSIVE ? &address.sa : NULL,
		.ai_dst_addr = &address.sa,
	};
	struct rdma_cm_id *id;

	insist(rdma_create_ep(&id, &info, NULL, &attributes));
	assert_ok(fcntl(id->channel->fd, F_SETFL, O_NONBLOCK));
	return id;
}

/* Turns the EAGAIN of a call whose event cannot have arrived yet into success. */
static int begun(int result)
{
	expect(result == -1);
	return errno == EAGAIN ? 0 : result;
}

/* Returns NULL if the fault made the library reject the request. */
static struct rdma_cm_id *get_request(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *server;

	await_event(listener->channel);
	while (!attempt(rdma_get_request(listener, &server)))
		if (!is_readable(listener->channel->fd, 0))
			return NULL;
	assert_ok(fcntl(server->channel->fd, F_SETFL, O_NONBLOCK));
	return server;
}

/* Resumes a call until it has taken the id's event. False if that event is a failure. */
static bool finish(struct rdma_cm_id *id,
		   int (*call)(struct rdma_cm_id *, struct rdma_conn_param *))
{
	await_event(id->channel);
	while (!attempt(call(id, NULL)))
		if (id->event)
			return false;
	return true;
}

/* On iWARP the server's event may come at once. Sets `done` then. */
static int start_accepting(struct rdma_cm_id *server, bool *done)
{
	const int result = rdma_accept(server, NULL);

	*done = result == 0;
	return *done ? 0 : begun(result);
}

static bool connect_once(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *client = new_endpoint(0, listener_address(listener));
	struct rdma_cm_id *server;
	bool accepted = false;
	bool connected = false;

	insist(begun(rdma_connect(client, NULL)));
	server = get_request(listener);
	if (!server) {
		await_event(client->channel);
		assert_fails(rdma_connect(client, NULL), ECONNREFUSED);
	} else if (attempt(start_accepting(server, &accepted))) {
		connected = finish(client, rdma_connect);
	}
	if (connected) {
		expect(accepted || finish(server, rdma_accept));
		if (fault_is_over())
			assert_message_passes(client, server);
	}
	/*
	 * The server goes first, since iWARP destroys no client that is still waiting for an
	 * answer.
	 */
	if (server)
		end_id(server);
	end_id(client);
	return connected;
}

static void connect_endpoints(const struct channels *unused)
{
	struct rdma_cm_id *listener =
		new_endpoint(RAI_PASSIVE, fabric_address(FIRST_DEVICE, AF_INET));

	(void)unused;
	insist(rdma_listen(listener, 0));
	while (!connect_once(listener))
		continue;
	end_id(listener);
}

const struct scenario synchronous_endpoints = { "endpoints", 0, connect_endpoints };
