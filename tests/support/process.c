// SPDX-License-Identifier: BSD-2-Clause
#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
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

static int count_matching(const char *path_prefix, int excluded_flags)
{
	DIR *folder = opendir("/proc/self/fd");
	const struct dirent *entry;
	int count = 0;

	require(folder, "cannot list descriptors: %s", strerror(errno));
	while ((entry = readdir(folder))) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);
		char link[PATH_MAX] = "";
		const char *path;
		int flags;

		if (readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) < 0)
			continue;
		path = simulator_descriptor_path(fd);
		/* The simulator's own come and go, but an exec must close them too. */
		if (path && !*path && !excluded_flags)
			continue;
		flags = fcntl(fd, F_GETFD);
		if (flags >= 0 && !(flags & excluded_flags) &&
		    strncmp(path ? path : link, path_prefix, strlen(path_prefix)) == 0)
			count++;
	}
	closedir(folder);
	return count;
}

int count_descriptors(const char *path_prefix)
{
	return count_matching(path_prefix, 0);
}

int count_inheritable_descriptors(void)
{
	return count_matching("", FD_CLOEXEC);
}

int count_threads(void)
{
	struct stat status;

	/* A folder has two links, and one for each folder in it. */
	assert_ok(stat("/proc/self/task", &status));
	return (int)status.st_nlink - 2;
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
