/* SPDX-License-Identifier: BSD-2-Clause */
/* Small files, such as those of sysfs. */
#ifndef EXAMPLES_FILES_H
#define EXAMPLES_FILES_H

#include <stdbool.h>

struct line {
	char text[128];
};

/* The first line of @directory/@name without its end; empty if it cannot be read. */
struct line read_line(const char *directory, const char *name);
/* Whether any file matches the shell pattern. */
bool exists(const char *pattern);

#endif
