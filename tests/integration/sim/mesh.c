// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage, on each of host1 to hostCOUNT: mesh COUNT [SUFFIX]
 *
 * Connects to every host with a lower number, whose name gets the SUFFIX, and accepts all others.
 * With all connections open, it exchanges one checked message on each, and then disconnects.
 */
#include <err.h>
#include <netdb.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERVICE "7471"

enum {
	MOST_HOSTS = 64,
	RESOLVE_MS = 20000,
	RETRY_US = 100000,
	WORDS = 256,
};

static struct peer {
	struct rdma_cm_id *id;
	uint16_t sent[WORDS];
	uint16_t received[WORDS];
} peers[MOST_HOSTS + 1];

static struct rdma_event_channel *channel;
static struct ibv_mr *mr;
static const char *suffix;
static uint8_t own;

#define require(condition) \
	((condition) ? (void)0 : err(EXIT_FAILURE, "host%u: %s", own, #condition))

static void start_connecting(struct peer *peer)
{
	struct addrinfo *found;
	char name[64];

	snprintf(name, sizeof(name), "host%td%s", peer - peers, suffix);
	require(!getaddrinfo(name, SERVICE, NULL, &found));
	require(!rdma_create_id(channel, &peer->id, peer, RDMA_PS_TCP));
	require(!rdma_resolve_addr(peer->id, NULL, found->ai_addr, RESOLVE_MS));
	freeaddrinfo(found);
}

static void prepare(struct peer *peer)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	require(!rdma_create_qp(peer->id, NULL, &attr));
	if (!mr)
		mr = rdma_reg_msgs(peer->id, peers, sizeof(peers));
	require(mr && !rdma_post_recv(peer->id, NULL, peer->received, sizeof(peer->received), mr));
}

static void handle(enum rdma_cm_event_type type, struct peer *peer)
{
	struct rdma_conn_param param = { .private_data = &own,
					 .private_data_len = sizeof(own),
					 .retry_count = 7,
					 .rnr_retry_count = 7 };

	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		require(!rdma_resolve_route(peer->id, RESOLVE_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		prepare(peer);
		require(!rdma_connect(peer->id, &param));
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		prepare(peer);
		require(!rdma_accept(peer->id, &param));
		break;
	case RDMA_CM_EVENT_REJECTED: /* the peer does not listen yet */
		rdma_destroy_qp(peer->id);
		require(!rdma_destroy_id(peer->id));
		usleep(RETRY_US);
		start_connecting(peer);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		errx(EXIT_FAILURE, "host%u: %s", own, rdma_event_str(type));
	}
}

static void await_events(enum rdma_cm_event_type wanted, unsigned int count)
{
	while (count) {
		struct rdma_cm_event *event;
		enum rdma_cm_event_type type;
		struct peer *peer;

		require(!rdma_get_cm_event(channel, &event));
		type = event->event;
		if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
			peer = &peers[*(const uint8_t *)event->param.conn.private_data];
			require(!peer->id);
			peer->id = event->id;
			peer->id->context = peer;
		}
		peer = event->id->context;
		require(!rdma_ack_cm_event(event));
		handle(type, peer);
		count -= type == wanted;
	}
}

static uint16_t word(unsigned int from, unsigned int to, unsigned int index)
{
	return (uint16_t)((from << 8 | to) + index);
}

static void send_to(unsigned int host)
{
	struct peer *peer = &peers[host];

	for (unsigned int i = 0; i < WORDS; i++)
		peer->sent[i] = word(own, host, i);
	require(!rdma_post_send(peer->id, NULL, peer->sent, sizeof(peer->sent), mr, 0));
}

static void finish_with(unsigned int host)
{
	const struct peer *peer = &peers[host];
	struct ibv_wc wc;

	require(rdma_get_send_comp(peer->id, &wc) == 1 && !wc.status);
	require(rdma_get_recv_comp(peer->id, &wc) == 1 && !wc.status);
	for (unsigned int i = 0; i < WORDS; i++)
		require(peer->received[i] == word(host, own, i));
	require(!rdma_disconnect(peer->id));
}

int main(int argc, char **argv)
{
	const unsigned int count = argc > 1 ? (unsigned int)strtoul(argv[1], NULL, 10) : 0;
	const struct addrinfo passive = { .ai_flags = AI_PASSIVE, .ai_family = AF_INET };
	struct rdma_cm_id *listener;
	struct addrinfo *found;
	char name[16];

	require(count && count <= MOST_HOSTS && !gethostname(name, sizeof(name)));
	suffix = argc > 2 ? argv[2] : "";
	own = (uint8_t)strtoul(name + strlen("host"), NULL, 10);
	channel = rdma_create_event_channel();
	require(channel && !rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP));
	require(!getaddrinfo(NULL, SERVICE, &passive, &found));
	require(!rdma_bind_addr(listener, found->ai_addr) && !rdma_listen(listener, MOST_HOSTS));
	freeaddrinfo(found);
	for (unsigned int host = 1; host < own; host++)
		start_connecting(&peers[host]);
	await_events(RDMA_CM_EVENT_ESTABLISHED, count - 1);
	for (unsigned int host = 1; host <= count; host++)
		if (host != own)
			send_to(host);
	for (unsigned int host = 1; host <= count; host++)
		if (host != own)
			finish_with(host);
	await_events(RDMA_CM_EVENT_DISCONNECTED, count - 1);
	printf("%s has exchanged messages with %u hosts\n", name, count - 1);
	return EXIT_SUCCESS;
}
