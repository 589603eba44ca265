// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/faults.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/trace.h"
#include "sim/common/random.h"
#include "sim/daemon/daemon.h"

/* Each fault has its own numbers, so that whom it strikes depends on nothing else that happens. */
struct order {
	struct fault fault;
	uint64_t dice;
};

static struct order orders[SIM_MAX_FAULTS];
static size_t order_count;
static uint64_t orders_ever;
static uint64_t asked[FAULT_POINT_COUNT];

const char *fault_point_name(enum fault_point point)
{
	static const char *const names[] = { "request", "address", "route" };

	return names[point];
}

const char *fault_action_name(enum fault_action action)
{
	static const char *const names[] = { "delay", "reject", "drop", "fail" };

	return names[action];
}

static bool strikes(struct order *order)
{
	if (order->fault.countdown)
		return !--order->fault.countdown;
	return random_next(&order->dice) % 100 < order->fault.percent;
}

struct verdict faults_ask(enum fault_point point)
{
	struct verdict verdict = { FAULT_NONE, 0 };
	size_t kept = 0;

	asked[point]++;
	for (size_t i = 0; i < order_count; i++) {
		const struct fault *fault = &orders[i].fault;

		if (fault->point == point && strikes(&orders[i])) {
			trace_error(NULL, "rdma-sim: a fault, as ordered: %s %s number %" PRIu64,
				    fault_action_name(fault->action), fault_point_name(point),
				    asked[point]);
			verdict.delay_ns += fault->delay_ms * NS_PER_MS;
			if (verdict.action == FAULT_NONE)
				verdict.action = fault->action;
		}
		if (fault->countdown || fault->percent)
			orders[kept++] = orders[i];
	}
	order_count = kept;
	return verdict;
}

int faults_add(const struct fault *fault)
{
	uint64_t state = board->seed;

	if (order_count == ARRAY_SIZE(orders))
		return -ENOSPC;
	state = random_next(&state) + ++orders_ever;
	orders[order_count++] = (struct order){ *fault, random_next(&state) };
	return 0;
}

void faults_clear(void)
{
	order_count = 0;
}

const struct fault *faults_pending(size_t index)
{
	return index < order_count ? &orders[index].fault : NULL;
}

uint64_t faults_asked(enum fault_point point)
{
	return asked[point];
}
