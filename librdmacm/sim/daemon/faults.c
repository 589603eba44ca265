// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/faults.h"

#include <inttypes.h>

#include "common/macros.h"
#include "common/trace.h"
#include "sim/common/random.h"
#include "sim/daemon/daemon.h"

/* Each fault has its own random sequence, so that other events cannot change what it hits. */
struct pending_fault {
	struct fault fault;
	uint64_t random_state;
};

static struct pending_fault pending[SIM_MAX_FAULTS];
static size_t pending_count;
static uint64_t total_added;
static uint64_t operation_counts[FAULT_POINT_COUNT];

const char *fault_point_name(enum fault_point point)
{
	static const char *const names[] = { "request", "address", "route", "work" };

	return names[point];
}

const char *fault_action_name(enum fault_action action)
{
	static const char *const names[] = { "delay", "reject", "drop", "fail" };

	return names[action];
}

/* Processes ask about their work requests only while a fault could hit one. */
static void publish_work_faults(void)
{
	bool has_any = false;

	for (size_t i = 0; i < pending_count; i++)
		has_any |= pending[i].fault.point == FAULT_AT_WORK;
	if (topology_page->links.has_work_faults == has_any)
		return;
	topology_begin_change();
	topology_page->links.has_work_faults = has_any;
	topology_end_change(NULL);
}

static bool triggers(struct pending_fault *entry)
{
	if (entry->fault.countdown)
		return !--entry->fault.countdown;
	return random_next(&entry->random_state) % 100 < entry->fault.percent;
}

struct fault_verdict faults_apply(enum fault_point point)
{
	struct fault_verdict verdict = { .action = FAULT_NONE };
	size_t kept = 0;

	operation_counts[point]++;
	for (size_t i = 0; i < pending_count; i++) {
		const struct fault *fault = &pending[i].fault;

		if (fault->point == point && triggers(&pending[i])) {
			trace_error(NULL, "rdma-sim: a fault, as ordered: %s %s number %" PRIu64,
				    fault_action_name(fault->action), fault_point_name(point),
				    operation_counts[point]);
			verdict.delay_ns += fault->delay_ns;
			if (verdict.action == FAULT_NONE) {
				verdict.action = fault->action;
				verdict.status = fault->status;
			}
		}
		if (fault->countdown || fault->percent)
			pending[kept++] = pending[i];
	}
	pending_count = kept;
	publish_work_faults();
	return verdict;
}

int faults_add(const struct fault *fault)
{
	uint64_t state = topology_page->seed;

	if (pending_count == ARRAY_SIZE(pending))
		return -ENOSPC;
	state = random_next(&state) + ++total_added;
	pending[pending_count++] = (struct pending_fault){ *fault, random_next(&state) };
	publish_work_faults();
	return 0;
}

void faults_clear(void)
{
	pending_count = 0;
	publish_work_faults();
}

const struct fault *faults_pending(size_t index)
{
	return index < pending_count ? &pending[index].fault : NULL;
}

uint64_t faults_operation_count(enum fault_point point)
{
	return operation_counts[point];
}
