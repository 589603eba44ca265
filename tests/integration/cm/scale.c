// SPDX-License-Identifier: BSD-2-Clause
/* Many ids and high descriptors. Cost is counted in heap bytes and kernel commands, not time. */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "suites.h"

#define BATCH		 1000
#define MAX_BYTES_PER_ID 1024

struct cost {
	long bytes;
	long commands;
};

static struct cost spent(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (struct cost){ (long)(heap.uordblks + heap.hblkhd), count_writes() };
}

static struct cost spent_since(struct cost start)
{
	struct cost now = spent();

	return (struct cost){ now.bytes - start.bytes, now.commands - start.commands };
}

static struct cost create_batch(struct rdma_event_channel *channel, struct rdma_cm_id **ids)
{
	struct cost start = spent();

	for (int i = 0; i < BATCH; i++)
		ids[i] = create_id(channel, RDMA_PS_TCP);
	return spent_since(start);
}

static long commands_to_resolve(struct rdma_event_channel *channel)
{
	struct cost start = spent();
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	resolve_route(id, fabric_address(FIRST_DEVICE, AF_INET));
	destroy_id(id);
	return spent_since(start).commands;
}

/* Valgrind and the sanitizers replace the allocator, so only a plain run can count its bytes. */
START_TEST(the_cost_of_an_id_is_flat_to_100000)
{
	static struct rdma_cm_id *ids[100000];
	struct rdma_event_channel *channel = open_channel();
	long resolve_alone = commands_to_resolve(channel);
	struct cost start = spent();
	struct cost first = create_batch(channel, ids);

	require(first.commands == BATCH, "%d ids took %ld commands", BATCH, first.commands);
	require(first.bytes >= BATCH * (long)sizeof(struct rdma_cm_id) / 2 &&
			first.bytes <= (long)BATCH * MAX_BYTES_PER_ID,
		"%d ids took %ld bytes", BATCH, first.bytes);
	for (size_t made = BATCH; made < ARRAY_SIZE(ids); made += BATCH) {
		struct cost batch = create_batch(channel, ids + made);

		require(batch.commands == first.commands && batch.bytes <= first.bytes * 11 / 10,
			"after %zu ids, a batch took %ld commands and %ld bytes", made,
			batch.commands, batch.bytes);
	}
	ck_assert_int_eq(commands_to_resolve(channel), resolve_alone);

	start.commands = count_writes();
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		destroy_id(ids[i]);
	ck_assert_int_eq(spent_since(start).commands, ARRAY_SIZE(ids));
	ck_assert_int_lt(spent_since(start).bytes, first.bytes / 10);
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(every_event_of_many_ids_finds_its_owner)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *ids[100];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		assert_ok(rdma_create_id(channel, &ids[i], &ids[i], RDMA_PS_TCP));
		start_resolving(ids[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		struct rdma_cm_event *event = take_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
		struct rdma_cm_id **slot = event->id->context;

		require(*slot == event->id, "an event came twice or for the wrong id");
		assert_ok(rdma_ack_cm_event(event));
		destroy_id(*slot);
		*slot = NULL;
	}
	assert_no_event(channel);
	rdma_destroy_event_channel(channel);
}
END_TEST

static void assert_connects_above(int floor)
{
	int *fillers = calloc(floor + 1, sizeof(*fillers));
	struct rdma_cm_id *synchronous;
	struct pair pair;
	int count = 0;

	ck_assert_ptr_nonnull(fillers);
	do {
		fillers[count] = dup(STDIN_FILENO);
		require(fillers[count] >= 0, "dup: %s", strerror(errno));
	} while (fillers[count++] < floor);

	pair = pair_connect(AF_INET);
	ck_assert_int_gt(pair.client->channel->fd, floor);
	ck_assert_int_gt(pair.client->recv_cq_channel->fd, floor);
	assert_message_passes(pair.client, pair.server);
	synchronous = create_id(NULL, RDMA_PS_TCP);
	resolve_route(synchronous, listener_address(pair.listener));
	assert_ok(rdma_migrate_id(synchronous, pair.client->channel));
	destroy_id(synchronous);
	pair_disconnect(&pair);
	pair_close(&pair);

	while (count--)
		close(fillers[count]);
	free(fillers);
}

START_TEST(descriptors_above_1024_work)
{
	assert_connects_above(1024);
}
END_TEST

START_TEST(descriptors_above_65535_work)
{
	assert_connects_above(65535);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, every_event_of_many_ids_finds_its_owner);
	tcase_add_test(tests, descriptors_above_1024_work);
	if (is_instrumented())
		return;
	/* Unlike the guest, the simulator has to live with this machine's limit. */
	if (!on_simulator() || sysconf(_SC_OPEN_MAX) > 70000)
		tcase_add_test(tests, descriptors_above_65535_work);
	/* That test's ids have no device, so one fabric is enough. */
	if (fabric_has(FABRIC_ROCE))
		tcase_add_test(tests, the_cost_of_an_id_is_flat_to_100000);
}

const struct test_suite scale_suite = {
	.name = "scale",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
