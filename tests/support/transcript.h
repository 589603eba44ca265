/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes a transcript: one "label<TAB>value" line for each thing that an application can see. */
#ifndef TRANSCRIPT_H
#define TRANSCRIPT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The exit status of a scenario that could not reach the state it wanted to look at. */
#define EXIT_BROKEN_SCENARIO 99

/* Sends the calling thread's lines to a stream other than standard output. */
void transcript_redirect(FILE *stream);

void note(const char *label, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Declares that the next line differs on purpose. The key names a row of docs/differences.md, and
 * our_value is what our library must give.
 */
void differs(const char *key, const char *our_value);

int note_result(const char *call, int result);
_Noreturn void give_up(const char *what);

static inline void require(const char *what, bool holds)
{
	if (!holds)
		give_up(what);
}

/* Records what a call returns, with errno if that is -1. */
#define CALL(call) (errno = 0, note_result(#call, (call)))
/* The same, for a call without which the scenario makes no sense. */
#define MUST(call) (errno = 0, require(#call, note_result(#call, (call)) == 0))
/* Records whether a condition holds. */
#define FACT(condition) note(#condition, "%s", (condition) ? "yes" : "no")
/* Ends the scenario, and fails the test, unless a condition holds. */
#define REQUIRE(condition) require(#condition, (condition))

/*
 * Pointers, QP numbers and the like change from run to run. An alias numbers the values of a kind
 * in order of appearance, which keeps what matters: which ones are equal. Zero is always 0.
 */
enum alias_kind {
	ALIAS_OBJECT,
	ALIAS_QPN,
	ALIAS_PSN,
	ALIAS_FLOW,
	ALIAS_KINDS
};

unsigned int alias(enum alias_kind kind, uintptr_t value);
unsigned int object(const void *pointer);
/* Call this after freeing objects, as the allocator may or may not reuse their addresses. */
void forget_objects(void);

#endif
