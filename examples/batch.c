// SPDX-License-Identifier: BSD-2-Clause
#include "batch.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_LINKS	 1000000
#define MAX_MESSAGE_SIZE (1U << 30)
#define MAX_TIMEOUT_S	 86400

void batch_option(struct batch *batch, int option)
{
	switch (option) {
	case 'b':
		batch->place.local = optarg;
		break;
	case 's':
		batch->place.remote = optarg;
		break;
	case 'f':
		batch->place.format = format_argument();
		break;
	case 'c':
		batch->link_count = number_argument(1, MAX_LINKS);
		break;
	case 'C':
		batch->message_count = number_argument(0, INT32_MAX);
		break;
	case 'S':
		batch->message_size = number_argument(0, MAX_MESSAGE_SIZE);
		break;
	case 't':
		batch->tos = (int)number_argument(0, UINT8_MAX);
		break;
	case 'p':
		batch->place.port_space = number_argument(0, UINT16_MAX);
		if (batch->place.port_space != RDMA_PS_UDP &&
		    batch->place.port_space != RDMA_PS_IPOIB)
			usage_error("-p needs the port space 0x111 or 0x2, not '%s'", optarg);
		break;
	case 'w':
		batch->timeout_s = number_argument(0, MAX_TIMEOUT_S);
		break;
	}
}

int batch_start(struct batch *batch)
{
	if (batch->place.format == FORMAT_GID && batch->place.port_space == RDMA_PS_IPOIB)
		usage_error("the IPoIB port space has no GIDs: it needs IP addresses");
	if (!batch->message_size)
		batch->message_count = 0;

	batch->channel = link_create_channel();
	if (!batch->channel)
		return -1;
	batch->addresses = look_up(&batch->place);
	if (!batch->addresses)
		return -1;
	batch->links = calloc(batch->link_count, sizeof(*batch->links));
	if (!batch->links)
		return fail_call("calloc", errno);
	for (uint32_t i = 0; i < batch->link_count; i++) {
		batch->links[i].timeout_s = batch->timeout_s;
		batch->links[i].qkey = batch->qkey;
	}
	return 0;
}

int batch_finish(struct batch *batch, int result)
{
	for (uint32_t i = 0; batch->links && i < batch->link_count; i++)
		link_close(&batch->links[i]);
	free(batch->links);
	if (batch->addresses)
		rdma_freeaddrinfo(batch->addresses);
	if (batch->channel)
		rdma_destroy_event_channel(batch->channel);
	if (result)
		return EXIT_FAILURE;
	puts("test complete");
	return EXIT_SUCCESS;
}

int batch_queue_depth(const struct batch *batch, const struct link *link)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	uint32_t mtu;
	int error;

	error = ibv_query_device(link->id->verbs, &device);
	if (error)
		return fail_call("ibv_query_device", error);
	if (batch->message_count > (uint32_t)device.max_qp_wr)
		return fail("%u messages do not fit the device's queues of %d",
			    batch->message_count, device.max_qp_wr);

	if (link->id->qp_type == IBV_QPT_UD) {
		error = ibv_query_port(link->id->verbs, link->id->port_num, &port);
		if (error)
			return fail_call("ibv_query_port", error);
		mtu = 256U << (port.active_mtu - IBV_MTU_256);
		if (batch->message_size > mtu)
			return fail("a datagram of %u bytes exceeds the MTU of %u",
				    batch->message_size, mtu);
	}
	return batch->message_count ? (int)batch->message_count : 1;
}

static int set_byte_option(struct link *link, int name, int value)
{
	uint8_t byte = value;

	if (value != UNSET && rdma_set_option(link->id, RDMA_OPTION_ID, name, &byte, sizeof(byte)))
		return fail_call("rdma_set_option", errno);
	return 0;
}

/* Receives are posted before connecting or accepting, since the peer may send at once. */
static int get_ready(const struct batch *batch, struct link *link)
{
	int depth = batch_queue_depth(batch, link);

	if (depth < 0 || link_create_qp(link, depth, batch->message_size))
		return -1;
	return link_post_receives(link, batch->message_count);
}

static int connect_link(const struct batch *batch, struct link *link)
{
	const struct rdma_addrinfo *server = plain_entry(batch->addresses);
	struct rdma_conn_param param;

	/* The options shape the route, so they are set before it is resolved. */
	if (link_open(link, batch->channel, batch->place.port_space) ||
	    link_resolve_addr(link, server->ai_src_addr, server->ai_dst_addr) ||
	    set_byte_option(link, RDMA_OPTION_ID_TOS, batch->tos) ||
	    set_byte_option(link, RDMA_OPTION_ID_ACK_TIMEOUT, batch->ack_timeout) ||
	    link_resolve_route(link) || get_ready(batch, link))
		return -1;
	param = link_conn_param(link);
	if (rdma_connect(link->id, &param))
		return fail_call("rdma_connect", errno);
	return link_await_event(link, RDMA_CM_EVENT_ESTABLISHED);
}

int batch_connect(struct batch *batch)
{
	printf("connecting to %s\n", batch->place.remote);
	for (uint32_t i = 0; i < batch->link_count; i++) {
		if (connect_link(batch, &batch->links[i]))
			return -1;
	}
	return 0;
}

static int accept_links(struct batch *batch, struct link *listener)
{
	if (link_open(listener, batch->channel, batch->place.port_space) ||
	    link_listen(listener, batch->addresses->ai_src_addr))
		return -1;
	/* A listener on one device can tell already whether the messages will fit. */
	if (listener->id->verbs && batch_queue_depth(batch, listener) < 0)
		return -1;
	printf("listening on port %u\n", batch->place.port);

	for (uint32_t i = 0; i < batch->link_count; i++) {
		struct link *link = &batch->links[i];
		struct rdma_conn_param param;

		if (link_take_request(listener, link) ||
		    set_byte_option(link, RDMA_OPTION_ID_ACK_TIMEOUT, batch->ack_timeout) ||
		    get_ready(batch, link))
			return -1;
		param = link_conn_param(link);
		if (rdma_accept(link->id, &param))
			return fail_call("rdma_accept", errno);
	}
	return 0;
}

int batch_accept(struct batch *batch)
{
	struct link listener = { 0 };
	int result = accept_links(batch, &listener);

	/* From here on the kernel turns surplus clients away. */
	link_close(&listener);
	return result;
}

int batch_address_peers(struct batch *batch)
{
	for (uint32_t i = 0; i < batch->link_count; i++) {
		struct link *link = &batch->links[i];

		link->ah = ibv_create_ah(link->id->pd, &link->peer.ah_attr);
		if (!link->ah)
			return fail_call("ibv_create_ah", errno);
	}
	return 0;
}

static int fail_transfer(const struct batch *batch, int result, const char *verb, uint32_t done)
{
	return fail("%s%s only %u of %u messages",
		    result == LINK_CLOSED ? "the peer disconnected; " : "", verb, done,
		    batch->message_count);
}

static void report_transfer(const struct batch *batch, const char *verb)
{
	printf("%s %llu messages\n", verb,
	       (unsigned long long)batch->link_count * batch->message_count);
}

int batch_send(struct batch *batch)
{
	for (uint32_t i = 0; i < batch->link_count; i++) {
		struct link *link = &batch->links[i];

		for (uint32_t posted = 0; posted < batch->message_count; posted++) {
			if (link_post_send(link))
				return -1;
		}
		for (uint32_t sent = 0; sent < batch->message_count; sent++) {
			int result = link_await_send(link);

			if (result)
				return fail_transfer(batch, result, "sent", sent);
		}
	}
	report_transfer(batch, "sent");
	return 0;
}

int batch_receive(struct batch *batch, int (*on_first)(struct link *, struct ibv_wc *))
{
	for (uint32_t i = 0; i < batch->link_count; i++) {
		struct link *link = &batch->links[i];

		for (uint32_t received = 0; received < batch->message_count; received++) {
			struct ibv_wc completion;
			int result = link_await_receive(link, &completion);

			if (result)
				return fail_transfer(batch, result, "received", received);
			if (!received && on_first && on_first(link, &completion))
				return -1;
		}
	}
	report_transfer(batch, "received");
	return 0;
}
