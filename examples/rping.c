// SPDX-License-Identifier: BSD-2-Clause
/*
 * RDMA reads and writes over one connection. A ping goes like this:
 *
 *   client: "here is my source"   server reads the source, then answers
 *   client: "here is my sink"     server writes the data to the sink, then answers
 */
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "async_ep.h"
#include "cli.h"

#define DEFAULT_PORT 7174
#define DEFAULT_SIZE 64
#define MIN_SIZE     23
#define MAX_SIZE     65536

static const char help[] =
	"Usage: rping -s [OPTION]...             (server)\n"
	"       rping -c -a ADDRESS [OPTION]...  (client)\n"
	"Bounce data off a server, which fetches it by RDMA read and returns it by RDMA write.\n"
	"\n"
	"  -s, -c      be the server, or the client\n"
	"  -a ADDRESS  the server's address (a server's default: any IPv4; :: for IPv6)\n"
	"  -I ADDRESS  the client's source address\n" FORMAT_HELP
	"  -p PORT     the server's port (default 7174)\n"
	"  -C COUNT    pings to send (default 0: no end); the fewest that a server expects\n"
	"  -S BYTES    size of a ping, 23 to 65536 (default 64); the most that a server takes\n"
	"  -P          keep serving, any number of clients at once\n"
	"  -q          create the QP and change its states without the library's help\n"
	"  -v          print the data\n"
	"  -V          check the data that comes back\n"
	"  -d          print events and buffer addresses\n";

/* The one message of the protocol. The server's answers have this size and no meaning. */
struct advert {
	__be64 address;
	__be32 rkey;
	__be32 size;
};

struct connection {
	struct rdma_event_channel *channel;
	struct async_ep ep;
	char *data; /* the client's source and sink, or the server's one buffer */
	struct ibv_mr *readable, *writable;
};

static struct address_spec spec = {
	.port = DEFAULT_PORT,
	.port_space = RDMA_PS_TCP,
	.qp_type = IBV_QPT_RC,
};
static uint32_t ping_count, ping_size;
static bool client, persistent, own_qp, verbose, validate;

/* Each client's thread posts this just before it ends. */
static sem_t thread_ended;

/* Takes the application's own QP as far as @last, with attributes from the connection manager. */
static int advance_qp(struct async_ep *ep, enum ibv_qp_state last)
{
	/* INIT is repeated on purpose: the access rights are known only once there is a peer. */
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };
		int mask, error;

		if (rdma_init_qp_attr(ep->id, &attr, &mask))
			return fail_call("rdma_init_qp_attr", errno);
		error = ibv_modify_qp(ep->qp, &attr, mask);
		if (error)
			return fail_call("ibv_modify_qp", error);
	}
	return 0;
}

static int create_own_qp(struct async_ep *ep)
{
	struct ibv_qp_init_attr attr;

	if (ep_prepare_qp(ep, 1, sizeof(struct advert), &attr))
		return -1;
	errno = 0; /* not every provider sets it */
	ep->qp = ibv_create_qp(ep->id->pd, &attr);
	return ep->qp ? advance_qp(ep, IBV_QPS_INIT) : fail_call("ibv_create_qp", errno);
}

static int set_up_qp(struct connection *connection)
{
	struct async_ep *ep = &connection->ep;

	connection->data = calloc(client ? 2 : 1, ping_size);
	if (!connection->data)
		return fail_call("calloc", errno);
	/* The server needs this too: on iWARP, the target of a read must allow remote writes. */
	connection->writable = rdma_reg_write(ep->id, connection->data, ping_size);
	if (!connection->writable)
		return fail_call("rdma_reg_write", errno);
	if (client) {
		connection->readable =
			rdma_reg_read(ep->id, connection->data + ping_size, ping_size);
		if (!connection->readable)
			return fail_call("rdma_reg_read", errno);
	}

	if (own_qp ? create_own_qp(ep) : ep_create_qp(ep, 1, sizeof(struct advert)))
		return -1;
	return ep_post_receives(ep, 1);
}

static void close_connection(struct connection *connection)
{
	if (connection->ep.qp)
		rdma_disconnect(connection->ep.id);
	if (connection->readable)
		rdma_dereg_mr(connection->readable);
	if (connection->writable)
		rdma_dereg_mr(connection->writable);
	ep_close(&connection->ep);
	free(connection->data);
	if (connection->channel)
		rdma_destroy_event_channel(connection->channel);
}

/* The data is the peer's: it may have no terminator, and must not control the terminal. */
static void print_data(const char *label, const char *data, size_t size)
{
	flockfile(stdout);
	fputs(label, stdout);
	for (size_t i = 0; i < size && data[i]; i++)
		putchar(isprint((unsigned char)data[i]) ? data[i] : '?');
	putchar('\n');
	funlockfile(stdout);
}

/* Like the functions below, this returns 0, EP_CLOSED or -1. */
static int send_advert(struct async_ep *ep, const struct advert *advert)
{
	memcpy(ep->send_buffer, advert, sizeof(*advert));
	return ep_post_send(ep) ? -1 : ep_await_send(ep);
}

static int receive_advert(struct async_ep *ep, struct advert *advert)
{
	struct ibv_wc completion;
	int result = ep_await_receive(ep, &completion);

	if (result)
		return result;
	if (completion.byte_len != sizeof(*advert))
		return fail("the peer is not rping: it sent a message of %u bytes",
			    completion.byte_len);
	memcpy(advert, ep->receive_buffer, sizeof(*advert));
	return ep_post_receives(ep, 1);
}

/* Reads or writes the buffer that the client advertises. A write returns @size bytes. */
static int serve_advert(struct connection *connection, enum ibv_wr_opcode opcode, uint32_t *size)
{
	struct ibv_sge local = { (uintptr_t)connection->data, 0, connection->writable->lkey };
	struct ibv_send_wr request = { .opcode = opcode, .sg_list = &local, .num_sge = 1 };
	struct advert advert = { 0 };
	int result = receive_advert(&connection->ep, &advert);
	uint32_t offered = be32toh(advert.size);

	if (result)
		return result;
	request.wr.rdma.remote_addr = be64toh(advert.address);
	request.wr.rdma.rkey = be32toh(advert.rkey);
	if (ep_debug)
		printf("client offers %u bytes at %#" PRIx64 ", rkey %#x\n", offered,
		       request.wr.rdma.remote_addr, request.wr.rdma.rkey);

	if (opcode == IBV_WR_RDMA_READ) {
		if (!offered || offered > ping_size)
			return fail("a ping of %u bytes is outside 1 to %u", offered, ping_size);
		*size = offered;
	} else if (offered < *size) {
		return fail("a sink of %u bytes cannot hold a ping of %u", offered, *size);
	}
	local.length = *size;
	return ep_post(&connection->ep, &request) ? -1 : ep_await_send(&connection->ep);
}

static int serve_ping(struct connection *connection, uint64_t *served)
{
	static const struct advert answer;
	uint32_t size = 0;
	int result = serve_advert(connection, IBV_WR_RDMA_READ, &size);

	if (result)
		return result;
	if (verbose)
		print_data("server ping data: ", connection->data, size);
	result = send_advert(&connection->ep, &answer);
	if (result)
		return result;
	result = serve_advert(connection, IBV_WR_RDMA_WRITE, &size);
	if (result)
		return result;
	++*served;
	return send_advert(&connection->ep, &answer);
}

static int serve(struct connection *connection)
{
	struct async_ep *ep = &connection->ep;
	struct rdma_conn_param param;
	uint64_t served = 0;
	int result;

	/* On a channel of its own, a connection's events reach only the thread that serves it. */
	connection->channel = ep_create_channel();
	if (!connection->channel)
		return -1;
	if (rdma_migrate_id(ep->id, connection->channel))
		return fail_call("rdma_migrate_id", errno);

	if (set_up_qp(connection) || (own_qp && advance_qp(ep, IBV_QPS_RTS)))
		return -1;
	param = ep_conn_param(ep);
	if (rdma_accept(ep->id, &param))
		return fail_call("rdma_accept", errno);

	/* The first ping can overtake ESTABLISHED, and there is no need to wait for that. */
	do
		result = serve_ping(connection, &served);
	while (!result);
	if (result != EP_CLOSED)
		return -1;
	if (served < ping_count)
		return fail("the client left after %" PRIu64 " of %u pings", served, ping_count);
	return 0;
}

static void *serve_in_thread(void *connection)
{
	serve(connection);
	close_connection(connection);
	free(connection);
	sem_post(&thread_ended);
	return NULL;
}

static int start_thread(struct async_ep *ep)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	pthread_t thread;
	int error = ENOMEM;

	if (connection) {
		connection->ep.id = ep->id;
		ep->id->context = &connection->ep;
		error = pthread_create(&thread, NULL, serve_in_thread, connection);
	}
	if (!error)
		return pthread_detach(thread);
	ep_close(ep);
	free(connection);
	return fail_call("cannot start a thread for a client", error);
}

/* Ends only when the listener fails. One client's failure is reported and harms no other. */
static int serve_for_ever(struct async_ep *listener)
{
	unsigned int threads = 0;
	struct async_ep ep = { 0 };

	sem_init(&thread_ended, 0, 0);
	while (!ep_take_request(listener, &ep)) {
		if (!start_thread(&ep))
			threads++;
		while (!sem_trywait(&thread_ended))
			threads--;
	}
	/* A thread may not have left the listener's channel yet, so that must outlive them all. */
	while (threads) {
		if (!sem_wait(&thread_ended))
			threads--;
	}
	return -1;
}

static int run_server(struct connection *listener, const struct rdma_addrinfo *address)
{
	struct connection connection = { 0 };
	int result;

	if (ep_listen(&listener->ep, address->ai_src_addr))
		return -1;
	printf("listening on port %u\n", spec.port);
	if (persistent)
		return serve_for_ever(&listener->ep);
	if (ep_take_request(&listener->ep, &connection.ep))
		return -1;
	/* From here on the kernel turns other clients away. */
	ep_close(&listener->ep);
	result = serve(&connection);
	close_connection(&connection);
	return result;
}

/* Tells the server about a buffer, and waits until it has finished with it. */
static int offer(struct async_ep *ep, const struct ibv_mr *buffer)
{
	struct advert advert = {
		.address = htobe64((uintptr_t)buffer->addr),
		.rkey = htobe32(buffer->rkey),
		.size = htobe32(ping_size),
	};
	int result = send_advert(ep, &advert);

	if (!result)
		result = receive_advert(ep, &advert);
	return result == EP_CLOSED ? fail("the server disconnected") : result;
}

static int ping(struct connection *connection, uint32_t number)
{
	char *source = connection->readable->addr, *sink = connection->writable->addr;
	uint32_t start = snprintf(source, ping_size, "rdma-ping-%u: ", number);

	/* Text that shifts with each ping, so that stale data cannot pass the check. */
	for (uint32_t i = start; i < ping_size - 1; i++)
		source[i] = (char)('A' + (number + i - start) % ('z' - 'A' + 1));

	if (offer(&connection->ep, connection->readable) ||
	    offer(&connection->ep, connection->writable))
		return -1;
	if (validate && memcmp(source, sink, ping_size) != 0)
		return fail("ping %u came back with different data", number);
	if (verbose)
		print_data("ping data: ", sink, ping_size);
	return 0;
}

static int await_connection(struct async_ep *ep)
{
	/* An iWARP driver moves any QP to RTS itself. */
	if (!own_qp || ep->id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		return ep_await_event(ep, RDMA_CM_EVENT_ESTABLISHED);

	if (ep_await_event(ep, RDMA_CM_EVENT_CONNECT_RESPONSE) || advance_qp(ep, IBV_QPS_RTS))
		return -1;
	return rdma_establish(ep->id) ? fail_call("rdma_establish", errno) : 0;
}

static int run_client(struct connection *connection, const struct rdma_addrinfo *server)
{
	struct async_ep *ep = &connection->ep;
	struct rdma_conn_param param;

	if (ep_resolve_addr(ep, server->ai_src_addr, server->ai_dst_addr) || ep_resolve_route(ep) ||
	    set_up_qp(connection))
		return -1;
	param = ep_conn_param(ep);
	if (rdma_connect(ep->id, &param))
		return fail_call("rdma_connect", errno);
	if (await_connection(ep))
		return -1;

	for (uint32_t number = 0; !ping_count || number < ping_count; number++) {
		if (ping(connection, number))
			return -1;
	}
	return 0;
}

static void parse_options(int argc, char **argv)
{
	const char *address = NULL, *source = NULL;
	bool server = false;
	int option;

	while ((option = next_option(argc, argv, "sca:I:f:p:C:S:PqvVd", help)) != -1) {
		server |= option == 's';
		client |= option == 'c';
		persistent |= option == 'P';
		own_qp |= option == 'q';
		verbose |= option == 'v';
		validate |= option == 'V';
		ep_debug |= option == 'd';
		if (option == 'a')
			address = optarg;
		else if (option == 'I')
			source = optarg;
		else if (option == 'f')
			spec.format = format_argument();
		else if (option == 'p')
			spec.port = port_argument();
		else if (option == 'C')
			ping_count = number_argument(0, INT32_MAX);
		else if (option == 'S')
			ping_size = number_argument(MIN_SIZE, MAX_SIZE);
	}
	if (client == server)
		usage_error("give either -s or -c");
	if (client && !address)
		usage_error("-c needs the server's address in -a");

	spec.remote = client ? address : NULL;
	spec.local = client ? source : address;
	if (!ping_size)
		ping_size = client ? DEFAULT_SIZE : MAX_SIZE;
}

int main(int argc, char **argv)
{
	struct connection connection = { 0 };
	struct rdma_addrinfo *addresses;
	int result = -1;

	parse_options(argc, argv);
	addresses = look_up(&spec);
	if (!addresses)
		return EXIT_FAILURE;

	connection.channel = ep_create_channel();
	if (connection.channel && !ep_open(&connection.ep, connection.channel, RDMA_PS_TCP))
		result = (client ? run_client : run_server)(&connection, plain_entry(addresses));
	close_connection(&connection);
	rdma_freeaddrinfo(addresses);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
