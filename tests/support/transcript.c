// SPDX-License-Identifier: BSD-2-Clause
#include "transcript.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define MAX_ALIASES 128

/* Each thread has its own stream and aliases, so that scheduling cannot change a transcript. */
static _Thread_local FILE *redirected;
static _Thread_local struct {
	uintptr_t values[MAX_ALIASES];
	unsigned int count;
} aliases[ALIAS_KINDS];

void transcript_redirect(FILE *stream)
{
	redirected = stream;
}

void note(const char *label, const char *format, ...)
{
	FILE *stream = redirected ? redirected : stdout;
	va_list arguments;

	fprintf(stream, "%s\t", label);
	va_start(arguments, format);
	vfprintf(stream, format, arguments);
	va_end(arguments);
	fputc('\n', stream);
	/* The next call may crash. */
	fflush(stream);
}

void differs(const char *key, const char *our_value)
{
	note("@differs", "%s\t%s", key, our_value);
}

int note_result(const char *call, int result)
{
	int error = errno;
	const char *name = strerrorname_np(error);

	if (result != -1)
		note(call, "%d", result);
	else if (name)
		note(call, "-1 %s", name);
	else
		note(call, "-1 errno %d", error);
	errno = error;
	return result;
}

void give_up(const char *what)
{
	int error = errno;

	transcript_redirect(NULL);
	note("cannot go on without", "%s (errno %d)", what, error);
	_exit(EXIT_BROKEN_SCENARIO);
}

unsigned int alias(enum alias_kind kind, uintptr_t value)
{
	if (!value)
		return 0;
	for (unsigned int i = 0; i < aliases[kind].count; i++) {
		if (aliases[kind].values[i] == value)
			return i + 1;
	}
	REQUIRE(aliases[kind].count < MAX_ALIASES);
	aliases[kind].values[aliases[kind].count] = value;
	return ++aliases[kind].count;
}

unsigned int object(const void *pointer)
{
	return alias(ALIAS_OBJECT, (uintptr_t)pointer);
}

void forget_objects(void)
{
	aliases[ALIAS_OBJECT].count = 0;
}
