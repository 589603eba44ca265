// SPDX-License-Identifier: BSD-2-Clause
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "footprint.h"
#include "injection.h"
#include "kernel_objects.h"

/* A thread of the library's may be waiting for the fault to end. Ending it early does no harm. */
#define STALL_MS 1000

struct outcome {
	bool failed; /* the scenario saw a failure */
	bool struck; /* the shortage mattered, even if the library made up for it */
};

static struct {
	const struct shortage *shortage; /* NULL once it has ended */
	struct outcome outcome;
	char name[128];
} trial;

static void end_shortage(void)
{
	if (!trial.shortage)
		return;
	trial.outcome.struck |= trial.shortage->has_struck && trial.shortage->has_struck();
	trial.shortage->end();
	trial.shortage = NULL;
}

bool shortage_is_over(void)
{
	return !trial.shortage || (trial.shortage->has_struck && trial.shortage->has_struck());
}

void fail_trial(struct place place, const char *reason)
{
	end_shortage();
	fail_at(place, "%s: %s", trial.name, reason);
}

bool attempt_at(struct place place, const char *call, int result)
{
	const struct shortage *shortage = trial.shortage;
	const int error = errno;

	if (!result)
		return true;
	end_shortage();
	if (!shortage || result != -1 || error != shortage->error)
		fail_at(place, "%s: %s returned %d (%s)%s", trial.name, call, result,
			strerror(error), shortage ? "" : " with no shortage");
	trial.outcome = (struct outcome){ .failed = true, .struck = true };
	return false;
}

int status_result(int status)
{
	errno = -status;
	return status ? -1 : 0;
}

void await_event(const struct rdma_event_channel *channel)
{
	if (is_readable(channel->fd, STALL_MS))
		return;
	if (trial.shortage && !trial.shortage->has_struck) {
		trial.outcome.struck = true;
		end_shortage();
	}
	expect(is_readable(channel->fd, WAIT_LIMIT_MS));
}

static int create_channel(struct rdma_event_channel **channel)
{
	*channel = rdma_create_event_channel();
	return *channel ? 0 : -1;
}

static unsigned int count_refused_destroys(void)
{
	return count_calls(UCMA_CMD_DESTROY_ID) - count_successes(UCMA_CMD_DESTROY_ID);
}

static struct outcome run(const struct shortage *shortage, int level,
			  const struct scenario *scenario)
{
	const unsigned int refused_before = count_refused_destroys();
	struct channels channels;

	snprintf(trial.name, sizeof(trial.name), "%s, %s, level %d", scenario->name,
		 shortage ? shortage->name : "no shortage", level);
	trial.outcome = (struct outcome){ .failed = false };
	trial.shortage = shortage;
	if (shortage)
		shortage->begin(level);
	insist(create_channel(&channels.server));
	insist(create_channel(&channels.client));
	scenario->run(&channels);
	end_shortage();

	/* A hidden id that the kernel would not destroy may stay as long as its channel. */
	expect((unsigned int)count_kernel_ids() <= count_refused_destroys() - refused_before);
	rdma_destroy_event_channel(channels.server);
	rdma_destroy_event_channel(channels.client);
	return trial.outcome;
}

static void rehearse(const struct shortage *shortage, const struct scenario *scenario)
{
	if (shortage->watch)
		shortage->watch();
	run(NULL, 0, scenario);
	if (shortage->learn)
		shortage->learn();
}

static int report(const struct shortage *shortage, const struct scenario *scenario, int levels,
		  int failures)
{
	printf("%s, %s: %d levels, %d with a failure\n", scenario->name, shortage->name, levels,
	       failures);
	return failures;
}

int sweep(const struct shortage *shortage, const struct scenario *scenario)
{
	struct footprint before;
	int failures = 0;

	/* Opens the devices, and fills libc's caches. */
	run(NULL, 0, scenario);
	before = take_footprint();
	rehearse(shortage, scenario);
	assert_footprint(before, trial.name);

	for (int level = 0;; level++) {
		const struct outcome outcome = run(shortage, level, scenario);
		struct footprint after = take_footprint();

		/* libc may keep a thread's stack, and libibverbs a device. A leak happens again. */
		if (after.heap_blocks != before.heap_blocks) {
			before.heap_blocks = after.heap_blocks;
			run(shortage, level, scenario);
			after = take_footprint();
		}
		assert_same_footprint(after, before, trial.name);
		if (!outcome.struck)
			return report(shortage, scenario, level, failures);
		failures += outcome.failed;
	}
}

struct child_report {
	struct outcome outcome;
	struct footprint footprint;
};

static struct child_report run_in_child(const struct shortage *shortage, int level,
					const struct scenario *scenario)
{
	struct child_report *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct child_report result;
	pid_t child;
	int status;

	require(shared != MAP_FAILED, "mmap: %s", strerror(errno));
	child = fork();
	if (child == 0) {
		shared->outcome = run(shortage, level, scenario);
		shared->footprint = take_footprint();
		_exit(EXIT_SUCCESS);
	}
	require(child > 0 && waitpid(child, &status, 0) == child, "fork: %s", strerror(errno));
	/* The child has reported its failure to Check. */
	if (WIFEXITED(status) && status)
		_exit(WEXITSTATUS(status));
	require(!status, "%s, level %d: signal %d", scenario->name, level, WTERMSIG(status));
	result = *shared;
	munmap(shared, sizeof(*shared));
	return result;
}

int sweep_first_use(const struct shortage *shortage, const struct scenario *scenario)
{
	const struct footprint usual = run_in_child(NULL, 0, scenario).footprint;
	int failures = 0;

	for (int level = 0;; level++) {
		struct child_report child = run_in_child(shortage, level, scenario);
		char name[sizeof(trial.name)];

		snprintf(name, sizeof(name), "%s, %s, level %d", scenario->name, shortage->name,
			 level);
		/* After a faulty scan libibverbs knows an open device twice. */
		child.footprint.heap_blocks = usual.heap_blocks;
		assert_same_footprint(child.footprint, usual, name);
		if (!child.outcome.struck)
			return report(shortage, scenario, level, failures);
		failures += child.outcome.failed;
	}
}
