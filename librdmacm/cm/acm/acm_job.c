// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/fork.h"
#include "common/trace.h"

/* How often a job is advanced if its descriptor cannot be watched. */
#define POLL_INTERVAL (10 * NS_PER_MS)

enum {
	/* Further jobs wait, within their deadlines, and hold no descriptor meanwhile. */
	MAX_CONNECTIONS = 32
};

static struct {
	struct lock lock;
	size_t connections;
	struct list waiting;
} jobs = { .lock = LOCK_INITIALIZER };

/* A child has no use for the lookups of its parent's ids. */
static void forget_in_child(void)
{
	jobs.connections = 0;
	jobs.waiting = (struct list){ 0 };
}

FORK_GUARD(.lock = &jobs.lock, .in_child = forget_in_child)

static bool take_connection(void)
{
	bool taken;

	lock_acquire(&jobs.lock);
	taken = jobs.connections < MAX_CONNECTIONS;
	jobs.connections += taken;
	lock_release(&jobs.lock);
	return taken;
}

/* Needs the lock. */
static void admit_waiting_jobs(void)
{
	while (jobs.waiting.first && jobs.connections < MAX_CONNECTIONS) {
		struct acm_job *job = container_of(list_pop(&jobs.waiting), struct acm_job, node);

		job->is_waiting = false;
		jobs.connections++;
		event_loop_set_timer(&job->timer, 0);
	}
}

static void give_connection_back(void)
{
	lock_acquire(&jobs.lock);
	jobs.connections--;
	admit_waiting_jobs();
	lock_release(&jobs.lock);
}

static void finish(struct acm_job *job, const struct acm_answer *answer)
{
	event_loop_set_timer(&job->timer, NEVER);
	job->finish(job, answer);
	event_loop_put();
}

static void await_progress(struct acm_job *job)
{
	struct pollfd interest;
	int64_t due = acm_interest(&job->lookup, &interest);

	if (interest.fd >= 0 &&
	    event_loop_watch(&job->watch, interest.fd, (uint16_t)interest.events))
		due = MIN(due, clock_ns_after(POLL_INTERVAL));
	event_loop_set_timer(&job->timer, due);
}

static void advance(struct acm_job *job)
{
	struct acm_answer answer;
	int ret;

	/* acm_advance() may close the descriptor, or leave it to the next lookup. */
	event_loop_unwatch(&job->watch);
	ret = acm_advance(&job->lookup, &answer);
	if (ret == -EINPROGRESS) {
		await_progress(job);
		return;
	}
	give_connection_back();
	finish(job, ret ? NULL : &answer);
}

static void on_ready(struct fd_watch *watch)
{
	advance(container_of(watch, struct acm_job, watch));
}

/* The timer of a job that is still waiting for a connection is its deadline. */
static void on_timer(struct timer *timer)
{
	struct acm_job *job = container_of(timer, struct acm_job, timer);
	bool is_waiting;

	lock_acquire(&jobs.lock);
	is_waiting = job->is_waiting;
	if (is_waiting)
		list_remove(&jobs.waiting, &job->node);
	lock_release(&jobs.lock);
	if (is_waiting)
		finish(job, NULL);
	else
		advance(job);
}

static int enter_loop(void)
{
	int ret = event_loop_get();

	if (ret)
		return ret;
	ret = event_loop_start("rdmacm-acm");
	if (ret)
		event_loop_put();
	return ret;
}

static void add_to_waiting(struct acm_job *job)
{
	lock_acquire(&jobs.lock);
	job->is_waiting = true;
	list_append(&jobs.waiting, &job->node);
	event_loop_set_timer(&job->timer, job->lookup.deadline);
	admit_waiting_jobs();
	lock_release(&jobs.lock);
}

int acm_job_submit(struct acm_job *job, struct acm_answer *answer)
{
	const bool has_connection = take_connection();
	int ret = has_connection ? acm_advance(&job->lookup, answer) : -EINPROGRESS;

	if (ret != -EINPROGRESS) {
		give_connection_back();
		return ret;
	}
	ret = enter_loop();
	if (ret) {
		trace_error(NULL, "no thread can wait for ibacm: %s", trace_result(ret));
		acm_abandon(&job->lookup);
		if (has_connection)
			give_connection_back();
		return ret;
	}
	job->watch.ready = on_ready;
	job->timer.expired = on_timer;
	if (has_connection)
		event_loop_set_timer(&job->timer, 0);
	else
		add_to_waiting(job);
	return -EINPROGRESS;
}
