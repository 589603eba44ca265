// SPDX-License-Identifier: BSD-2-Clause
/* Exhaustion as one injected failure. */
#include "allocator.h"
#include "injection.h"
#include "resources.h"

static void plan_allocation(int level)
{
	fail_allocation(level + 1);
}

static void spare_allocations(void)
{
	fail_allocation(0);
}

static bool allocation_has_failed(void)
{
	return !allocation_failure_is_pending();
}

const struct fault failed_allocation = {
	.name = "a failed allocation",
	.error = ENOMEM,
	.begin = plan_allocation,
	.end = spare_allocations,
	.has_struck = allocation_has_failed,
};

static unsigned int usual_calls[CALL_LIMIT];
static bool planned;

/* If a verb refuses to destroy its object, the library can only leak the object. */
static bool is_swept(int call)
{
	return call != ANY_COMMAND && call != ANY_VERB && call != VERB_destroy_qp &&
	       call != VERB_destroy_srq && call != VERB_destroy_cq &&
	       call != VERB_destroy_comp_channel && call != VERB_close_device;
}

static void count_usual_calls(void)
{
	for (int call = 0; call < CALL_LIMIT; call++)
		usual_calls[call] = is_swept(call) ? count_calls(call) : 0;
}

static void plan_call(int level)
{
	unsigned int skipped = (unsigned int)level;
	int call = 0;

	while (call < CALL_LIMIT && skipped >= usual_calls[call])
		skipped -= usual_calls[call++];
	planned = call < CALL_LIMIT;
	if (planned)
		inject_failure(call, skipped + 1, failed_call.error);
}

static void finish_call(void)
{
	require(!failure_is_pending(), "the call that was to fail was never made");
}

static bool call_has_failed(void)
{
	return planned && !failure_is_pending();
}

const struct fault failed_call = {
	.name = "a failed command or verb",
	/* An errno that the library would never report by itself. */
	.error = ENOBUFS,
	.watch = inject_reset,
	.learn = count_usual_calls,
	.begin = plan_call,
	.end = finish_call,
	.has_struck = call_has_failed,
};
