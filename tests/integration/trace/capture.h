/* SPDX-License-Identifier: BSD-2-Clause */
/* Collects what the library prints. It reads its variables once, so tests need a fresh process. */
#ifndef TRACE_CAPTURE_H
#define TRACE_CAPTURE_H

#include "support.h"

/* A line's start, up to the level. */
#define STAMP "rdmacm\\[[0-9]+] [0-9]+\\.[0-9]{6} "

/* Sets RDMACM_LOG, or unsets it for NULL, and diverts standard error to a file in memory. */
void capture(const char *level);
void forget_captured(void);
/* Valid until the next call. */
const char *captured(void);

/* How many lines match the extended regular expression that @format yields. */
int count_lines(const char *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define assert_lines(expected, ...)                                                              \
	require(count_lines(captured(), __VA_ARGS__) == (expected), "not %d of %s in:\n%.3000s", \
		(expected), #__VA_ARGS__, captured())

/* One call that fails and two that succeed, with two kernel commands. */
void make_sample_calls(void);

#endif
