// SPDX-License-Identifier: BSD-2-Clause
/* A client that times its steps, and a server that accepts until it is stopped. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "../async_ep.h"
#include "../measure.h"
#include "timing.h"

struct connection {
	struct rdma_cm_id *id;
	bool waiting;
	uint32_t retries;
	double start;
};

struct run {
	struct address_spec spec;
	uint32_t count, retries, timeout_ms;
	const struct rdma_addrinfo *address;
	struct rdma_event_channel *channel;
	struct connection *connections;

	/* Statistics of the current step. */
	uint32_t unfinished;
	double shortest, longest;
};

struct step {
	const char *name;
	int (*call)(const struct run *, struct connection *); /* fails with errno */
	bool has_event;
	enum rdma_cm_event_type event;
};

static struct rdma_conn_param conn_param(void)
{
	return (struct rdma_conn_param){ .responder_resources = 1, .initiator_depth = 1 };
}

static int add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	return rdma_create_qp(id, NULL, &attr);
}

static void discard(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	rdma_destroy_id(id);
}

static int create_id(const struct run *run, struct connection *connection)
{
	return rdma_create_id(run->channel, &connection->id, connection, RDMA_PS_TCP);
}

static int bind_addr(const struct run *run, struct connection *connection)
{
	return rdma_bind_addr(connection->id, run->address->ai_src_addr);
}

static int resolve_addr(const struct run *run, struct connection *connection)
{
	return rdma_resolve_addr(connection->id, run->address->ai_src_addr,
				 run->address->ai_dst_addr, (int)run->timeout_ms);
}

static int resolve_route(const struct run *run, struct connection *connection)
{
	return rdma_resolve_route(connection->id, (int)run->timeout_ms);
}

static int create_qp(const struct run *run, struct connection *connection)
{
	(void)run;
	return add_qp(connection->id);
}

static int connect_id(const struct run *run, struct connection *connection)
{
	struct rdma_conn_param param = conn_param();

	(void)run;
	return rdma_connect(connection->id, &param);
}

static int disconnect(const struct run *run, struct connection *connection)
{
	(void)run;
	return rdma_disconnect(connection->id);
}

static int destroy(const struct run *run, struct connection *connection)
{
	(void)run;
	if (connection->id)
		discard(connection->id);
	connection->id = NULL;
	return 0;
}

static const struct step steps[] = {
	{ .name = "create id", .call = create_id },
	{ .name = "bind addr", .call = bind_addr },
	{ "resolve addr", resolve_addr, true, RDMA_CM_EVENT_ADDR_RESOLVED },
	{ "resolve route", resolve_route, true, RDMA_CM_EVENT_ROUTE_RESOLVED },
	{ .name = "create qp", .call = create_qp },
	{ "connect", connect_id, true, RDMA_CM_EVENT_ESTABLISHED },
	{ "disconnect", disconnect, true, RDMA_CM_EVENT_DISCONNECTED },
	{ .name = "destroy", .call = destroy },
};

/* Returns 1 with an event, 0 if there is none for now, or -1. */
static int next_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	if (!rdma_get_cm_event(channel, event))
		return 1;
	return errno == EAGAIN ? 0 : fail_call("rdma_get_cm_event", errno);
}

static int await_channel(const struct rdma_event_channel *channel, int timeout_ms)
{
	struct pollfd wanted = { .fd = channel->fd, .events = POLLIN };
	const int ready = poll(&wanted, 1, timeout_ms);

	if (ready < 0)
		return fail_call("poll", errno);
	return ready ? 0 : fail("nothing happened for %d s", timeout_ms / 1000);
}

static bool is_harmless(enum rdma_cm_event_type type)
{
	return type == RDMA_CM_EVENT_TIMEWAIT_EXIT || type == RDMA_CM_EVENT_ADDR_CHANGE;
}

static void finish(struct run *run, struct connection *connection)
{
	const double seconds = now() - connection->start;

	connection->waiting = false;
	run->shortest = run->unfinished == run->count ? seconds : MIN(run->shortest, seconds);
	run->longest = MAX(run->longest, seconds);
	run->unfinished--;
}

static int follow_event(struct run *run, const struct step *step, const struct rdma_cm_event *event)
{
	const enum rdma_cm_event_type type = event->event;
	struct connection *connection = event->id->context;

	if (is_harmless(type))
		return 0;
	if (connection->waiting && type == step->event) {
		finish(run, connection);
		return 0;
	}
	if ((type != RDMA_CM_EVENT_ADDR_ERROR && type != RDMA_CM_EVENT_ROUTE_ERROR) ||
	    connection->retries++ == run->retries)
		return fail_event(event);
	return step->call(run, connection) ? fail_call(step->name, errno) : 0;
}

static int follow_events(struct run *run, const struct step *step)
{
	struct rdma_cm_event *event;
	int result;

	while ((result = next_event(run->channel, &event)) > 0) {
		result = follow_event(run, step, event);
		rdma_ack_cm_event(event);
		if (result)
			break;
	}
	return result;
}

static int time_step(struct run *run, const struct step *step)
{
	const double start = now();
	double total;

	run->unfinished = run->count;
	run->longest = 0;
	for (uint32_t i = 0; i < run->count; i++) {
		struct connection *connection = &run->connections[i];

		*connection = (struct connection){ connection->id, true, 0, now() };
		if (step->call(run, connection))
			return fail_call(step->name, errno);
		if (!step->has_event)
			finish(run, connection);
		/* An event left in the queue would make its connection look slow. */
		else if (follow_events(run, step))
			return -1;
	}
	while (run->unfinished) {
		if (await_channel(run->channel, (int)run->timeout_ms + SILENCE_MS) ||
		    follow_events(run, step))
			return -1;
	}
	total = now() - start;
	printf("%-13s: %11.2f%11.2f%11.2f%11.2f\n", step->name, total * 1e3, run->longest * 1e3,
	       run->shortest * 1e6, total * 1e6 / run->count);
	return 0;
}

static int run_client(struct run *run)
{
	int result = 0;

	run->connections = calloc(run->count, sizeof(*run->connections));
	if (!run->connections)
		return fail_call("calloc", errno);
	printf("%-15s%11s%11s%11s%11s\n", "step", "total ms", "max ms", "min us", "us / conn");
	for (size_t i = 0; !result && i < sizeof(steps) / sizeof(*steps); i++) {
		if (steps[i].call != bind_addr || run->spec.local)
			result = time_step(run, &steps[i]);
	}
	for (uint32_t i = 0; i < run->count; i++)
		destroy(run, &run->connections[i]);
	free(run->connections);
	return result;
}

/* Returns whether the event's connection lives on. */
static bool answer_event(const struct rdma_cm_event *event)
{
	struct rdma_conn_param param = conn_param();

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		if (!add_qp(event->id) && !rdma_accept(event->id, &param))
			return true;
		fail_call("cannot accept a connection", errno);
		rdma_reject(event->id, NULL, 0);
		return false;
	case RDMA_CM_EVENT_ESTABLISHED:
		return true;
	case RDMA_CM_EVENT_DISCONNECTED:
		rdma_disconnect(event->id);
		return false;
	default:
		return is_harmless(event->event) || !fail_event(event);
	}
}

static int serve(struct async_ep *listener)
{
	struct rdma_event_channel *channel = listener->id->channel;

	for (;;) {
		struct rdma_cm_event *event;
		struct rdma_cm_id *id;
		const int found = next_event(channel, &event);
		bool lives;

		if (found < 0 || (!found && await_channel(channel, -1)))
			return -1;
		if (!found)
			continue;
		id = event->id;
		lives = answer_event(event);
		rdma_ack_cm_event(event);
		if (!lives && id == listener->id)
			return -1;
		if (!lives)
			discard(id);
	}
}

static int run_server(const struct run *run)
{
	struct async_ep listener = { 0 };
	int result = ep_open(&listener, run->channel, RDMA_PS_TCP) ||
		     ep_listen(&listener, run->address->ai_src_addr);

	if (!result) {
		printf("listening on port %u\n", run->spec.port);
		result = serve(&listener);
	}
	ep_close(&listener);
	return result;
}

int run_pair(const struct options *options)
{
	struct run run = {
		.spec = options->spec,
		.count = options->count,
		.retries = options->retries,
		.timeout_ms = options->timeout_ms,
	};
	struct rdma_addrinfo *addresses = look_up(&run.spec);
	int result = -1;

	if (!addresses)
		return -1;
	run.address = plain_entry(addresses);
	run.channel = ep_create_channel();
	if (run.channel) {
		result = run.spec.remote ? run_client(&run) : run_server(&run);
		rdma_destroy_event_channel(run.channel);
	}
	rdma_freeaddrinfo(addresses);
	return result;
}
