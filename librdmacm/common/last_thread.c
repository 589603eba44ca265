// SPDX-License-Identifier: BSD-2-Clause
/*
 * Nothing reports the end of a program's last thread. But the program lives at least as long as the
 * thread that loaded the library, so only after that one's end does a monitor thread poll /proc.
 */
#include "common/last_thread.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/thread.h"

#define TASKS		"/proc/self/task"
#define CHECK_INTERVAL	(100 * NS_PER_MS)
#define CANCEL_INTERVAL (10 * NS_PER_MS)

struct library_thread {
	struct list_node node;
	pthread_t thread;
	void (*restart)(void);
	bool is_cancelled;
};

static struct lock lock;
static struct list threads;
static pthread_key_t loader_key;
static bool has_loader_key;
static bool loader_has_ended;
static sigset_t loader_signal_mask;
static bool has_monitor;
static void (*restart_at_exit)(void);

/* A doubt means the program's. So does the preload's thread, which ends by itself and needs ours.
 */
static bool is_programs_thread(const char *id)
{
	char path[sizeof(TASKS "//status") + NAME_MAX];
	char status[4096];

	snprintf(path, sizeof(path), TASKS "/%s/status", id);
	file_read_text(path, status, sizeof(status));
	if (strstr(status, "\nState:\tZ"))
		return false;
	if (strstr(status, "Name:\trdmacm-preload\n"))
		return true;
	if (!strstr(status, "Name:\trdmacm-") && !strstr(status, "Name:\trdma-sim\n"))
		return true;
	/* A program may have such a name too, but hardly blocks every real-time signal as well. */
	return !strstr(status, "\nSigBlk:\tfffffff");
}

static bool program_has_ended(void)
{
	DIR *tasks = opendir(TASKS);
	const struct dirent *entry;
	struct stat directory;
	nlink_t links = 0;

	if (!tasks)
		return false;
	while ((entry = readdir(tasks)) &&
	       (entry->d_name[0] == '.' || !is_programs_thread(entry->d_name)))
		links++;
	closedir(tasks);
	/* The listing can miss a new thread, but the directory has a link for each. */
	return !entry && !stat(TASKS, &directory) && directory.st_nlink == links;
}

static void pause_for(int64_t duration)
{
	const struct timespec pause = clock_timespec(duration);

	nanosleep(&pause, NULL);
}

/* Returns false if no thread is left. */
static bool cancel_threads(void)
{
	struct library_thread *each;
	bool found;

	lock_acquire(&lock);
	list_for_each(each, &threads, node) {
		if (each->is_cancelled)
			continue;
		each->is_cancelled = true;
		if (each->restart)
			restart_at_exit = each->restart;
		pthread_cancel(each->thread);
	}
	found = !list_is_empty(&threads);
	lock_release(&lock);
	return found;
}

static bool monitor_is_needed(void)
{
	bool is_needed;

	lock_acquire(&lock);
	is_needed = has_monitor = !list_is_empty(&threads);
	lock_release(&lock);
	return is_needed;
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause_for(NEVER);
	return unused;
}

/* libc's count of threads is 0 by now. If it returned to 0, libc would call exit() again. */
static void prepare_exit_handlers(void)
{
	if (!thread_start(sleep_for_ever, NULL) && restart_at_exit)
		restart_at_exit();
}

static void *monitor(void *unused)
{
	pthread_setname_np(pthread_self(), "rdmacm-exit");
	do {
		pause_for(CHECK_INTERVAL);
		if (!monitor_is_needed())
			return unused;
	} while (!program_has_ended());

	/* A thread may be slow to leave the kernel, and SIGTERM must work meanwhile. */
	pthread_sigmask(SIG_SETMASK, &loader_signal_mask, NULL);
	/* The pauses let a new thread show up, and make this thread the one that calls exit(). */
	for (int quiet = 0; quiet < 2; quiet = cancel_threads() ? 0 : quiet + 1)
		pause_for(CANCEL_INTERVAL);
	atexit(prepare_exit_handlers);
	return unused;
}

/* Needs the lock. */
static void start_monitor_if_needed(void)
{
	if (loader_has_ended && !has_monitor && !list_is_empty(&threads))
		has_monitor = !thread_start(monitor, NULL);
}

static void note_end_of_loader(void *unused)
{
	sigset_t mask;

	(void)unused;
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	lock_acquire(&lock);
	loader_signal_mask = mask;
	loader_has_ended = true;
	start_monitor_if_needed();
	lock_release(&lock);
}

/* In a child of fork(), the only thread takes the loader's place. */
static void start_afresh(void)
{
	threads = (struct list){ 0 };
	has_monitor = false;
	loader_has_ended = !has_loader_key || pthread_setspecific(loader_key, &loader_key);
}

FORK_GUARD(.lock = &lock, .in_child = start_afresh)

__attribute__((constructor)) static void watch_loader(void)
{
	has_loader_key = !pthread_key_create(&loader_key, note_end_of_loader);
	start_afresh();
}

static void remove_thread(void *argument)
{
	struct library_thread *own = argument;

	lock_acquire(&lock);
	list_remove(&threads, &own->node);
	lock_release(&lock);
}

void run_until_program_ends(const char *name, void (*body)(void *argument), void *argument,
			    void (*restart)(void))
{
	struct library_thread own = { .thread = pthread_self(), .restart = restart };

	pthread_setname_np(own.thread, name);
	lock_acquire(&lock);
	list_append(&threads, &own.node);
	start_monitor_if_needed();
	lock_release(&lock);
	pthread_cleanup_push(remove_thread, &own);
	body(argument);
	pthread_cleanup_pop(1);
}
