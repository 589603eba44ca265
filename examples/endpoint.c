// SPDX-License-Identifier: BSD-2-Clause
#include "endpoint.h"

#include <err.h>
#include <getopt.h>
#include <infiniband/ib.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "address.h"

void parse_address_spec(int argc, char **argv, const char *letters, const char *help,
			struct address_spec *spec)
{
	static const char *const types[] = { "r", "x", "rc", "xrc", NULL };
	const char *address = NULL;
	bool xrc = false;
	int option;

	while ((option = next_option(argc, argv, letters, help)) != -1) {
		if (option == 's')
			address = optarg;
		else if (option == 'f')
			spec->format = format_argument();
		else if (option == 'p')
			spec->port = port_argument();
		else
			xrc = types[word_argument(types)][0] == 'x';
	}
	if (!spec->remote)
		spec->local = address;
	else if (address)
		spec->remote = address;
	else if (spec->format == FORMAT_IPV6 || spec->format == FORMAT_GID)
		spec->remote = "::1";
	if (xrc) {
		/* No other port space carries XRC. */
		spec->port_space = RDMA_PS_IB;
		spec->qp_type = spec->remote ? IBV_QPT_XRC_SEND : IBV_QPT_XRC_RECV;
	}
}

void check_event(bool failed, const char *call, const struct rdma_cm_id *id)
{
	if (failed && id->event && id->event->status) {
		fail_event(id->event);
		exit(EXIT_FAILURE);
	}
	check(failed, call);
}

/* Without this check, a server would wait for a client that it could never serve. */
static void require_xrc(void)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_device_attr attr;
	bool found = false;

	check(!devices, "rdma_get_devices");
	for (size_t i = 0; devices[i] && !found; i++)
		found = !ibv_query_device(devices[i], &attr) &&
			(attr.device_cap_flags & IBV_DEVICE_XRC);
	rdma_free_devices(devices);
	if (!found)
		errx(EXIT_FAILURE, "no RDMA device supports XRC");
}

struct rdma_cm_id *create_endpoint(const struct address_spec *spec, struct ibv_qp_init_attr *attr)
{
	struct rdma_addrinfo *addresses;
	struct rdma_cm_id *id;

	if (spec->qp_type != IBV_QPT_RC)
		require_xrc();
	addresses = look_up(spec);
	if (!addresses)
		exit(EXIT_FAILURE);
	check(rdma_create_ep(&id, addresses, NULL, attr), "rdma_create_ep");
	rdma_freeaddrinfo(addresses);
	return id;
}

static void print_peer(const char *label, struct rdma_cm_id *id)
{
	const struct sockaddr *peer = rdma_get_peer_addr(id);

	printf("%s %s%s", label, peer->sa_family == AF_IB ? "GID " : "", address_host(peer).text);
}

void print_server(struct rdma_cm_id *id)
{
	print_peer("connected to", id);
	putchar('\n');
}

void print_client(struct rdma_cm_id *id)
{
	const struct rdma_conn_param *request = &id->event->param.conn;
	struct sockaddr_storage client;

	print_peer("request from", id);
	/* Only on a GID does a listener see the header that precedes an IP client's data. */
	if (rdma_get_local_addr(id)->sa_family == AF_IB &&
	    !rdma_parse_ip_header(request->private_data, request->private_data_len, &client, NULL))
		printf(", IP address %s", address_host((struct sockaddr *)&client).text);
	putchar('\n');
}

int inline_flag(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr granted;
	struct ibv_qp_attr attr;

	check(rdma_seterrno(ibv_query_qp(id->qp, &attr, IBV_QP_CAP, &granted)), "ibv_query_qp");
	return granted.cap.max_inline_data >= MESSAGE_SIZE ? IBV_SEND_INLINE : 0;
}

static void check_completion(const struct ibv_wc *completion, const char *what)
{
	if (completion->status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "%s failed: %s", what, ibv_wc_status_str(completion->status));
}

void await_send(struct rdma_cm_id *id)
{
	struct ibv_wc completion;

	check(rdma_get_send_comp(id, &completion) < 0, "rdma_get_send_comp");
	check_completion(&completion, "send");
}

uint32_t await_receive(struct rdma_cm_id *id)
{
	struct pollfd fds[] = {
		{ .fd = id->recv_cq_channel->fd, .events = POLLIN },
		{ .fd = id->channel->fd, .events = POLLIN },
	};
	struct ibv_wc completion;
	int count;

	/* rdma_get_recv_comp() would wait for ever if the peer left, so watch for events too. */
	check(rdma_seterrno(ibv_req_notify_cq(id->recv_cq, 0)), "ibv_req_notify_cq");
	count = ibv_poll_cq(id->recv_cq, 1, &completion);
	if (!count) {
		check(poll(fds, 2, -1) < 0, "poll");
		count = fds[0].revents ? rdma_get_recv_comp(id, &completion)
				       : ibv_poll_cq(id->recv_cq, 1, &completion);
	}
	check(count < 0 && rdma_seterrno(count), "polling for a message");
	if (!count || completion.status == IBV_WC_WR_FLUSH_ERR)
		errx(EXIT_FAILURE, "the connection ended before a message came");
	check_completion(&completion, "receive");
	return completion.byte_len;
}
