// SPDX-License-Identifier: BSD-2-Clause
/* Synchronous ids and endpoints. A second thread plays the server. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "scenario.h"

struct server {
	struct rdma_cm_id *listener;
	bool rejects;
	/* Filled in by the thread. */
	pthread_t thread;
	struct rdma_cm_id *child;
	char *transcript;
};

static void *serve_one(void *argument)
{
	struct rdma_conn_param param = { .private_data = pattern() + 16,
					 .private_data_len = 6,
					 .responder_resources = 1,
					 .initiator_depth = 1,
					 .rnr_retry_count = 3 };
	struct server *server = argument;
	size_t length;
	FILE *stream = open_memstream(&server->transcript, &length);

	REQUIRE(stream);
	transcript_redirect(stream);
	MUST(rdma_get_request(server->listener, &server->child));
	FACT(server->child->channel == server->listener->channel);
	describe_id("requested", server->child);
	if (!server->child->qp)
		add_qp(server->child);
	if (server->rejects)
		CALL(rdma_reject(server->child, pattern(), 5));
	else
		CALL(rdma_accept(server->child, &param));
	fclose(stream);
	return NULL;
}

static void connect_to(struct server *server, struct rdma_cm_id *client)
{
	struct rdma_conn_param param = { .private_data = pattern(),
					 .private_data_len = 7,
					 .responder_resources = 1,
					 .initiator_depth = 1,
					 .retry_count = 5,
					 .rnr_retry_count = 4 };

	REQUIRE(pthread_create(&server->thread, NULL, serve_one, server) == 0);
	CALL(rdma_connect(client, &param));
	REQUIRE(pthread_join(server->thread, NULL) == 0);
	fputs(server->transcript, stdout);
	free(server->transcript);
	describe_id("client", client);
}

static struct rdma_cm_id *synchronous_id(void)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(NULL, &id, &service_port, RDMA_PS_TCP));
	return id;
}

static struct rdma_cm_id *synchronous_client(void)
{
	struct rdma_cm_id *id = synchronous_id();

	describe_id("new", id);
	MUST(rdma_resolve_addr(id, NULL, service_address(), TIMEOUT_MS));
	describe_id("address resolved", id);
	MUST(rdma_resolve_route(id, TIMEOUT_MS));
	describe_id("route resolved", id);
	add_qp(id);
	return id;
}

static void synchronous_connection(int variant)
{
	struct server server = { .listener = synchronous_id(), .rejects = variant };
	struct rdma_cm_id *client = synchronous_client();

	MUST(rdma_bind_addr(server.listener, service_address()));
	MUST(rdma_listen(server.listener, 1));
	connect_to(&server, client);
	if (!server.rejects) {
		describe_id("server", server.child);
		send_message(client, server.child);
		/*
		 * On InfiniBand and RoCE the call waits for the peer's answer; destroying gives it.
		 */
		rdma_destroy_qp(server.child);
		CALL(rdma_destroy_id(server.child));
		if (!on_iwarp()) {
			CALL(rdma_disconnect(client));
			forget_objects();
			describe_id("disconnected", client);
		}
	} else {
		rdma_destroy_ep(server.child);
	}
	CALL(rdma_destroy_id(server.listener));
}

static void synchronous_no_listener(int variant UNUSED)
{
	struct rdma_cm_id *client = synchronous_client();

	CALL(rdma_connect(client, NULL));
	describe_id("refused", client);
}

static void synchronous_nonblocking(int variant UNUSED)
{
	struct rdma_cm_id *listener = synchronous_id();
	struct rdma_cm_id *child;

	MUST(rdma_listen(listener, 1));
	MUST(fcntl(listener->channel->fd, F_SETFL, O_NONBLOCK));
	CALL(rdma_get_request(listener, &child));
	CALL(rdma_get_request(listening_id(RDMA_PS_TCP, own_host(0)), &child));
}

static void migrate_between_modes(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct rdma_event_channel *channel = id->channel;
	int private_fd;

	MUST(rdma_migrate_id(id, NULL));
	FACT(id->channel == channel);
	CALL(rdma_migrate_id(id, NULL));
	MUST(rdma_resolve_addr(id, NULL, service_address(), TIMEOUT_MS));
	describe_id("synchronous", id);
	private_fd = id->channel->fd;
	MUST(rdma_migrate_id(id, channel));
	CALL(fcntl(private_fd, F_GETFD));
	resolve_route(id);
	describe_id("asynchronous again", id);
}

static struct rdma_cm_id *endpoint(const char *host, struct rdma_addrinfo hints, bool with_qp)
{
	/* The wrong type shows whether the library takes the right one from the address. */
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_UC);
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	char service[8];

	snprintf(service, sizeof(service), "%u", service_port);
	MUST(rdma_getaddrinfo(host, service, &hints, &info));
	MUST(rdma_create_ep(&id, info, NULL, with_qp ? &attr : NULL));
	rdma_freeaddrinfo(info);
	describe_qp_init_attr(&attr);
	describe_id("endpoint", id);
	return id;
}

/* Bit 0 of the variant selects IPv6; bit 1 leaves the QPs to the application. */
static void connect_endpoints(int variant, struct rdma_addrinfo hints, bool rejects)
{
	const char *host = own_host(variant & 1);
	const bool with_qp = !(variant & 2);
	struct rdma_cm_id *client = endpoint(host, hints, with_qp);
	struct server server = { .rejects = rejects };

	if (!with_qp)
		add_qp(client);
	hints.ai_flags = RAI_PASSIVE;
	server.listener = endpoint(host, hints, with_qp);
	MUST(rdma_listen(server.listener, 0));
	connect_to(&server, client);
	if (client->qp_type == IBV_QPT_RC && !rejects) {
		describe_id("server", server.child);
		send_message(client, server.child);
	}
	rdma_destroy_ep(client);
	rdma_destroy_ep(server.child);
	rdma_destroy_ep(server.listener);
}

static void reliable_endpoints(int variant)
{
	connect_endpoints(variant, (struct rdma_addrinfo){ .ai_port_space = RDMA_PS_TCP }, false);
}

static void datagram_endpoints(int variant)
{
	struct rdma_addrinfo hints = { .ai_qp_type = IBV_QPT_UD };

	hints.ai_port_space = variant == 2 ? RDMA_PS_IB : RDMA_PS_UDP;
	connect_endpoints(0, hints, variant == 1);
}

const struct scenario synchronous_scenarios[] = {
	SCENARIO(synchronous_connection, 2, ON_ALL),
	SCENARIO(synchronous_no_listener, 1, ON_ALL),
	SCENARIO(synchronous_nonblocking, 1, ON_ALL),
	SCENARIO(migrate_between_modes, 1, ON_ALL),
	SCENARIO(reliable_endpoints, 4, ON_ALL),
	SCENARIO(datagram_endpoints, 3, ON_IB_CM),
	{ 0 },
};
