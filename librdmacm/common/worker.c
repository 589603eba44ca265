// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "common/fork.h"
#include "common/thread.h"

enum {
	MAX_THREADS = 16
};

static struct {
	struct lock lock;
	struct list tasks;
	unsigned int threads;
} pool = { .lock = LOCK_INITIALIZER };

/* A child has none of the threads, and no use for its parent's tasks. */
static void forget_in_child(void)
{
	pool.tasks = (struct list){ 0 };
	pool.threads = 0;
}

FORK_GUARD(.lock = &pool.lock, .in_child = forget_in_child)

/* Returns the next task. If there is none, the calling thread no longer counts and must exit. */
static struct task *take(void)
{
	struct task *task;

	lock_acquire(&pool.lock);
	task = list_entry(list_pop(&pool.tasks), struct task, node);
	if (!task)
		pool.threads--;
	lock_release(&pool.lock);
	return task;
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "rdmacm-lookup");
	for (struct task *task = take(); task; task = take())
		task->run(task);
	return unused;
}

int worker_submit(struct task *task)
{
	int ret = -EAGAIN;

	lock_acquire(&pool.lock);
	if (pool.threads < MAX_THREADS)
		ret = thread_start(work);
	if (!ret)
		pool.threads++;
	/* A thread that is running already will get to the task. */
	if (pool.threads) {
		list_append(&pool.tasks, &task->node);
		ret = 0;
	}
	lock_release(&pool.lock);
	return ret;
}
