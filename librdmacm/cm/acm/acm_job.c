// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/trace.h"

/* How often a job is advanced if its descriptor cannot be watched. */
#define POLL_INTERVAL (10 * NS_PER_MS)

static void finish(struct acm_job *job, const struct acm_answer *answer)
{
	event_loop_set_timer(&job->timer, NEVER);
	job->finish(job, answer);
	event_loop_put();
}

static void wake(struct acm_lookup *lookup)
{
	struct acm_job *job = container_of(lookup, struct acm_job, lookup);

	atomic_store(&job->is_woken, true);
	event_loop_set_timer(&job->timer, 0);
}

static void await_progress(struct acm_job *job)
{
	int64_t due = job->lookup.due;

	if (job->lookup.fd >= 0 && event_loop_watch(&job->watch, job->lookup.fd, POLLIN))
		due = MIN(due, clock_ns_after(POLL_INTERVAL));
	event_loop_set_timer(&job->timer, due);
	/* That may have replaced the setting of another thread's wake(). */
	if (atomic_load(&job->is_woken))
		event_loop_set_timer(&job->timer, 0);
}

static void advance(struct acm_job *job)
{
	struct acm_answer answer;
	int ret;

	/* acm_advance() may close the descriptor, or leave it to the next lookup. */
	event_loop_unwatch(&job->watch);
	atomic_store(&job->is_woken, false);
	ret = acm_advance(&job->lookup, &answer);
	if (ret == -EINPROGRESS)
		await_progress(job);
	else
		finish(job, ret ? NULL : &answer);
}

static void on_ready(struct fd_watch *watch)
{
	advance(container_of(watch, struct acm_job, watch));
}

static void on_timer(struct timer *timer)
{
	advance(container_of(timer, struct acm_job, timer));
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

int acm_job_submit(struct acm_job *job, struct acm_answer *answer)
{
	int ret = acm_advance(&job->lookup, answer);

	if (ret != -EINPROGRESS)
		return ret;
	ret = enter_loop();
	if (ret) {
		trace_error(NULL, "no thread can wait for ibacm: %s", trace_result(ret));
		acm_abandon(&job->lookup);
		return ret;
	}
	job->watch.ready = on_ready;
	job->timer.expired = on_timer;
	acm_pool_set_waker(&job->lookup, wake);
	return -EINPROGRESS;
}
