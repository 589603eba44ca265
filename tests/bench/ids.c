// SPDX-License-Identifier: BSD-2-Clause
/* What an id costs that is created, bound to a device and destroyed. */
#include <rdma/rdma_cma.h>

#include "measure.h"

enum {
	FEW = 1000,
	MANY = 10 * FEW,
	QUICK_DIVISOR = 50,
	WARM_UP = 5
};

static struct rdma_event_channel *channel;
static struct sockaddr_storage address;

static void prepare(void)
{
	settle();
	address = guest_address("RDMA_TEST_ADDR", 0);
	MUST(channel = rdma_create_event_channel());
}

static struct rdma_cm_id *bound_id(void)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
	MUST(rdma_bind_addr(id, (struct sockaddr *)&address) == 0);
	MUST(id->verbs);
	return id;
}

/* The cost of each id, when @together exist at once. */
static double cost_per_id(int together, int repeats)
{
	static struct rdma_cm_id *ids[MANY];
	const uint64_t start = now();

	for (int repeat = 0; repeat < repeats; repeat++) {
		for (int i = 0; i < together; i++)
			ids[i] = bound_id();
		for (int i = 0; i < together; i++)
			MUST(rdma_destroy_id(ids[i]) == 0);
	}
	return (double)(now() - start) / together / repeats;
}

static void lone(void)
{
	prepare();
	cost_per_id(1, WARM_UP);
	report("lone", cost_per_id(1, quick ? FEW / QUICK_DIVISOR : FEW), "instructions");
}

static void scale(void)
{
	const int divisor = quick ? QUICK_DIVISOR : 1;

	prepare();
	cost_per_id(1, WARM_UP);
	report("few", cost_per_id(FEW / divisor, 1), "instructions");
	report("many", cost_per_id(MANY / divisor, 1), "instructions");
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = { { "lone", lone }, { "scale", scale }, { 0 } };

	return measure_main(argc, argv, measures);
}
