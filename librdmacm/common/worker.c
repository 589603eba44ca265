// SPDX-License-Identifier: BSD-2-Clause
#include "common/worker.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "common/fork.h"
#include "common/last_thread.h"
#include "common/preload_hooks.h"
#include "common/thread.h"

enum {
	/* Lookups may use this fraction of the descriptor limit, within the next two bounds. */
	DESCRIPTOR_DIVISOR = 8,
	MIN_LOOKUPS = 16,
	MAX_LOOKUPS = 1024,
};

struct pool {
	const char *name;
	struct list tasks;
	unsigned int threads;
};

static struct lock lock;
static struct pool pools[] = {
	[TASK_LOOKUP] = { .name = "rdmacm-lookup" },
	[TASK_CONNECTION] = { .name = "rdmacm-connect" },
};

/* A child has none of the threads, and no use for its parent's tasks. */
static void forget_in_child(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++)
		pools[i] = (struct pool){ .name = pools[i].name };
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

/* Returns the next task. If there is none, the calling thread no longer counts and must exit. */
static struct task *take(struct pool *pool)
{
	struct task *task;

	lock_acquire(&lock);
	task = list_entry(list_pop(&pool->tasks), struct task, node);
	if (!task)
		pool->threads--;
	lock_release(&lock);
	return task;
}

static void run_tasks(void *pool)
{
	for (struct task *task = take(pool); task; task = take(pool))
		task->run(task);
}

static void *work(void *argument)
{
	struct pool *pool = argument;

	if (pool == &pools[TASK_CONNECTION])
		preload_adopt_thread();
	run_until_program_ends(pool->name, run_tasks, pool, NULL);
	return NULL;
}

static unsigned int thread_limit(enum task_kind kind)
{
	struct rlimit descriptors = { 0 };

	if (kind != TASK_LOOKUP)
		return UINT_MAX;
	getrlimit(RLIMIT_NOFILE, &descriptors);
	return (unsigned int)MIN(MAX(descriptors.rlim_cur / DESCRIPTOR_DIVISOR, MIN_LOOKUPS),
				 MAX_LOOKUPS);
}

int worker_submit(enum task_kind kind, struct task *task)
{
	const unsigned int limit = thread_limit(kind);
	struct pool *pool = &pools[kind];
	int ret = -EAGAIN;

	lock_acquire(&lock);
	if (pool->threads < limit)
		ret = thread_start(work, pool);
	if (!ret)
		pool->threads++;
	/* A thread that is running already will get to the task. */
	if (pool->threads) {
		list_append(&pool->tasks, &task->node);
		ret = 0;
	}
	lock_release(&lock);
	return ret;
}
