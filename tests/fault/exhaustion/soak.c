// SPDX-License-Identifier: BSD-2-Clause
/* One connection after another to one listener. RDMA_TEST_SOAK says how many. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "footprint.h"
#include "suites.h"

#define USUAL_CONNECTIONS 100
#define CHECKPOINTS	  10
#define WARM_UP		  10
/* For malloc's caches of freed blocks. The number of blocks in use gets no allowance. */
#define HEAP_SLACK_BYTES   16384
#define RESIDENT_SLACK_KIB 256

static long connections_wanted(void)
{
	const char *text = getenv("RDMA_TEST_SOAK");
	char *end = NULL;
	const long count = text ? strtol(text, &end, 10) : USUAL_CONNECTIONS;

	return count > 0 && count % CHECKPOINTS == 0 && !(end && *end) ? count : 0;
}

/* Each connection has its own channel, ids, CQs and QPs. The two ends take turns to disconnect. */
static void make_connections(struct rdma_cm_id *listener, long count)
{
	for (long i = 0; i < count; i++) {
		struct pair pair = { .listener = listener, .client = open_client(listener) };
		struct pair reversed;

		create_qp(pair.client);
		pair_request(&pair, NULL);
		pair_accept(&pair, NULL);
		if (i % 100 == 0)
			assert_message_passes(pair.client, pair.server);
		reversed = (struct pair){ .client = pair.server, .server = pair.client };
		pair_disconnect(i % 2 ? &reversed : &pair);
		destroy_id(pair.server);
		close_id(pair.client);
	}
}

static long heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return (long)(heap.uordblks + heap.hblkhd);
}

static void report(long connections)
{
	const struct footprint now = take_footprint();

	printf("%ld connections: %ld heap blocks, %ld heap bytes, %ld KiB resident, "
	       "%ld descriptors, %ld kernel ids, %ld kernel resources\n",
	       connections, now.heap_blocks, heap_bytes(), process_status("RssAnon"),
	       now.descriptors, now.kernel_ids, now.kernel_resources);
}

START_TEST(memory_and_descriptors_stay_flat)
{
	const long batch = connections_wanted() / CHECKPOINTS;
	struct rdma_cm_id *listener =
		open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	struct footprint start;
	long resident;
	long heap;

	require(batch, "RDMA_TEST_SOAK is not a positive multiple of %d", CHECKPOINTS);
	make_connections(listener, WARM_UP);
	report(0);
	start = take_footprint();
	heap = heap_bytes();
	resident = process_status("RssAnon");

	for (int i = 1; i <= CHECKPOINTS; i++) {
		make_connections(listener, batch);
		if (getenv("RDMA_TEST_SOAK") || i == CHECKPOINTS)
			report(i * batch);
		assert_footprint(start, "the soak");
		ck_assert_int_le(heap_bytes(), heap + HEAP_SLACK_BYTES);
		ck_assert_int_le(process_status("RssAnon"), resident + RESIDENT_SLACK_KIB);
	}
	close_id(listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	/* Every wait has a limit of its own. */
	tcase_set_timeout(tests, 0);
	tcase_add_test(tests, memory_and_descriptors_stay_flat);
}

const struct test_suite soak_suite = { "soak", FABRIC_DEVICES, add_tests, true };
