// SPDX-License-Identifier: BSD-2-Clause
#include "files.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct line read_line(const char *directory, const char *name)
{
	struct line line = { "" };
	char path[PATH_MAX];
	int fd = -1;

	if (snprintf(path, sizeof(path), "%s/%s", directory, name) < (int)sizeof(path))
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return line;
	if (read(fd, line.text, sizeof(line.text) - 1) > 0)
		line.text[strcspn(line.text, "\r\n")] = '\0';
	close(fd);
	return line;
}

bool exists(const char *pattern)
{
	glob_t matches;
	const bool found = !glob(pattern, GLOB_NOSORT, NULL, &matches);

	globfree(&matches);
	return found;
}
