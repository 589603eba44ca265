// SPDX-License-Identifier: BSD-2-Clause
#include "ids.h"

#include <fcntl.h>
#include <poll.h>

#include "common/macros.h"

enum {
	ACK_TIMEOUT = 16, /* 268 ms */
	DEADLINE_MS = 300,
	RESOLUTION_MS = 2000,
};

/* Repeating a call that a signal has interrupted resumes its wait. */
#define STEP(endpoint, call, event)                 \
	(session_enter((endpoint)->session, #call), \
	 conclude(endpoint, (int)TEMP_FAILURE_RETRY(call), event))

static struct greeting greeting_in(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct greeting greeting;

	REQUIRE(param->private_data_len >= sizeof(greeting));
	memcpy(&greeting, param->private_data, sizeof(greeting));
	pattern_check(greeting.id, 0, greeting.pattern, sizeof(greeting.pattern));
	return greeting;
}

static void take_event(struct endpoint *endpoint, const struct rdma_cm_event *event)
{
	REQUIRE(event->id == endpoint->id);
	if (event->event == RDMA_CM_EVENT_DISCONNECTED) {
		REQUIRE(!endpoint->is_disconnected);
		endpoint->is_disconnected = true;
	}
	if (event->event == RDMA_CM_EVENT_ESTABLISHED && endpoint->session->is_client) {
		endpoint->theirs = greeting_in(event);
		endpoint->service = event->param.ud;
		REQUIRE(endpoint->theirs.id == endpoint->session->id);
	}
}

static enum rdma_cm_event_type read_event(struct endpoint *endpoint, int *status)
{
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;

	REQUIRE(!rdma_get_cm_event(endpoint->channel, &event));
	take_event(endpoint, event);
	type = event->event;
	*status = event->status;
	REQUIRE(!rdma_ack_cm_event(event));
	return type;
}

static bool conclude(struct endpoint *endpoint, int ret, enum rdma_cm_event_type wanted)
{
	struct session *session = endpoint->session;
	enum rdma_cm_event_type type;
	int status;

	if (ret)
		return session_fail(session, session->call, errno);
	/* Accepting a lookup has no event. */
	if (!session->is_client && endpoint->id->qp_type == IBV_QPT_UD)
		return true;
	if (!endpoint->channel) {
		REQUIRE(endpoint->id->event);
		take_event(endpoint, endpoint->id->event);
		/* If the client's confirmation is lost, its disconnect can end rdma_accept(). */
		REQUIRE(endpoint->id->event->event == wanted ||
			(endpoint->is_disconnected && !session->is_client));
		return true;
	}
	type = read_event(endpoint, &status);
	return type == wanted || session_fail(session, rdma_event_str(type), abs(status));
}

static struct rdma_event_channel *create_channel(void)
{
	struct rdma_event_channel *channel = workload->variant ? rdma_create_event_channel() : NULL;

	REQUIRE(channel || !workload->variant);
	return channel;
}

static void accept_request(struct rdma_cm_id *listener, struct endpoint *endpoint)
{
	struct rdma_cm_event *event;

	*endpoint = (struct endpoint){ .channel = create_channel() };
	if (!endpoint->channel) {
		REQUIRE(!rdma_get_request(listener, &endpoint->id));
		endpoint->theirs = greeting_in(endpoint->id->event);
		return;
	}
	REQUIRE(!rdma_get_cm_event(listener->channel, &event));
	REQUIRE(event->event == RDMA_CM_EVENT_CONNECT_REQUEST);
	endpoint->id = event->id;
	endpoint->theirs = greeting_in(event);
	REQUIRE(!rdma_ack_cm_event(event) && !rdma_migrate_id(endpoint->id, endpoint->channel));
}

void endpoint_serve(const struct sockaddr_in *address, enum rdma_port_space space,
		    void (*answer)(struct session *session, void *endpoint))
{
	struct sockaddr_in own = *address;
	struct rdma_cm_id *listener;

	REQUIRE(!rdma_create_id(create_channel(), &listener, NULL, space));
	REQUIRE(!rdma_bind_addr(listener, (struct sockaddr *)&own) && !rdma_listen(listener, 64));
	report_ready();
	for (;;) {
		struct endpoint *endpoint = malloc(sizeof(*endpoint));

		REQUIRE(endpoint);
		accept_request(listener, endpoint);
		session_spawn(answer, endpoint);
	}
}

struct endpoint endpoint_take(struct session *session, void *request)
{
	struct endpoint endpoint = *(struct endpoint *)request;

	free(request);
	endpoint.session = session;
	session->id = endpoint.theirs.id;
	session->peer = endpoint.id->route.addr.dst_sin;
	session->has_deadline = !draw(session->id, 1, 4);
	return endpoint;
}

bool endpoint_resolve(struct endpoint *endpoint, enum rdma_port_space space)
{
	struct session *session = endpoint->session;
	struct sockaddr *peer = (struct sockaddr *)&session->peer;
	int ms = DEADLINE_MS;

	endpoint->channel = create_channel();
	REQUIRE(!rdma_create_id(endpoint->channel, &endpoint->id, NULL, space));
	session->has_deadline = !draw(session->id, 1, 4);
	if (session->has_deadline)
		REQUIRE(!rdma_set_option(endpoint->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TIMEOUT, &ms,
					 sizeof(ms)));
	return STEP(endpoint, rdma_resolve_addr(endpoint->id, NULL, peer, RESOLUTION_MS),
		    RDMA_CM_EVENT_ADDR_RESOLVED) &&
	       STEP(endpoint, rdma_resolve_route(endpoint->id, RESOLUTION_MS),
		    RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void endpoint_create_qp(struct endpoint *endpoint, void *memory, size_t size)
{
	struct rdma_cm_id *id = endpoint->id;
	struct ibv_qp_init_attr attr = { .cap = { 4, 4, 1, 1 },
					 .qp_type = id->qp_type,
					 .sq_sig_all = 1 };
	uint8_t timeout = ACK_TIMEOUT;

	if (id->qp_type == IBV_QPT_RC)
		REQUIRE(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
					 sizeof(timeout)));
	/* The client may have given up already. */
	if (rdma_create_qp(id, NULL, &attr)) {
		session_fail(endpoint->session, "rdma_create_qp", errno);
		return;
	}
	endpoint->mr = ibv_reg_mr(id->pd, memory, size,
				  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
					  IBV_ACCESS_REMOTE_WRITE);
	REQUIRE(endpoint->mr);
	if (endpoint->channel)
		REQUIRE(!fcntl(id->send_cq_channel->fd, F_SETFL, O_NONBLOCK) &&
			!fcntl(id->recv_cq_channel->fd, F_SETFL, O_NONBLOCK));
}

bool endpoint_establish(struct endpoint *endpoint)
{
	struct greeting own = { endpoint->session->id, (uintptr_t)endpoint->mr->addr,
				endpoint->mr->rkey };
	struct rdma_conn_param param = { .private_data = &own,
					 .private_data_len = sizeof(own),
					 .responder_resources = 1,
					 .initiator_depth = 1,
					 .retry_count = 7,
					 .rnr_retry_count = 7 };

	pattern_fill(own.id, 0, own.pattern, sizeof(own.pattern));
	if (endpoint->session->is_client)
		return STEP(endpoint, rdma_connect(endpoint->id, &param),
			    RDMA_CM_EVENT_ESTABLISHED);
	return STEP(endpoint, rdma_accept(endpoint->id, &param), RDMA_CM_EVENT_ESTABLISHED);
}

bool endpoint_await(struct endpoint *endpoint, struct ibv_wc *wc, bool is_send)
{
	struct rdma_cm_id *id = endpoint->id;
	int status;

	while ((is_send ? rdma_get_send_comp(id, wc) : rdma_get_recv_comp(id, wc)) != 1) {
		struct pollfd fds[] = {
			{ (is_send ? id->send_cq_channel : id->recv_cq_channel)->fd, POLLIN },
			{ id->channel->fd, POLLIN },
		};

		REQUIRE(errno == (endpoint->channel ? EAGAIN : EINTR));
		if (!endpoint->channel || !poll(fds, ARRAY_SIZE(fds), 500))
			return false;
		/* An asynchronous id's requests are flushed only once it has disconnected too. */
		if (fds[1].revents && read_event(endpoint, &status) == RDMA_CM_EVENT_DISCONNECTED)
			REQUIRE(!rdma_disconnect(id));
	}
	return true;
}

enum ibv_wc_status endpoint_complete_send(struct endpoint *endpoint)
{
	struct ibv_wc wc;

	while (!endpoint_await(endpoint, &wc, true))
		;
	return wc.status;
}

void endpoint_disconnect(struct endpoint *endpoint)
{
	int status;

	session_enter(endpoint->session, "rdma_disconnect");
	if (TEMP_FAILURE_RETRY(rdma_disconnect(endpoint->id)))
		session_fail(endpoint->session, "rdma_disconnect", errno);
	else if (endpoint->channel && !endpoint->is_disconnected)
		REQUIRE(read_event(endpoint, &status) == RDMA_CM_EVENT_DISCONNECTED);
}

void endpoint_destroy(struct endpoint *endpoint)
{
	session_enter(endpoint->session, "rdma_destroy_id");
	if (endpoint->mr) {
		rdma_destroy_qp(endpoint->id);
		REQUIRE(!ibv_dereg_mr(endpoint->mr));
	}
	REQUIRE(!rdma_destroy_id(endpoint->id));
	if (endpoint->channel)
		rdma_destroy_event_channel(endpoint->channel);
	session_report(endpoint->session);
}
