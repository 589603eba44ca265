// SPDX-License-Identifier: BSD-2-Clause
#include "checks.h"

#include <endian.h>
#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <string.h>
#include <unistd.h>

#define POLL_PAUSE_US 1000

struct state {
	const struct port *port;
	int timeout_ms;
	struct self_test result;
};

/* The library refuses a loopback address if the port has no address of that family. */
static bool find_own_address(struct state *state, int family)
{
	union address loopback = loopback_address(state->port->index, family);
	struct rdma_cm_id *id = attempt_open_id();
	int failed;

	attempt_step("find the port's address");
	failed = rdma_resolve_addr(id, NULL, &loopback.any, state->timeout_ms);
	if (failed && (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT))
		return false;
	attempt_check(failed);
	attempt_expect(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	memcpy(&state->result.own, rdma_get_local_addr(id), sizeof(state->result.own));
	return true;
}

/* AF_UNSPEC if the port has no address at all. */
static int choose_family(struct state *state)
{
	const union address *own = &state->result.own;

	if (find_own_address(state, AF_INET) ||
	    (find_own_address(state, AF_INET6) && !IN6_IS_ADDR_LINKLOCAL(&own->ipv6.sin6_addr)))
		return own->any.sa_family;
	state->result.lacks_ip_address = true;
	if (state->port->is_infiniband)
		find_own_address(state, AF_IB);
	return own->any.sa_family;
}

/* Listens on a loopback address, which no other host can reach, and fills in the chosen port. */
static struct rdma_cm_id *start_listener(union address *address)
{
	struct rdma_cm_id *listener = attempt_open_id();

	attempt_step("listen");
	attempt_check(rdma_bind_addr(listener, &address->any) || rdma_listen(listener, 1));
	set_address_port(address, RDMA_PS_TCP, be16toh(rdma_get_src_port(listener)));
	return listener;
}

void create_small_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	attempt_step("create a QP");
	attempt_check(rdma_create_qp(id, NULL, &attr));
}

static void await_completion(struct ibv_cq *cq)
{
	struct ibv_wc completion;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &completion)))
		usleep(POLL_PAUSE_US);
	if (count < 0)
		attempt_fail(EIO, "the completion queue cannot be polled");
	if (completion.status != IBV_WC_SUCCESS)
		attempt_fail(EIO, ibv_wc_status_str(completion.status));
}

static void pass_message(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	static char send_buffer[] = "rdma_doctor";
	static char receive_buffer[sizeof(send_buffer)];
	struct ibv_mr *source, *target;

	attempt_step("register memory");
	source = rdma_reg_msgs(from, send_buffer, sizeof(send_buffer));
	attempt_check(!source);
	target = rdma_reg_msgs(to, receive_buffer, sizeof(receive_buffer));
	attempt_check(!target);

	attempt_step("send a message");
	attempt_check(rdma_post_recv(to, NULL, receive_buffer, sizeof(receive_buffer), target));
	attempt_check(rdma_post_send(from, NULL, send_buffer, sizeof(send_buffer), source, 0));
	await_completion(from->send_cq);
	await_completion(to->recv_cq);
	if (memcmp(receive_buffer, send_buffer, sizeof(send_buffer)) != 0)
		attempt_fail(EIO, "it arrived damaged");
}

static void connect_to_itself(void *argument)
{
	struct state *state = argument;
	const int family = choose_family(state);
	union address address = loopback_address(state->port->index, family);
	struct rdma_cm_id *listener, *client, *server;

	if (family == AF_UNSPEC)
		return;
	listener = start_listener(&address);
	client = attempt_open_id();
	attempt_resolve_address(client, &address, state->timeout_ms);
	if (client->port_num != state->port->number ||
	    strcmp(ibv_get_device_name(client->verbs->device), state->port->device) != 0)
		attempt_fail(EXDEV, "it leads to another port");
	attempt_resolve_route(client, state->timeout_ms);
	create_small_qp(client);

	/* With one channel for both, a rejection ends the wait for the request. */
	attempt_step("connect");
	attempt_check(rdma_migrate_id(listener, client->channel) || rdma_connect(client, NULL));
	server = attempt_expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	create_small_qp(server);
	attempt_step("accept");
	attempt_check(rdma_accept(server, NULL));
	attempt_expect(client, RDMA_CM_EVENT_ESTABLISHED);
	attempt_expect(server, RDMA_CM_EVENT_ESTABLISHED);
	pass_message(client, server);
}

struct self_test self_test_port(const struct port *port, int timeout_ms)
{
	struct state state = { .port = port, .timeout_ms = timeout_ms };
	const struct attempt attempt =
		attempt_run(connect_to_itself, &state, sizeof(state), timeout_ms);

	state.result.attempt = attempt;
	return state.result;
}
