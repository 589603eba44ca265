// SPDX-License-Identifier: BSD-2-Clause
#include "expect.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "describe.h"

/* Only a failing scenario waits this long. RDMA_TEST_WAIT_LIMIT_MS overrides it. */
#define WAIT_LIMIT_MS 15000
/* How long to look for what should not come. */
#define QUIET_MS 10

static enum devices current_device;
static const char *current_scenario;
static bool *difference_used; /* shared with the scenarios' processes */
static long wait_limit_ms = WAIT_LIMIT_MS;
static bool failed;
static int trace_file;
static off_t trace_read;

void expect_prepare(enum devices device)
{
	const char *limit = getenv("RDMA_TEST_WAIT_LIMIT_MS");

	if (limit)
		wait_limit_ms = strtol(limit, NULL, 10);
	current_device = device;
	REQUIRE((trace_file = memfd_create("trace", MFD_CLOEXEC)) >= 0);
	difference_used = mmap(NULL, difference_count, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	REQUIRE(difference_used != MAP_FAILED);
}

bool running_on(enum devices devices)
{
	return current_device & devices;
}

void expect_begin(const char *scenario)
{
	REQUIRE(ftruncate(trace_file, 0) == 0 && lseek(trace_file, 0, SEEK_SET) == 0);
	REQUIRE(dup2(trace_file, STDERR_FILENO) == STDERR_FILENO);
	current_scenario = scenario;
}

static size_t read_trace(off_t start, const char **text)
{
	static char buffer[1 << 18];
	const ssize_t size = pread(trace_file, buffer, sizeof(buffer) - 1, start);

	REQUIRE(size >= 0);
	buffer[size] = '\0';
	*text = buffer;
	return size;
}

bool expect_end(void)
{
	return !failed;
}

bool is_traced(const char *words)
{
	const char *trace;

	return read_trace(0, &trace) && strstr(trace, words);
}

void print_trace(void)
{
	const char *trace;

	if (read_trace(0, &trace))
		note("@trace", "%s", trace);
}

int report_unused_differences(void)
{
	int unused = 0;

	for (int i = 0; i < difference_count; i++) {
		if (running_on(differences[i].devices) && !difference_used[i]) {
			note("@WRONG", "unused difference: %s, %s", differences[i].scenarios,
			     differences[i].label);
			unused++;
		}
	}
	return unused;
}

static const char *on_this_device(const char *label, const char *strict)
{
	for (int i = 0; i < difference_count; i++) {
		const struct difference *entry = &differences[i];

		if (running_on(entry->devices) && strcmp(entry->label, label) == 0 &&
		    strcmp(entry->strict, strict) == 0 &&
		    fnmatch(entry->scenarios, current_scenario, FNM_EXTMATCH) == 0) {
			note("@differs", "from %s: %s", strict, entry->reason);
			difference_used[i] = true;
			return entry->instead;
		}
	}
	return strict;
}

static void judge(const char *label, const char *expected, const char *seen)
{
	note(label, "%s", seen);
	if (strcmp(seen, expected) == 0)
		return;
	note("@WRONG", "%s: %s: expected \"%s\", saw \"%s\"", current_scenario, label, expected,
	     seen);
	failed = true;
}

void expect(const char *label, const char *expected, const char *format, ...)
{
	char seen[TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(seen, sizeof(seen), format, arguments);
	va_end(arguments);
	judge(label, on_this_device(label, expected), seen);
}

void expect_error(const char *label, const char *expected, int error)
{
	const char *name = strerrorname_np(error == -1 ? errno : error);

	if (error && name)
		expect(label, expected, "%s%s", name, error == -1 && !errno ? ", but failed" : "");
	else
		expect(label, expected, "%d", error);
}

static int count_items(const char *list)
{
	int count = strcmp(list, "none") != 0;

	for (; *list; list++)
		count += *list == ',';
	return count;
}

static void expect_list(struct end *end, const char *what, const char *expected,
			bool (*take)(struct end *end, struct text *text))
{
	struct text label = { 0 }, seen = { 0 };
	int64_t deadline = now_ms() + wait_limit_ms;
	int missing;

	append(&label, "%s's %s", end->name, what);
	expected = on_this_device(label.chars, expected);
	missing = count_items(expected);
	if (!missing)
		sleep_ms(QUIET_MS);
	for (;;) {
		struct text item = { 0 };

		if (take(end, &item)) {
			append(&seen, "%s%s", seen.length ? ", " : "", item.chars);
			if (--missing < -MAX_DEPTH)
				break;
		} else if (missing > 0 && now_ms() < deadline) {
			sleep_ms(1);
		} else {
			break;
		}
	}
	judge(label.chars, expected, seen.length ? seen.chars : "none");
}

void expect_completions(struct end *end, const char *expected)
{
	expect_list(end, "completions", expected, take_completion);
}

void expect_events(struct end *end, const char *expected)
{
	expect_list(end, "events", expected, take_event);
}

/* Takes every waiting event, and leaves out the repeats of the first. */
static bool take_repeated_event(struct end *end, struct text *text)
{
	if (!take_event(end, text))
		return false;
	for (struct text next = { 0 }; take_event(end, &next); next = (struct text){ 0 })
		if (strcmp(next.chars, text->chars) != 0)
			append(text, ", %s", next.chars);
	return true;
}

void expect_repeatable_event(struct end *end, const char *expected)
{
	expect_list(end, "events", expected, take_repeated_event);
}

void expect_notifications(struct end *end, const char *expected)
{
	expect_list(end, "notifications", expected, take_notification);
}

void expect_state(struct end *end, const char *expected)
{
	const int64_t deadline = now_ms() + wait_limit_ms;
	struct text label = { 0 };
	const char *seen;

	append(&label, "%s's state", end->name);
	expected = on_this_device(label.chars, expected);
	while (strcmp(seen = state_name(end), expected) != 0 && now_ms() < deadline)
		sleep_ms(1);
	judge(label.chars, expected, seen);
}

void expect_bytes(const struct end *end, size_t offset, const char *expected)
{
	struct text label = { 0 };

	append(&label, "%s's bytes", end->name);
	expect(label.chars, expected, "%.*s", (int)strlen(expected), end->bytes + offset);
}

void expect_trace(const char *pattern)
{
	const int64_t deadline = now_ms() + wait_limit_ms;
	struct text line = { 0 };
	const char *trace;
	regex_t regex;
	size_t size;
	bool found;

	if (!running_on(SIMULATOR))
		return;
	append(&line, "rdma-sim: .*(%s)", pattern);
	REQUIRE(regcomp(&regex, line.chars, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) == 0);
	do {
		size = read_trace(trace_read, &trace);
		found = regexec(&regex, trace, 0, NULL, 0) == 0;
	} while (!found && now_ms() < deadline && (sleep_ms(1), true));
	regfree(&regex);
	trace_read += (off_t)size;
	judge("@traced", pattern, found ? pattern : "no such line");
}
