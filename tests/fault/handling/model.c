// SPDX-License-Identifier: BSD-2-Clause
/*
 * Random call sequences, checked against a model. Each worker thread owns a few connections, and
 * picks calls for them, legal or not. The model says what each call returns and which events
 * follow. All ids share two channels, which two further threads read, and a worker awaits events
 * only when its next call needs them. So migrations and destructions race with the readers.
 *
 * RDMA_TEST_SEED and RDMA_TEST_STEPS choose the sequences. The threads' interleaving is the
 * scheduler's.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common.h"

#define WORKERS	    3
#define CONNECTIONS 2
#define CHANNELS    2
#define EVENT_TYPES (RDMA_CM_EVENT_INTERNAL + 1)

enum phase {
	ABSENT,
	CREATED,
	ADDRESSED,
	ROUTED,
	EQUIPPED, /* with a QP */
	REQUESTED,
	CONNECTED,
	ENDED,
};

/* An id's context. */
struct end {
	struct rdma_cm_id *id;
	struct connection *connection;
	int due[EVENT_TYPES];
	atomic_int seen[EVENT_TYPES];
};

struct connection {
	enum phase phase;
	struct end listener, client, server;
	unsigned int *random;
};

static struct rdma_event_channel *channels[CHANNELS];
static atomic_int visits[ENDED + 1];

static unsigned int pick(const struct connection *connection, size_t limit)
{
	return (unsigned int)((size_t)rand_r(connection->random) % limit);
}

static int read_events(void *channel)
{
	for (;;) {
		struct rdma_cm_event *event;
		struct end *end;

		assert_ok(rdma_get_cm_event(channel, &event));
		end = event->id->context;
		if (!end)
			return rdma_ack_cm_event(event);
		require(!event->status || event->event == RDMA_CM_EVENT_REJECTED,
			"%s has status %d", rdma_event_str(event->event), event->status);
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			event->id->context = &end->connection->server;
			end->connection->server.id = event->id;
		}
		/* The one event that the model does not predict. */
		if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT)
			end->seen[event->event]++;
		assert_ok(rdma_ack_cm_event(event));
	}
}

static void assert_no_surprise(const struct end *end)
{
	for (int type = 0; type < EVENT_TYPES; type++)
		require(end->seen[type] <= end->due[type], "an unexpected %s in phase %d",
			rdma_event_str(type), end->connection->phase);
}

static void await_events(const struct end *end)
{
	for (int type = 0; type < EVENT_TYPES; type++) {
		for (int waited_ms = 0; end->seen[type] < end->due[type]; waited_ms++) {
			assert_no_surprise(end);
			require(waited_ms < WAIT_LIMIT_MS, "no %s in phase %d",
				rdma_event_str(type), end->connection->phase);
			usleep(1000);
		}
	}
	assert_no_surprise(end);
}

/* The server's id exists once the listener has had its events. */
static void await_all_events(const struct connection *connection)
{
	await_events(&connection->listener);
	await_events(&connection->client);
	await_events(&connection->server);
}

static void create(struct end *end)
{
	assert_ok(rdma_create_id(channels[pick(end->connection, CHANNELS)], &end->id, end,
				 RDMA_PS_TCP));
}

/* Events that are still due are dropped. */
static void destroy(struct end *end)
{
	if (end->id)
		destroy_id(end->id);
	assert_no_surprise(end);
	*end = (struct end){ .connection = end->connection };
}

static void begin(struct connection *connection)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);

	if (!connection->listener.id) {
		create(&connection->listener);
		assert_ok(rdma_bind_addr(connection->listener.id, &address.sa));
		assert_ok(rdma_listen(connection->listener.id, 0));
	}
	create(&connection->client);
}

/* The call that leads to the next phase. */
static void advance(struct connection *connection)
{
	struct end *client = &connection->client;
	struct end *server = &connection->server;

	await_all_events(connection);
	switch (connection->phase) {
	case ABSENT:
		begin(connection);
		break;
	case CREATED:
		client->due[RDMA_CM_EVENT_ADDR_RESOLVED]++;
		assert_ok(rdma_resolve_addr(client->id, NULL,
					    rdma_get_local_addr(connection->listener.id),
					    RESOLVE_TIMEOUT_MS));
		break;
	case ADDRESSED:
		client->due[RDMA_CM_EVENT_ROUTE_RESOLVED]++;
		assert_ok(rdma_resolve_route(client->id, RESOLVE_TIMEOUT_MS));
		break;
	case ROUTED:
		create_qp(client->id);
		break;
	case EQUIPPED:
		connection->listener.due[RDMA_CM_EVENT_CONNECT_REQUEST]++;
		assert_ok(rdma_connect(client->id, NULL));
		break;
	case REQUESTED:
		client->due[RDMA_CM_EVENT_ESTABLISHED]++;
		server->due[RDMA_CM_EVENT_ESTABLISHED]++;
		create_qp(server->id);
		assert_ok(rdma_accept(server->id, NULL));
		break;
	case CONNECTED: {
		struct end *first = pick(connection, 2) ? client : server;
		struct end *second = first == client ? server : client;

		client->due[RDMA_CM_EVENT_DISCONNECTED]++;
		server->due[RDMA_CM_EVENT_DISCONNECTED]++;
		assert_ok(rdma_disconnect(first->id));
		await_events(second);
		assert_ok(rdma_disconnect(second->id));
		break;
	}
	case ENDED:
		destroy(client);
		destroy(server);
		connection->phase = ABSENT;
		return;
	}
	connection->phase++;
}

/* Ends the connection early, in whichever way its phase allows. */
static void break_off(struct connection *connection)
{
	struct end *client = &connection->client;
	struct end *server = &connection->server;

	if (connection->phase == REQUESTED) {
		await_events(&connection->listener);
		client->due[RDMA_CM_EVENT_REJECTED]++;
		if (pick(connection, 2))
			assert_ok(rdma_reject(server->id, NULL, 0));
		else
			destroy(server);
		connection->phase = ENDED;
	} else if (connection->phase == CONNECTED) {
		const bool by_client = pick(connection, 2);

		await_all_events(connection);
		(by_client ? server : client)->due[RDMA_CM_EVENT_DISCONNECTED]++;
		/*
		 * On iWARP destroying the QP ends the connection, and the QP's own id may still get
		 * the event.
		 */
		if (fabric_has(FABRIC_IWARP))
			(by_client ? client : server)->due[RDMA_CM_EVENT_DISCONNECTED]++;
		destroy(by_client ? client : server);
		connection->phase = ENDED;
	} else {
		destroy(client);
		destroy(server);
		if (pick(connection, 2))
			destroy(&connection->listener);
		connection->phase = ABSENT;
	}
}

/* Returns an end that has an id and can have events, or NULL. */
static struct end *pick_end(struct connection *connection)
{
	struct end *ends[] = { &connection->listener, &connection->client, &connection->server };
	struct end *end = ends[pick(connection, connection->phase == CONNECTED ? 3 : 2)];

	return end->id ? end : NULL;
}

static void migrate(struct connection *connection)
{
	const struct end *end = pick_end(connection);

	if (end)
		assert_ok(rdma_migrate_id(end->id, channels[pick(connection, CHANNELS)]));
}

static void write_event(struct connection *connection)
{
	struct end *end = pick_end(connection);

	if (!end)
		return;
	end->due[RDMA_CM_EVENT_USER]++;
	assert_ok(rdma_write_cm_event(end->id, RDMA_CM_EVENT_USER, 0, 0));
}

/* A call in the wrong phase fails, and changes nothing. */
static void misuse(struct connection *connection)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct rdma_cm_id *id = connection->client.id;
	const enum phase phase = connection->phase;
	struct rdma_cm_id *child;

	if (!id)
		return;
	assert_fails(rdma_accept(id, NULL), EINVAL);
	assert_fails(rdma_get_request(connection->listener.id, &child), EINVAL);
	if (phase >= EQUIPPED)
		assert_fails(rdma_establish(id), EINVAL);
	if (phase == CREATED || phase >= EQUIPPED)
		assert_fails(rdma_create_qp(id, NULL, &attributes), EINVAL);
	if (phase == CREATED || phase >= ROUTED)
		assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), EINVAL);
	if (phase < ROUTED || phase > EQUIPPED)
		assert_fails(rdma_connect(id, NULL), EINVAL);
}

static void use(struct connection *connection)
{
	if (connection->phase != CONNECTED) {
		require(listed_context(FIRST_DEVICE), "the device is not listed");
		return;
	}
	await_all_events(connection);
	assert_message_passes(connection->client.id, connection->server.id);
}

static int work(void *random)
{
	static void (*const actions[])(struct connection *) = {
		advance, advance, advance, advance,	advance, advance, advance,   advance,
		migrate, migrate, migrate, write_event, misuse,	 use,	  break_off,
	};
	const unsigned int steps = numeric_variable("RDMA_TEST_STEPS", 200);
	struct connection connections[CONNECTIONS];

	for (struct connection *each = connections; each < connections + CONNECTIONS; each++)
		*each = (struct connection){ .listener.connection = each,
					     .client.connection = each,
					     .server.connection = each,
					     .random = random };
	for (unsigned int step = 0; step < steps; step++) {
		struct connection *connection = &connections[pick(connections, CONNECTIONS)];

		actions[pick(connection, ARRAY_SIZE(actions))](connection);
		visits[connection->phase]++;
	}
	for (struct connection *each = connections; each < connections + CONNECTIONS; each++) {
		while (each->phase != ABSENT)
			break_off(each);
		destroy(&each->listener);
	}
	return 0;
}

START_TEST(random_calls_from_several_threads_follow_the_model)
{
	const unsigned int seed = numeric_variable("RDMA_TEST_SEED", 1);
	struct background readers[CHANNELS];
	struct background workers[WORKERS];
	unsigned int randoms[WORKERS];

	printf("RDMA_TEST_SEED=%u\n", seed);
	for (int i = 0; i < CHANNELS; i++) {
		channels[i] = open_channel();
		background_start(&readers[i], read_events, channels[i]);
	}
	for (unsigned int i = 0; i < WORKERS; i++) {
		randoms[i] = seed * WORKERS + i;
		background_start(&workers[i], work, &randoms[i]);
	}
	/* Each of a worker's waits has its own limit. */
	for (int i = 0; i < WORKERS; i++)
		assert_ok(pthread_join(workers[i].thread, NULL));

	for (int i = 0; i < CHANNELS; i++) {
		struct rdma_cm_id *last = create_id(channels[i], RDMA_PS_TCP);

		start_resolving(last);
		assert_ok(background_finish(&readers[i]));
		assert_no_event(channels[i]);
		close_id(last);
	}
	for (int phase = ABSENT; phase <= ENDED; phase++)
		require(visits[phase], "too few steps to reach phase %d", phase);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	tcase_add_test(tests, random_calls_from_several_threads_follow_the_model);
}

const struct test_suite model_suite = {
	.name = "model",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
