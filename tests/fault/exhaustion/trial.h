/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a scenario again and again, with a resource that runs out a little later each time. The
 * first failure that the scenario meets must have the fault's errno, and ends the fault. From there
 * on everything must work, and at the end nothing may be left.
 */
#ifndef EXHAUSTION_TRIAL_H
#define EXHAUSTION_TRIAL_H

#include "support.h"

struct fault {
	const char *name;
	int error;
	/* Optional. Called before and after a run with no fault, to learn what a scenario does. */
	void (*watch)(void);
	void (*learn)(void);
	/* The levels count from 0. */
	void (*begin)(int level);
	void (*end)(void);
	/*
	 * Set for a single injected failure. NULL for a limit, which keeps failing calls until it
	 * ends.
	 */
	bool (*has_struck)(void);
};

/* Both channels are closed last, since closing one would destroy any leaked id with it. */
struct channels {
	struct rdma_event_channel *server;
	struct rdma_event_channel *client;
};

struct scenario {
	const char *name;
	/* The fabric_capability bits that it needs. */
	unsigned int needs;
	void (*run)(const struct channels *channels);
};

/* Raises the level until the fault no longer matters. Returns how many runs saw a failure. */
int sweep(const struct fault *fault, const struct scenario *scenario);
/* The same, but each run is the first use of the library in a process of its own. */
int sweep_first_use(const struct fault *fault, const struct scenario *scenario);

/* For scenarios. */

/* Whether the call returned 0. If not, the fault must be the cause. */
#define attempt(call) (errno = 0, attempt_at(HERE, #call, (call)))
/* Makes the call a second time if it failed, and then it must work. */
#define insist(call) ((void)(attempt(call) || attempt(call)))
/* An event's status, as a result for attempt(). */
int status_result(int status);
/* Waits until the channel is readable, and ends the fault if that is what it takes. */
void await_event(const struct rdma_event_channel *channel);
/* True once the test's own calls are safe from the fault. */
bool fault_is_over(void);
/* Fails the test, naming the run. */
#define expect(condition) ((condition) ? (void)0 : fail_trial(HERE, "not so: " #condition))

bool attempt_at(struct place place, const char *call, int result);
_Noreturn void fail_trial(struct place place, const char *reason);

#endif
