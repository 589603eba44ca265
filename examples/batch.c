// SPDX-License-Identifier: BSD-2-Clause
#include "batch.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_ENDPOINTS	 1000000
#define MAX_MESSAGE_SIZE (1U << 30)
#define MAX_TIMEOUT_S	 86400

void batch_option(struct batch *batch, int option)
{
	switch (option) {
	case 'b':
		batch->spec.local = optarg;
		break;
	case 's':
		batch->spec.remote = optarg;
		break;
	case 'f':
		batch->spec.format = format_argument();
		break;
	case 'c':
		batch->ep_count = number_argument(1, MAX_ENDPOINTS);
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
		batch->spec.port_space = number_argument(0, UINT16_MAX);
		if (batch->spec.port_space != RDMA_PS_UDP &&
		    batch->spec.port_space != RDMA_PS_IPOIB)
			usage_error("-p needs the port space 0x111 or 0x2, not '%s'", optarg);
		break;
	case 'w':
		batch->timeout_s = number_argument(0, MAX_TIMEOUT_S);
		break;
	}
}

int batch_start(struct batch *batch)
{
	if (batch->spec.format == FORMAT_GID && batch->spec.port_space == RDMA_PS_IPOIB)
		usage_error("the IPoIB port space has no GIDs: it needs IP addresses");
	if (!batch->message_size)
		batch->message_count = 0;

	batch->channel = ep_create_channel();
	if (!batch->channel)
		return -1;
	batch->addresses = look_up(&batch->spec);
	if (!batch->addresses)
		return -1;
	batch->eps = calloc(batch->ep_count, sizeof(*batch->eps));
	if (!batch->eps)
		return fail_call("calloc", errno);
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		batch->eps[i].timeout_s = batch->timeout_s;
		batch->eps[i].qkey = batch->qkey;
	}
	return 0;
}

int batch_finish(struct batch *batch, int result)
{
	for (uint32_t i = 0; batch->eps && i < batch->ep_count; i++)
		ep_close(&batch->eps[i]);
	free(batch->eps);
	if (batch->addresses)
		rdma_freeaddrinfo(batch->addresses);
	if (batch->channel)
		rdma_destroy_event_channel(batch->channel);
	if (result)
		return EXIT_FAILURE;
	puts("test complete");
	return EXIT_SUCCESS;
}

int batch_queue_depth(const struct batch *batch, const struct async_ep *ep)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	uint32_t mtu;
	int error;

	error = ibv_query_device(ep->id->verbs, &device);
	if (error)
		return fail_call("ibv_query_device", error);
	if (batch->message_count > (uint32_t)device.max_qp_wr)
		return fail("%u messages do not fit the device's queues of %d",
			    batch->message_count, device.max_qp_wr);

	if (ep->id->qp_type == IBV_QPT_UD) {
		error = ibv_query_port(ep->id->verbs, ep->id->port_num, &port);
		if (error)
			return fail_call("ibv_query_port", error);
		mtu = 256U << (port.active_mtu - IBV_MTU_256);
		if (batch->message_size > mtu)
			return fail("a datagram of %u bytes exceeds the MTU of %u",
				    batch->message_size, mtu);
	}
	return batch->message_count ? (int)batch->message_count : 1;
}

static int set_byte_option(struct async_ep *ep, int name, int value)
{
	uint8_t byte = value;

	if (value != UNSET && rdma_set_option(ep->id, RDMA_OPTION_ID, name, &byte, sizeof(byte)))
		return fail_call("rdma_set_option", errno);
	return 0;
}

/* Receives are posted before connecting or accepting, since the peer may send at once. */
static int set_up_qp(const struct batch *batch, struct async_ep *ep)
{
	int depth = batch_queue_depth(batch, ep);

	if (depth < 0 || ep_create_qp(ep, depth, batch->message_size))
		return -1;
	return ep_post_receives(ep, batch->message_count);
}

static int connect_ep(const struct batch *batch, struct async_ep *ep)
{
	const struct rdma_addrinfo *server = plain_entry(batch->addresses);
	struct rdma_conn_param param;

	/* The options shape the route, so they are set before it is resolved. */
	if (ep_open(ep, batch->channel, batch->spec.port_space) ||
	    ep_resolve_addr(ep, server->ai_src_addr, server->ai_dst_addr) ||
	    set_byte_option(ep, RDMA_OPTION_ID_TOS, batch->tos) ||
	    set_byte_option(ep, RDMA_OPTION_ID_ACK_TIMEOUT, batch->ack_timeout) ||
	    ep_resolve_route(ep) || set_up_qp(batch, ep))
		return -1;
	param = ep_conn_param(ep);
	if (rdma_connect(ep->id, &param))
		return fail_call("rdma_connect", errno);
	return ep_await_event(ep, RDMA_CM_EVENT_ESTABLISHED);
}

int batch_connect(struct batch *batch)
{
	printf("connecting to %s\n", batch->spec.remote);
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		if (connect_ep(batch, &batch->eps[i]))
			return -1;
	}
	return 0;
}

static int accept_eps(struct batch *batch, struct async_ep *listener)
{
	if (ep_open(listener, batch->channel, batch->spec.port_space) ||
	    ep_listen(listener, batch->addresses->ai_src_addr))
		return -1;
	/* A listener on one device can tell already whether the messages will fit. */
	if (listener->id->verbs && batch_queue_depth(batch, listener) < 0)
		return -1;
	printf("listening on port %u\n", batch->spec.port);

	for (uint32_t i = 0; i < batch->ep_count; i++) {
		struct async_ep *ep = &batch->eps[i];
		struct rdma_conn_param param;

		if (ep_take_request(listener, ep) ||
		    set_byte_option(ep, RDMA_OPTION_ID_ACK_TIMEOUT, batch->ack_timeout) ||
		    set_up_qp(batch, ep))
			return -1;
		param = ep_conn_param(ep);
		if (rdma_accept(ep->id, &param))
			return fail_call("rdma_accept", errno);
	}
	return 0;
}

int batch_accept(struct batch *batch)
{
	struct async_ep listener = { 0 };
	int result = accept_eps(batch, &listener);

	/* From here on the kernel turns surplus clients away. */
	ep_close(&listener);
	return result;
}

int batch_address_peers(struct batch *batch)
{
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		struct async_ep *ep = &batch->eps[i];

		ep->ah = ibv_create_ah(ep->id->pd, &ep->peer.ah_attr);
		if (!ep->ah)
			return fail_call("ibv_create_ah", errno);
	}
	return 0;
}

static int fail_transfer(const struct batch *batch, int result, const char *verb, uint32_t done)
{
	return fail("%s%s only %u of %u messages",
		    result == EP_CLOSED ? "the peer disconnected; " : "", verb, done,
		    batch->message_count);
}

static void report_transfer(const struct batch *batch, const char *verb)
{
	printf("%s %llu messages\n", verb,
	       (unsigned long long)batch->ep_count * batch->message_count);
}

int batch_send(struct batch *batch)
{
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		struct async_ep *ep = &batch->eps[i];

		for (uint32_t posted = 0; posted < batch->message_count; posted++) {
			if (ep_post_send(ep))
				return -1;
		}
		for (uint32_t sent = 0; sent < batch->message_count; sent++) {
			int result = ep_await_send(ep);

			if (result)
				return fail_transfer(batch, result, "sent", sent);
		}
	}
	report_transfer(batch, "sent");
	return 0;
}

int batch_receive(struct batch *batch, int (*on_first)(struct async_ep *, struct ibv_wc *))
{
	for (uint32_t i = 0; i < batch->ep_count; i++) {
		struct async_ep *ep = &batch->eps[i];

		for (uint32_t received = 0; received < batch->message_count; received++) {
			struct ibv_wc completion;
			int result = ep_await_receive(ep, &completion);

			if (result)
				return fail_transfer(batch, result, "received", received);
			if (!received && on_first && on_first(ep, &completion))
				return -1;
		}
	}
	report_transfer(batch, "received");
	return 0;
}
