// SPDX-License-Identifier: BSD-2-Clause
/*
 * Connects every client to every listener. The program moves the QPs itself, so that it can time
 * each transition, or do without QPs. One thread reads the events, and hands the work on.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "group.h"

#define DEFAULT_QPN 1000
#define QPN_LIMIT   (1 << 24)

static const struct options *options;
static const struct group *group;
static struct sockaddr *own_address;
static struct rdma_event_channel *channel;

/* The current round. Only the main thread writes to it, between the rounds. */
static struct round {
	struct connection *connections;
	uint32_t count;
	bool has_qps;
	uint32_t delay_us; /* in place of each call on a QP */
} current;
/* How many requests the current round still takes. Storing it publishes the round. */
static _Atomic uint32_t awaited_requests;
static _Atomic bool is_iwarp;

static void check(bool failed, const char *call)
{
	if (failed)
		give_up(call, errno ? errno : EIO);
}

static void mimic_call(void)
{
	const struct timespec delay = { current.delay_us / 1000000,
					current.delay_us % 1000000 * 1000L };

	if (current.delay_us)
		nanosleep(&delay, NULL);
}

/* The instance has one address, and so one device. Its QPs share a PD and a CQ. */
static struct ibv_qp *create_real_qp(struct ibv_context *verbs)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct ibv_pd *pd;
	static struct ibv_cq *cq;
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	pthread_mutex_lock(&lock);
	if (!pd) {
		is_iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
		pd = ibv_alloc_pd(verbs);
		check(!pd, "ibv_alloc_pd");
		cq = ibv_create_cq(verbs, 1, NULL, NULL, 0);
		check(!cq, "ibv_create_cq");
	}
	pthread_mutex_unlock(&lock);
	attr.send_cq = attr.recv_cq = cq;
	return ibv_create_qp(pd, &attr);
}

/* The kernel refuses a QP number that is in use on the device, so each instance has a range. */
static uint32_t invent_qp_number(const struct connection *connection)
{
	const uint64_t range = (uint64_t)options->count * group->size;
	const uint64_t first = options->first_qpn ? options->first_qpn
						  : DEFAULT_QPN + (group->own_index + 1) * range;

	return (uint32_t)((first + (uint64_t)(connection - current.connections)) % QPN_LIMIT);
}

static void create_qp(struct connection *connection)
{
	begin_step(connection, STEP_CREATE_QP);
	if (current.has_qps) {
		connection->qp = create_real_qp(connection->id->verbs);
		check(!connection->qp, "ibv_create_qp");
		connection->qp_number = connection->qp->qp_num;
	} else {
		mimic_call();
		connection->qp_number = invent_qp_number(connection);
	}
	end_step(connection, STEP_CREATE_QP);
}

static void move_qp(struct connection *connection, enum ibv_qp_state state, enum step query,
		    enum step move)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask, error = 0;

	begin_step(connection, query);
	check(rdma_init_qp_attr(connection->id, &attr, &mask), "rdma_init_qp_attr");
	end_step(connection, query);

	begin_step(connection, move);
	if (connection->qp)
		error = ibv_modify_qp(connection->qp, &attr, mask);
	else
		mimic_call();
	if (error)
		give_up("ibv_modify_qp", error);
	end_step(connection, move);
}

static void move_to_init(struct connection *connection)
{
	move_qp(connection, IBV_QPS_INIT, STEP_INIT_ATTR, STEP_INIT);
}

static void move_to_rts(struct connection *connection)
{
	move_qp(connection, IBV_QPS_RTR, STEP_RTR_ATTR, STEP_RTR);
	move_qp(connection, IBV_QPS_RTS, STEP_RTS_ATTR, STEP_RTS);
}

static struct rdma_conn_param conn_param(const struct connection *connection)
{
	return (struct rdma_conn_param){
		.responder_resources = 1,
		.initiator_depth = 1,
		.qp_num = connection->qp_number,
	};
}

static void create_id(struct connection *connection)
{
	begin_step(connection, STEP_FULL_CONNECT);
	begin_step(connection, STEP_CREATE_ID);
	check(rdma_create_id(channel, &connection->id, connection, RDMA_PS_TCP), "rdma_create_id");
	end_step(connection, STEP_CREATE_ID);
}

static void bind_id(struct connection *connection)
{
	begin_step(connection, STEP_BIND);
	check(rdma_bind_addr(connection->id, own_address), "rdma_bind_addr");
	end_step(connection, STEP_BIND);
}

/* The time of a step includes its retries. */
static void resolve_addr(struct connection *connection)
{
	if (!connection->retries)
		begin_step(connection, STEP_RESOLVE_ADDR);
	check(rdma_resolve_addr(connection->id, NULL, (struct sockaddr *)&connection->peer,
				(int)options->timeout_ms),
	      "rdma_resolve_addr");
}

static void resolve_route(struct connection *connection)
{
	if (!connection->retries)
		begin_step(connection, STEP_RESOLVE_ROUTE);
	check(rdma_resolve_route(connection->id, (int)options->timeout_ms), "rdma_resolve_route");
}

static void send_request(struct connection *connection)
{
	struct rdma_conn_param param = conn_param(connection);

	begin_step(connection, STEP_CONNECT);
	check(rdma_connect(connection->id, &param), "rdma_connect");
}

static void end_connecting(struct connection *connection)
{
	end_step(connection, STEP_CONNECT);
	end_step(connection, STEP_FULL_CONNECT);
}

static void answer_reply(struct connection *connection)
{
	move_to_rts(connection);
	begin_step(connection, STEP_ESTABLISH);
	check(rdma_establish(connection->id), "rdma_establish");
	end_step(connection, STEP_ESTABLISH);
	end_connecting(connection);
}

static void answer_request(struct connection *connection)
{
	struct rdma_conn_param param;

	create_qp(connection);
	move_to_init(connection);
	move_to_rts(connection);
	param = conn_param(connection);
	begin_step(connection, STEP_CONNECT);
	check(rdma_accept(connection->id, &param), "rdma_accept");
}

static void disconnect(struct connection *connection)
{
	begin_step(connection, STEP_DISCONNECT);
	check(rdma_disconnect(connection->id), "rdma_disconnect");
}

static void answer_disconnect(struct connection *connection)
{
	begin_step(connection, STEP_DISCONNECT);
	/* On iWARP the connection is gone already, and the call may say so. */
	rdma_disconnect(connection->id);
	end_step(connection, STEP_DISCONNECT);
}

static void take_request(struct rdma_cm_id *id)
{
	struct connection *connection;

	if (!awaited_requests)
		give_up("there are too many requests; give all instances the same -c", 0);
	connection = &current.connections[current.count - awaited_requests--];
	connection->id = id;
	id->context = connection;
	begin_step(connection, STEP_FULL_CONNECT);
	hand_over(connection, answer_request);
}

/* Returns false for a failure. */
static bool follow_event(const struct rdma_cm_event *event)
{
	struct connection *connection = event->id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		connection->retries = 0;
		end_step(connection, event->event == RDMA_CM_EVENT_ADDR_RESOLVED
					     ? STEP_RESOLVE_ADDR
					     : STEP_RESOLVE_ROUTE);
		return true;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		if (connection->retries++ == options->retries)
			return false;
		hand_over(connection,
			  event->event == RDMA_CM_EVENT_ADDR_ERROR ? resolve_addr : resolve_route);
		return true;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		take_request(event->id);
		return true;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		hand_over(connection, answer_reply);
		return true;
	case RDMA_CM_EVENT_ESTABLISHED:
		end_connecting(connection);
		return true;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (options->is_listener)
			hand_over(connection, answer_disconnect);
		else if (connection->start[STEP_DISCONNECT] > 0)
			end_step(connection, STEP_DISCONNECT);
		else
			return false;
		return true;
	default:
		return event->event == RDMA_CM_EVENT_TIMEWAIT_EXIT ||
		       event->event == RDMA_CM_EVENT_ADDR_CHANGE;
	}
}

static void *read_events(void *unused)
{
	struct rdma_cm_event *event;

	for (;;) {
		check(rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
		if (!follow_event(event)) {
			fail_event(event);
			give_up(NULL, 0);
		}
		rdma_ack_cm_event(event);
	}
	return unused;
}

static void prepare_clients(void)
{
	const struct member *member = group->members;

	/* The listeners take turns. */
	for (uint32_t i = 0; i < current.count; i++) {
		do {
			if (++member == group->members + group->size)
				member = group->members;
		} while (!member->is_listener);
		aim_at(&current.connections[i], member, own_address);
	}
	run_step(STEP_CREATE_ID, create_id);
	run_step(STEP_BIND, bind_id);
	run_step(STEP_RESOLVE_ADDR, resolve_addr);
	run_step(STEP_RESOLVE_ROUTE, resolve_route);
	run_step(STEP_CREATE_QP, create_qp);
	run_step(STEP_INIT, move_to_init);
}

/* Uses no workers: a wait for them would fail if another instance has already exited. */
static void destroy_all(void)
{
	struct connection *const end = current.connections + current.count;

	for (struct connection *connection = current.connections; connection < end; connection++) {
		begin_step(connection, STEP_DESTROY_QP);
		if (connection->qp)
			ibv_destroy_qp(connection->qp);
		end_step(connection, STEP_DESTROY_QP);
	}
	for (struct connection *connection = current.connections; connection < end; connection++) {
		begin_step(connection, STEP_DESTROY_ID);
		rdma_destroy_id(connection->id);
		end_step(connection, STEP_DESTROY_ID);
	}
}

static void run_round(uint32_t count, bool has_qps, uint32_t delay_us)
{
	current = (struct round){ start_round(count), count, has_qps, delay_us };
	await_group(BARRIER_START);
	if (options->is_listener) {
		awaited_requests = count;
		await_group(BARRIER_READY);
		await_step(STEP_FULL_CONNECT);
		await_group(BARRIER_CONNECTED);
		await_step(STEP_DISCONNECT);
	} else {
		prepare_clients();
		await_group(BARRIER_READY);
		run_step(STEP_FULL_CONNECT, send_request);
		await_group(BARRIER_CONNECTED);
		run_step(STEP_DISCONNECT, disconnect);
	}
	await_group(BARRIER_DISCONNECTED);
	destroy_all();
}

static const struct sockaddr *start_listening(void)
{
	struct rdma_cm_id *id;

	check(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	check(rdma_bind_addr(id, own_address), "rdma_bind_addr");
	check(rdma_listen(id, 0), "rdma_listen");
	return rdma_get_local_addr(id);
}

void run_group(const struct options *given)
{
	uint32_t partners, count;
	pthread_t reader;

	options = given;
	channel = rdma_create_event_channel();
	check(!channel, "rdma_create_event_channel");
	own_address = join_group(options);
	group = exchange_addresses(options->is_listener ? start_listening() : NULL);
	partners = options->is_listener ? group->size - group->listeners : group->listeners;
	count = partners * options->count;
	start_workers(options->threads);
	errno = pthread_create(&reader, NULL, read_events, NULL);
	check(errno, "pthread_create");

	/* One connection to each partner opens the device and fills the caches. */
	run_round(partners, true, 0);
	if (options->mimics_qps && is_iwarp)
		give_up("-m cannot work on iWARP, where a connection needs a QP", 0);
	if (options->mimics_qps)
		printf("%u connections, with %u us in place of each call on a QP\n", count,
		       options->mimic_delay_us);
	else
		printf("%u connections with QPs\n", count);
	run_round(count, !options->mimics_qps, options->mimic_delay_us);
	print_times();

	if (group->size == 2 && !is_iwarp) {
		printf("%u connections without QPs\n", count);
		run_round(count, false, 0);
		print_times();
	}
}
