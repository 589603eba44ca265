// SPDX-License-Identifier: BSD-2-Clause
#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "assertions.h"
#include "simulator.h"

bool read_text_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0)
		return false;
	length = read(fd, text, size - 1);
	close(fd);
	if (length < 0)
		return false;
	text[length] = '\0';
	return true;
}

/* Also prints a line for each descriptor to `list`, unless that is NULL. */
static int count_matching(const char *path_prefix, int excluded_flags, FILE *list)
{
	DIR *directory = opendir("/proc/self/fd");
	const struct dirent *entry;
	int count = 0;

	require(directory, "cannot list descriptors: %s", strerror(errno));
	while ((entry = readdir(directory))) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);
		char link[PATH_MAX] = "";
		const char *path;
		int flags;

		if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) < 0)
			continue;
		path = simulator_descriptor_path(fd);
		/*
		 * The simulator's private descriptors come and go, but an exec must close them too.
		 */
		if (path && !*path && !excluded_flags)
			continue;
		flags = fcntl(fd, F_GETFD);
		if (flags < 0 || flags & excluded_flags ||
		    strncmp(path ? path : link, path_prefix, strlen(path_prefix)) != 0)
			continue;
		count++;
		if (list && fd != dirfd(directory))
			fprintf(list, "fd %d is %s\n", fd, path ? path : link);
	}
	closedir(directory);
	return count;
}

int count_descriptors(const char *path_prefix)
{
	return count_matching(path_prefix, 0, NULL);
}

int count_inheritable_descriptors(void)
{
	return count_matching("", FD_CLOEXEC, NULL);
}

struct descriptor_list list_descriptors(void)
{
	struct descriptor_list list = { 0 };
	FILE *text = fmemopen(list.text, sizeof(list.text) - 1, "w");

	require(text, "fmemopen: %s", strerror(errno));
	list.count = count_matching("", 0, text);
	fclose(text);
	return list;
}

struct descriptor_list descriptors_opened_since(const struct descriptor_list *earlier)
{
	const struct descriptor_list now = list_descriptors();
	struct descriptor_list opened = { 0 };

	for (const char *line = now.text, *end; (end = strchr(line, '\n')); line = end + 1) {
		const size_t length = (size_t)(end + 1 - line);

		if (memmem(earlier->text, strlen(earlier->text), line, length))
			continue;
		strncat(opened.text, line, length);
		opened.count++;
	}
	return opened;
}

void await_descriptors(const char *path_prefix, int count)
{
	for (int waited_ms = 0, now; (now = count_descriptors(path_prefix)) != count;
	     waited_ms += 10) {
		require(waited_ms < WAIT_LIMIT_MS, "%d descriptors are open, not %d", now, count);
		usleep(10000);
	}
}

int count_threads_named(const char *name)
{
	DIR *tasks = opendir("/proc/self/task");
	int count = 0;

	require(tasks, "cannot list the threads: %s", strerror(errno));
	for (const struct dirent *task; (task = readdir(tasks));) {
		char path[PATH_MAX];
		char text[32];

		snprintf(path, sizeof(path), "/proc/self/task/%s/comm", task->d_name);
		if (task->d_name[0] != '.' && read_text_file(path, text, sizeof(text)))
			count += strcmp(strtok(text, "\n"), name) == 0;
	}
	closedir(tasks);
	return count;
}

void await_no_thread_named(const char *name)
{
	for (int waited_ms = 0; count_threads_named(name); waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "the thread %s lives on", name);
		usleep(1000);
	}
}

int count_threads(void)
{
	struct stat status;
	int watchers;

	/* A directory has two links, and one for each directory in it. */
	do {
		watchers = count_threads_named(WATCH_THREAD);
		assert_ok(stat("/proc/self/task", &status));
	} while (watchers != count_threads_named(WATCH_THREAD));
	return (int)status.st_nlink - 2 - watchers;
}

void await_single_thread(void)
{
	for (int waited_ms = 0; count_threads() > 1; waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "a thread lives on");
		usleep(1000);
	}
}

long count_writes(void)
{
	static const char label[] = "syscw:";
	char text[512];
	const char *field;

	require(read_text_file("/proc/self/io", text, sizeof(text)), "cannot read /proc/self/io");
	field = strstr(text, label);
	require(field, "/proc/self/io has no %s", label);
	return strtol(field + strlen(label), NULL, 10);
}

int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t now_ms(void)
{
	return now_us() / 1000;
}

void let_other_threads_run(int ms)
{
	for (int slept = 0; slept < ms; slept += 10)
		usleep(10 * 1000);
}

unsigned int numeric_variable(const char *name, unsigned int fallback)
{
	const char *text = getenv(name);
	char *end = NULL;
	const unsigned long value = text ? strtoul(text, &end, 10) : fallback;

	require(!text || (*text && !*end && value <= INT32_MAX), "%s is not a number", name);
	return (unsigned int)value;
}

void await_stop(pid_t process)
{
	int status;

	require(waitpid(process, &status, WUNTRACED) == process && WIFSTOPPED(status),
		"the process did not stop");
}

void await_clean_exit(pid_t process)
{
	int status;

	require(process > 0 && waitpid(process, &status, 0) == process,
		"there is no child to wait for");
	require(status == 0, "the child ended with wait status %#x", status);
}

void run_arguments(const char *const *arguments)
{
	pid_t child;

	assert_ok(posix_spawnp(&child, arguments[0], NULL, NULL, (char **)arguments, environ));
	await_clean_exit(child);
}

void shell(const char *command)
{
	run_program("sh", "-ec", command);
}
