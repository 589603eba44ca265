// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios with an asynchronous id at each end. No end is ever left without an answer. */
#include "scenarios.h"
#include "steps.h"

/* Returns NULL if the fault lost the request. Otherwise a failed read leaves the request queued. */
static struct rdma_cm_id *receive_request(struct rdma_cm_id *listener)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *server;

	await_event(listener->channel);
	while (!attempt(rdma_get_cm_event(listener->channel, &event)))
		if (!is_readable(listener->channel->fd, 0))
			return NULL;
	expect(event->event == RDMA_CM_EVENT_CONNECT_REQUEST && event->listen_id == listener);
	server = event->id;
	assert_ok(rdma_ack_cm_event(event));
	return server;
}

static void use_and_disconnect(struct rdma_cm_id *client, struct rdma_cm_id *server)
{
	hear(server, RDMA_CM_EVENT_ESTABLISHED);
	if (fault_is_over())
		assert_message_passes(client, server);
	insist(rdma_disconnect(client));
	hear(server, RDMA_CM_EVENT_DISCONNECTED);
	insist(rdma_disconnect(server));
	hear(client, RDMA_CM_EVENT_DISCONNECTED);
}

/* Serves a request, and destroys both ends. False if the fault ended the connection. */
static bool serve(struct rdma_cm_id *listener, struct rdma_cm_id *client)
{
	struct rdma_cm_id *server = receive_request(listener);
	bool established;

	if (server) {
		add_qp(server);
		if (!attempt(rdma_accept(server, NULL))) {
			end_id(server);
			server = NULL;
		}
	}
	if (!server) {
		hear_refusal(client);
		end_id(client);
		return false;
	}

	established = ends_in(client, RDMA_CM_EVENT_ESTABLISHED, RDMA_CM_EVENT_CONNECT_ERROR);
	if (established && client->qp_type == IBV_QPT_RC)
		use_and_disconnect(client, server);
	end_id(client);
	if (!established)
		hear_refusal(server);
	end_id(server);
	return established;
}

static struct rdma_cm_id *call(const struct channels *channels, struct rdma_cm_id *listener)
{
	const struct sockaddr *bound = rdma_get_local_addr(listener);
	struct rdma_cm_id *client =
		new_client(channels->client, listener->ps, with_port(bound, address_port(bound)));

	insist(rdma_connect(client, NULL));
	return client;
}

static void connect_at(const struct channels *channels, enum rdma_port_space ps,
		       union address address)
{
	struct rdma_cm_id *listener = new_listener(channels->server, ps, address);

	while (!serve(listener, call(channels, listener)))
		continue;
	end_id(listener);
}

static void connect_reliably(const struct channels *channels)
{
	connect_at(channels, RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
}

static void connect_over_loopback(const struct channels *channels)
{
	connect_at(channels, RDMA_PS_TCP, parse_address("127.0.0.1", 0));
}

static void find_service(const struct channels *channels)
{
	connect_at(channels, RDMA_PS_UDP, fabric_address(FIRST_DEVICE, AF_INET));
}

static void find_native_service(const struct channels *channels)
{
	connect_at(channels, RDMA_PS_UDP, fabric_address(FIRST_DEVICE, AF_IB));
}

/* With a request pending, the listener becomes synchronous and then asynchronous again. */
static void move_listener(const struct channels *channels)
{
	struct rdma_cm_id *listener =
		new_listener(channels->client, RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	struct rdma_cm_id *client = call(channels, listener);

	await_event(listener->channel);
	insist(rdma_migrate_id(listener, NULL));
	insist(rdma_migrate_id(listener, channels->server));
	while (!serve(listener, client))
		client = call(channels, listener);
	end_id(listener);
}

const struct scenario reliable_connection = { "RC", 0, connect_reliably };
const struct scenario loopback_connection = { "loopback", 0, connect_over_loopback };
const struct scenario datagram_service = { "UD", FABRIC_IB_CM, find_service };
const struct scenario native_datagram_service = { "AF_IB", FABRIC_INFINIBAND, find_native_service };
const struct scenario moving_listener = { "migration", 0, move_listener };
