// SPDX-License-Identifier: BSD-2-Clause
/*
 * The thread that checks idle devices for removal. It does not use the event loop, which would cost
 * every program with an idle device two descriptors.
 */
#include "cm/device/context.h"

#include <semaphore.h>

#include "common/clock.h"
#include "common/last_thread.h"
#include "common/preload_hooks.h"
#include "common/thread.h"

#define THREAD_NAME "rdmacm-devices"

static struct {
	struct lock *_Atomic lock;
	int64_t (*check)(void);
	int64_t due;
	struct condition changed;
	pthread_t thread;
	sem_t has_name;
	bool is_running;
	bool process_exits;
} watch;

static void finish(void *unused)
{
	(void)unused;
	watch.is_running = false;
	if (!watch.process_exits)
		pthread_detach(watch.thread);
	lock_release(watch.lock);
}

static void check_until_done(void *unused)
{
	lock_acquire(watch.lock);
	pthread_cleanup_push(finish, unused);
	while (watch.due != NEVER && !watch.process_exits)
		if (lock_wait(watch.lock, &watch.changed, watch.due))
			watch.due = watch.check();
	pthread_cleanup_pop(1);
}

static void *run(void *unused)
{
	pthread_setname_np(pthread_self(), THREAD_NAME);
	sem_post(&watch.has_name);
	preload_adopt_thread();
	run_until_program_ends(THREAD_NAME, check_until_done, unused, NULL);
	return NULL;
}

void watch_by(int64_t due, struct lock *lock, int64_t (*check)(void))
{
	if (due == NEVER || watch.process_exits || (watch.is_running && watch.due <= due))
		return;
	watch.due = due;
	if (watch.is_running) {
		condition_signal(&watch.changed);
		return;
	}
	watch.lock = lock;
	watch.check = check;
	sem_init(&watch.has_name, 0, 0);
	watch.is_running = !thread_start_joinable(&watch.thread, run, NULL);
	/* Otherwise the thread could pass for one of the program's when this call has returned. */
	while (watch.is_running && sem_wait(&watch.has_name))
		continue;
}

void watch_forget_in_child(void)
{
	watch.is_running = false;
	watch.changed = (struct condition){ 0 };
}

/* Leak checkers report a thread that outlives main(). The exiting thread may hold the lock. */
__attribute__((destructor)) static void stop_at_exit(void)
{
	bool is_running;

	if (!watch.lock || !lock_try(watch.lock))
		return;
	watch.process_exits = true;
	is_running = watch.is_running;
	condition_signal(&watch.changed);
	lock_release(watch.lock);
	if (is_running)
		pthread_join(watch.thread, NULL);
}
