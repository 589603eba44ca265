// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: verbs-scenarios [PATTERN]
 * Runs each scenario in a process of its own, in the guest or on the simulator, and prints the
 * transcripts. A line that starts with @WRONG is a failure.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

#define TIME_LIMIT_S 120
#define EXIT_SKIPPED 77

static const struct scenario *const lists[] = {
	transfer_scenarios,   datagram_scenarios,   completion_scenarios, queue_scenarios,
	state_scenarios,      protection_scenarios, object_scenarios,	  peer_scenarios,
	unreliable_scenarios, waiting_scenarios,    rogue_scenarios,	  fault_scenarios,
	extended_scenarios,   window_scenarios,	    region_scenarios,	  xrc_scenarios,
	mistake_scenarios,
};

static bool passes(const struct scenario *scenario, int variant, const char *name)
{
	int status;
	pid_t child;

	note("@scenario", "%s", name);
	child = fork();
	REQUIRE(child >= 0);
	if (!child) {
		alarm(TIME_LIMIT_S);
		expect_begin(name);
		scenario->run(variant);
		_exit(expect_end() ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	REQUIRE(waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status))
		note("@WRONG", "%s: %s", name, strsignal(WTERMSIG(status)));
	else if (status)
		note("@WRONG", "%s: exit status %d", name, WEXITSTATUS(status));
	if (status)
		print_trace();
	return status == 0;
}

static enum devices find_device(const char *fabric)
{
	const char *preload = getenv("LD_PRELOAD");
	const bool simulated = preload && strstr(preload, "librdma-sim");

	REQUIRE(strcmp(fabric, "ib") == 0 || strcmp(fabric, "roce") == 0);
	return (strcmp(fabric, "ib") == 0 ? INFINIBAND : ROCE) & (simulated ? SIMULATOR : GUEST);
}

int main(int argc, char **argv)
{
	const char *pattern = argc > 1 ? argv[1] : "*";
	const char *fabric = getenv("RDMA_TEST_FABRIC");
	int run = 0, failed = 0;

	if (!fabric) {
		puts("skipped: start this with tests/guest/run or tests/sim/run");
		return EXIT_SKIPPED;
	}
	REQUIRE(setenv("RDMACM_LOG", "error", 1) == 0);
	expect_prepare(find_device(fabric));
	fixture_prepare();

	for (int i = 0; i < COUNT(lists); i++) {
		for (const struct scenario *scenario = lists[i]; scenario->name; scenario++) {
			for (int variant = 0; variant < scenario->variants; variant++) {
				char name[64];

				snprintf(name, sizeof(name), "%s/%d", scenario->name, variant);
				if (!running_on(scenario->devices) ||
				    fnmatch(pattern, name, FNM_EXTMATCH))
					continue;
				run++;
				failed += !passes(scenario, variant, name);
			}
		}
	}
	if (argc == 1)
		failed += report_unused_differences();
	note("@done", "%d scenarios on %s, %d failed", run, fabric, failed);
	return run && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
