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
	bool struck; /* the fault mattered, even if the library made up for it */
};

static struct {
	const struct fault *fault; /* NULL once it has ended */
	struct outcome outcome;
	char name[128];
} trial;

static void end_fault(void)
{
	if (!trial.fault)
		return;
	trial.outcome.struck |= trial.fault->has_struck && trial.fault->has_struck();
	trial.fault->end();
	trial.fault = NULL;
}

bool fault_is_over(void)
{
	return !trial.fault || (trial.fault->has_struck && trial.fault->has_struck());
}

void fail_trial(struct place place, const char *reason)
{
	end_fault();
	fail_at(place, "%s: %s", trial.name, reason);
}

bool attempt_at(struct place place, const char *call, int result)
{
	const struct fault *fault = trial.fault;
	const int error = errno;

	if (!result)
		return true;
	end_fault();
	if (!fault || result != -1 || error != fault->error)
		fail_at(place, "%s: %s returned %d (%s)%s", trial.name, call, result,
			strerror(error), fault ? "" : " with no fault");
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
	if (trial.fault && !trial.fault->has_struck) {
		trial.outcome.struck = true;
		end_fault();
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

static struct outcome run(const struct fault *fault, int level, const struct scenario *scenario)
{
	const unsigned int refused_before = count_refused_destroys();
	struct channels channels;

	snprintf(trial.name, sizeof(trial.name), "%s, %s, level %d", scenario->name,
		 fault ? fault->name : "no fault", level);
	trial.outcome = (struct outcome){ .failed = false };
	trial.fault = fault;
	if (fault)
		fault->begin(level);
	insist(create_channel(&channels.server));
	insist(create_channel(&channels.client));
	scenario->run(&channels);
	end_fault();

	/* A hidden id that the kernel would not destroy may stay as long as its channel. */
	expect((unsigned int)count_kernel_ids() <= count_refused_destroys() - refused_before);
	rdma_destroy_event_channel(channels.server);
	rdma_destroy_event_channel(channels.client);
	return trial.outcome;
}

static void rehearse(const struct fault *fault, const struct scenario *scenario)
{
	if (fault->watch)
		fault->watch();
	run(NULL, 0, scenario);
	if (fault->learn)
		fault->learn();
}

static int report(const struct fault *fault, const struct scenario *scenario, int levels,
		  int failures)
{
	printf("%s, %s: %d levels, %d with a failure\n", scenario->name, fault->name, levels,
	       failures);
	return failures;
}

int sweep(const struct fault *fault, const struct scenario *scenario)
{
	struct footprint before;
	int failures = 0;

	/* Opens the devices, and fills libc's caches. */
	run(NULL, 0, scenario);
	before = take_footprint();
	rehearse(fault, scenario);
	assert_footprint(before, trial.name);

	for (int level = 0;; level++) {
		const struct outcome outcome = run(fault, level, scenario);
		struct footprint after = take_footprint();

		/* libc may keep a thread's stack, and libibverbs a device. A leak happens again. */
		if (after.heap_blocks != before.heap_blocks) {
			before.heap_blocks = after.heap_blocks;
			run(fault, level, scenario);
			after = take_footprint();
		}
		assert_same_footprint(after, before, trial.name);
		if (!outcome.struck)
			return report(fault, scenario, level, failures);
		failures += outcome.failed;
	}
}

struct child_report {
	struct outcome outcome;
	struct footprint footprint;
};

static struct child_report run_in_child(const struct fault *fault, int level,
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
		shared->outcome = run(fault, level, scenario);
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

int sweep_first_use(const struct fault *fault, const struct scenario *scenario)
{
	const struct footprint usual = run_in_child(NULL, 0, scenario).footprint;
	int failures = 0;

	for (int level = 0;; level++) {
		struct child_report child = run_in_child(fault, level, scenario);
		char name[sizeof(trial.name)];

		snprintf(name, sizeof(name), "%s, %s, level %d", scenario->name, fault->name,
			 level);
		/* After a faulty scan libibverbs knows an open device twice. */
		child.footprint.heap_blocks = usual.heap_blocks;
		assert_same_footprint(child.footprint, usual, name);
		if (!child.outcome.struck)
			return report(fault, scenario, level, failures);
		failures += child.outcome.failed;
	}
}
