// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm_job.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/thread.h"
#include "common/trace.h"

/* Further lookups wait their turn, within their deadlines, and hold no descriptor meanwhile. */
enum {
	MAX_CONNECTIONS = 32
};

static struct {
	struct lock lock;
	struct acm_job *inbox; /* newest first */
	size_t unfinished;
	int wake_fd; /* -1 while there is no thread */
} shared = { .lock = LOCK_INITIALIZER, .wake_fd = -1 };

/* The thread's own. */
struct work {
	struct acm_job *jobs; /* oldest first */
	size_t finished;      /* since the last visit to the inbox */
	struct pollfd interests[MAX_CONNECTIONS + 1];
};

/* Returns false, having signed the thread off, when nothing is left to do. */
static bool collect(struct work *work)
{
	struct acm_job **tail = &work->jobs;
	eventfd_t wakes;

	while (*tail)
		tail = &(*tail)->next;

	lock_acquire(&shared.lock);
	eventfd_read(shared.wake_fd, &wakes);
	while (shared.inbox) {
		struct acm_job *job = shared.inbox;

		shared.inbox = job->next;
		job->next = *tail;
		*tail = job;
	}
	shared.unfinished -= work->finished;
	work->finished = 0;
	work->interests[0] = (struct pollfd){ .fd = shared.wake_fd, .events = POLLIN };
	if (!work->jobs) {
		fd_close(shared.wake_fd);
		shared.wake_fd = -1;
	}
	lock_release(&shared.lock);
	return work->jobs;
}

static void advance_and_wait(struct work *work)
{
	size_t running = 0;
	int wait_ms = INT_MAX;

	for (struct acm_job **link = &work->jobs; *link;) {
		struct acm_job *job = *link;
		struct acm_answer answer;
		int left_ms = clock_ms_until(job->lookup.deadline);
		int ret = left_ms ? -EINPROGRESS : -ETIMEDOUT;

		if (running < MAX_CONNECTIONS) {
			ret = acm_advance(&job->lookup, &answer);
			if (ret == -EINPROGRESS)
				left_ms = acm_interest(&job->lookup, &work->interests[++running]);
		}
		if (ret == -EINPROGRESS) {
			wait_ms = MIN(wait_ms, left_ms);
			link = &job->next;
			continue;
		}
		*link = job->next;
		work->finished++;
		acm_abandon(&job->lookup);
		job->finish(job, ret ? NULL : &answer);
	}
	if (running)
		poll(work->interests, running + 1, wait_ms);
}

static void *run(void *unused)
{
	struct work work = { .jobs = NULL };

	pthread_setname_np(pthread_self(), "rdmacm-acm");
	while (collect(&work))
		advance_and_wait(&work);
	return unused;
}

/* A child has no thread, and no use for the lookups of its parent's ids. */
static void forget_in_child(void)
{
	if (shared.wake_fd >= 0)
		fd_close(shared.wake_fd);
	shared.wake_fd = -1;
	shared.inbox = NULL;
	shared.unfinished = 0;
}

FORK_GUARD(.lock = &shared.lock, .in_child = forget_in_child)

static int start_thread(void)
{
	const int fd = fd_hide(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	const int ret = fd < 0 ? last_error() : thread_start(run);

	if (!ret)
		shared.wake_fd = fd;
	else if (fd >= 0)
		fd_close(fd);
	return ret;
}

static bool is_crowded(void)
{
	bool crowded;

	lock_acquire(&shared.lock);
	crowded = shared.unfinished >= MAX_CONNECTIONS;
	lock_release(&shared.lock);
	return crowded;
}

int acm_thread_submit(struct acm_job *job, struct acm_answer *answer)
{
	int ret = is_crowded() ? -EINPROGRESS : acm_advance(&job->lookup, answer);

	if (ret != -EINPROGRESS)
		return ret;

	lock_acquire(&shared.lock);
	ret = shared.wake_fd < 0 ? start_thread() : 0;
	if (!ret) {
		job->next = shared.inbox;
		shared.inbox = job;
		shared.unfinished++;
		eventfd_write(shared.wake_fd, 1);
	}
	lock_release(&shared.lock);
	if (!ret)
		return -EINPROGRESS;

	trace_error(NULL, "no thread can wait for ibacm: %s", trace_result(ret));
	acm_abandon(&job->lookup);
	return ret;
}
