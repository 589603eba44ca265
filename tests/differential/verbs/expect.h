/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes each thing that a program sees to the transcript, and compares it with the scenario's
 * expectation. That is the same text on every device, unless differences.c has an entry for it.
 */
#ifndef EXPECT_H
#define EXPECT_H

#include "devices.h"
#include "fixture.h"
#include "transcript.h"

/* Call this once, before any scenario is forked. */
void expect_prepare(enum devices device);
/* Call this in the scenario's process. It takes over standard error, to read the trace. */
void expect_begin(const char *scenario);
/* Returns whether every expectation was met. */
bool expect_end(void);
/* What the latest scenario wrote to standard error, even if it crashed. */
void print_trace(void);
/* Prints this device's entries in differences.c that no scenario has needed, and counts them. */
int report_unused_differences(void);

bool running_on(enum devices devices);

void expect(const char *label, const char *expected, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void expect_error(const char *label, const char *expected, int error);

/* For a call that returns an errno, or -1 and sets errno: "0", or a name such as "EINVAL". */
#define EXPECT_CALL(call, expected) (errno = 0, expect_error(#call, expected, (call)))
/* The same for a call that returns a new object. */
#define EXPECT_NEW(call, expected) (errno = 0, expect_error(#call, expected, (call) ? 0 : -1))
#define EXPECT_TRUE(condition)	   expect(#condition, "yes", "%s", (condition) ? "yes" : "no")

/*
 * These wait for as much as is expected. Lists have commas, and an empty one is "none".
 * A completion is its wr_id, then its error or else its opcode and what is valid for that.
 */
void expect_completions(struct end *end, const char *expected);
void expect_events(struct end *end, const char *expected);
void expect_repeatable_event(struct end *end, const char *expected);
void expect_notifications(struct end *end, const char *expected);
void expect_state(struct end *end, const char *expected);

/* As many bytes as the text is long. */
void expect_bytes(const struct end *end, size_t offset, const char *expected);

/* On the simulator, a line of the trace since the last call must match this extended regex. */
void expect_trace(const char *pattern);
bool is_traced(const char *words);

#endif
