// SPDX-License-Identifier: BSD-2-Clause
/*
 * Checks run one after another. But one that overstays its share of the time is left running, and
 * the next starts beside it. So each has a generous time limit, and all end in time if all hang.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "../measure.h"
#include "protocol.h"
#include "tasks.h"

static void start_check(struct run *run, size_t index, unsigned int check)
{
	struct path *path = &run->paths[index];
	const int timeout_ms = MIN((int)(run->time_limit * (CHECKS_STOPPED - CHECKS_STARTED) * 1e3),
				   ms_until(run, CHECKS_STOPPED));
	const uint64_t seed = random_number();
	int fds[2];

	if (!timeout_ms) {
		set_result(&path->results[check], OUTCOME_FAILED, "no time was left for it");
		return;
	}
	if (path->has_peer ? (fds[0] = open_tcp_socket(path->control.any.sa_family)) < 0
			   : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds)) {
		set_result(&path->results[check], OUTCOME_FAILED, "cannot create a socket: %s",
			   strerror(errno));
		return;
	}
	start_task(run, index, check, false, fds[0], seed, timeout_ms);
	if (!path->has_peer)
		start_task(run, index, check, true, fds[1], seed, timeout_ms);
}

/* With a peer, even a check that is skipped runs, so that the peer's report has it too. */
static bool has_to_run(struct run *run, struct path *path, unsigned int check)
{
	const char *reason;

	if (path->setup.outcome || !run->wanted[check])
		return false;
	reason = path->has_peer ? NULL : reason_to_skip(run, path, check);
	if (reason)
		set_result(&path->results[check], OUTCOME_SKIPPED, "%s", reason);
	return !reason;
}

void run_checks(struct run *run)
{
	const size_t total = run->path_count * CHECK_COUNT;
	size_t left = 0;

	for (size_t i = 0; i < total; i++)
		left += has_to_run(run, &run->paths[i / CHECK_COUNT], i % CHECK_COUNT);
	for (size_t i = 0; left; i++) {
		struct path *path = &run->paths[i / CHECK_COUNT];
		const unsigned int check = i % CHECK_COUNT;
		double next_start;

		if (!has_to_run(run, path, check))
			continue;
		while (count_tasks() + 2 > MAX_TASKS)
			advance_tasks(run, NULL, 0, -1);
		start_check(run, i / CHECK_COUNT, check);
		next_start = now() + ms_until(run, CHECKS_STARTED) / 1e3 / (double)left--;
		while (!path->results[check].outcome && now() < next_start)
			advance_tasks(run, NULL, 0, ms_before(next_start));
	}
	while (count_tasks())
		advance_tasks(run, NULL, 0, -1);
}
