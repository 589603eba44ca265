// SPDX-License-Identifier: BSD-2-Clause
#include "capture.h"

#include <fcntl.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void capture(const char *level)
{
	const int file = memfd_create("captured", 0);

	assert_ok(level ? setenv("RDMACM_LOG", level, 1) : unsetenv("RDMACM_LOG"));
	assert_ok(fcntl(file, F_SETFL, O_APPEND));
	ck_assert_int_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
	assert_ok(close(file));
}

void forget_captured(void)
{
	assert_ok(ftruncate(STDERR_FILENO, 0));
}

const char *captured(void)
{
	static char text[1 << 18];
	const ssize_t size = pread(STDERR_FILENO, text, sizeof(text), 0);

	require(size >= 0 && (size_t)size < sizeof(text), "the trace has %zd bytes", size);
	text[size] = '\0';
	return text;
}

int count_lines(const char *text, const char *format, ...)
{
	char pattern[1024];
	va_list arguments;
	regex_t expression;
	int count = 0;

	va_start(arguments, format);
	vsnprintf(pattern, sizeof(pattern), format, arguments);
	va_end(arguments);
	assert_ok(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB));
	/* A line that another thread is still writing does not count. */
	for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
		char *line = strndup(text, end - text);

		count += !regexec(&expression, line, 0, NULL, 0);
		free(line);
	}
	regfree(&expression);
	return count;
}

void make_sample_calls(void)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	assert_fails(rdma_establish(id), EINVAL);
	destroy_id(id);
}
