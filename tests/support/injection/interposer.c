// SPDX-License-Identifier: BSD-2-Clause
/* The log of calls and the planned failure. */
#include "interposer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct tally {
	unsigned int calls;
	unsigned int successes;
	unsigned int last_position;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct state {
	struct tally tallies[CALL_LIMIT];
	unsigned int position;
	int failing_call;
	unsigned int countdown;
	int error;
} state;

static int group_of(int call)
{
	return call < COMMAND_LIMIT ? ANY_COMMAND : ANY_VERB;
}

static int logged_as(int call)
{
	return call == UCMA_CMD_QUERY_ROUTE ? UCMA_CMD_QUERY : call;
}

void inject_reset(void)
{
	pthread_mutex_lock(&lock);
	state = (struct state){ 0 };
	pthread_mutex_unlock(&lock);
	reset_hooks();
	reset_verbs();
}

void inject_failure(int call, unsigned int nth, int error)
{
	pthread_mutex_lock(&lock);
	state.failing_call = call;
	state.countdown = nth;
	state.error = error;
	pthread_mutex_unlock(&lock);
}

int planned_error(int call)
{
	int error = 0;

	pthread_mutex_lock(&lock);
	if ((state.failing_call == logged_as(call) || state.failing_call == group_of(call)) &&
	    state.countdown && --state.countdown == 0)
		error = state.error;
	pthread_mutex_unlock(&lock);
	return error;
}

static void add_to(struct tally *tally, bool succeeded)
{
	tally->calls++;
	tally->successes += succeeded;
	tally->last_position = state.position;
}

void log_call(int call, bool succeeded)
{
	pthread_mutex_lock(&lock);
	state.position++;
	add_to(&state.tallies[logged_as(call)], succeeded);
	add_to(&state.tallies[group_of(call)], succeeded);
	pthread_mutex_unlock(&lock);
}

static unsigned int read_locked(const unsigned int *counter)
{
	unsigned int value;

	pthread_mutex_lock(&lock);
	value = *counter;
	pthread_mutex_unlock(&lock);
	return value;
}

bool failure_is_pending(void)
{
	return read_locked(&state.countdown);
}

unsigned int count_calls(int call)
{
	return read_locked(&state.tallies[call].calls);
}

unsigned int count_successes(int call)
{
	return read_locked(&state.tallies[call].successes);
}

unsigned int last_position(int call)
{
	return read_locked(&state.tallies[call].last_position);
}

void *next_symbol(const char *name)
{
	void *symbol = dlsym(RTLD_NEXT, name);

	if (!symbol) {
		fprintf(stderr, "cannot interpose %s: no library defines it\n", name);
		abort();
	}
	return symbol;
}
