// SPDX-License-Identifier: BSD-2-Clause
/* The levels, and where the lines go. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "capture.h"

#define LOG_FILE "/run/trace-test.log"

static const struct setting {
	const char *value;
	int level; /* as enum rdma_log_level, or 0 */
	bool bad;
} settings[] = {
	{ NULL, 0, false },	   { "", 0, false },	      { "off", 0, false },
	{ "error", 1, false },	   { "info", 2, false },      { "debug", 3, false },
	{ " Info\r\n", 2, false }, { "3", 1, true },	      { "debugging", 1, true },
	{ "inf", 1, true },	   { "%n\nforged", 1, true },
};

START_TEST(each_level_adds_its_lines)
{
	const struct setting *setting = &settings[_i];
	const int errors = 2 * (setting->level >= RDMA_LOG_ERROR) + setting->bad;
	const int calls = 2 * (setting->level >= RDMA_LOG_INFO);
	const int details = 3 * (setting->level >= RDMA_LOG_DEBUG);

	capture(setting->value);
	make_sample_calls();
	assert_lines(setting->bad, "RDMACM_LOG is not off, error, info or debug");
	assert_lines(errors, "^" STAMP "error: ");
	assert_lines(calls, "^" STAMP "info: ");
	assert_lines(details, "^" STAMP "debug: ");
	assert_lines(errors + calls + details, "^");
}
END_TEST

START_TEST(nothing_is_printed_or_created_when_off)
{
	struct pair pair;

	capture(NULL);
	ck_assert_int_eq(dup2(STDERR_FILENO, STDOUT_FILENO), STDOUT_FILENO);
	assert_ok(setenv("RDMACM_LOG_FILE", LOG_FILE, 1));
	assert_ok(setenv("RDMACM_LOOPBACK_ADDR", "nonsense", 1));
	close_id(open_bound(RDMA_PS_TCP, parse_address("127.0.0.1", 0)));
	make_sample_calls();
	pair = pair_connect(AF_INET);
	pair_close(&pair);
	assert_ok(fflush(NULL));
	ck_assert_str_eq(captured(), "");
	assert_fails(access(LOG_FILE, F_OK), ENOENT);
}
END_TEST

START_TEST(a_line_has_the_thread_and_the_time)
{
	struct timespec before, after;
	long long seconds;

	capture("error");
	assert_ok(clock_gettime(CLOCK_REALTIME, &before));
	make_sample_calls();
	assert_ok(clock_gettime(CLOCK_REALTIME, &after));
	assert_lines(2, "^rdmacm\\[%d] ", gettid());
	seconds = strtoll(strchr(captured(), ' '), NULL, 10);
	ck_assert(seconds >= before.tv_sec && seconds <= after.tv_sec);
}
END_TEST

static void log_to(const char *path)
{
	capture("error");
	assert_ok(setenv("RDMACM_LOG_FILE", path, 1));
}

static int lines_in_file(const char *pattern)
{
	char text[4096];

	ck_assert(read_text_file(LOG_FILE, text, sizeof(text)));
	return count_lines(text, "%s", pattern);
}

START_TEST(a_file_is_appended_to)
{
	FILE *earlier = fopen(LOG_FILE, "w");
	int inheritable;

	ck_assert(earlier && fputs("earlier\n", earlier) >= 0 && !fclose(earlier));
	log_to(LOG_FILE);
	inheritable = count_inheritable_descriptors();
	make_sample_calls();
	ck_assert_int_eq(lines_in_file("^earlier$"), 1);
	ck_assert_int_eq(lines_in_file("^" STAMP "error: "), 2);
	ck_assert_int_eq(count_inheritable_descriptors(), inheritable);
	ck_assert_str_eq(captured(), "");
}
END_TEST

START_TEST(a_descriptor_that_the_program_reuses_is_left_alone)
{
	int number;

	log_to(LOG_FILE);
	number = dup(STDERR_FILENO);
	assert_ok(close(number));
	assert_fails(rdma_ack_cm_event(NULL), EINVAL);
	ck_assert_int_eq(count_descriptors(LOG_FILE), 1);
	ck_assert_int_eq(dup2(STDERR_FILENO, number), number);
	ck_assert_int_eq(count_descriptors(LOG_FILE), 0);
	assert_fails(rdma_ack_cm_event(NULL), EINVAL);
	ck_assert_int_eq(lines_in_file("rdma_ack_cm_event"), 2);
	ck_assert_str_eq(captured(), "");
}
END_TEST

START_TEST(a_file_that_cannot_be_opened_gives_way_to_standard_error)
{
	/* The last path is a FIFO that nobody reads. */
	static const char *const paths[] = { "/run/no-such-directory/log", "/run", LOG_FILE };

	assert_ok(mkfifo(LOG_FILE, 0600));
	log_to(paths[_i]);
	assert_fails(rdma_ack_cm_event(NULL), EINVAL);
	assert_lines(1, "error: cannot open RDMACM_LOG_FILE: [A-Z]");
	assert_lines(1, "error: rdma_ack_cm_event: ");
}
END_TEST

START_TEST(a_closed_pipe_neither_kills_nor_changes_errno)
{
	sigset_t pending;
	int ends[2];

	capture("error");
	assert_ok(pipe(ends));
	ck_assert_int_eq(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
	assert_ok(close(ends[0]));
	ck_assert(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	make_sample_calls();
	assert_ok(sigpending(&pending));
	ck_assert(!sigismember(&pending, SIGPIPE));
}
END_TEST

enum {
	THREADS = 4,
	CALLS = 50
};

static int fail_often(void *unused)
{
	(void)unused;
	for (int i = 0; i < CALLS; i++)
		assert_fails(rdma_ack_cm_event(NULL), EINVAL);
	return 0;
}

START_TEST(the_lines_of_threads_stay_apart)
{
	struct background jobs[THREADS];

	capture("error");
	for (int i = 0; i < THREADS; i++)
		background_start(&jobs[i], fail_often, NULL);
	for (int i = 0; i < THREADS; i++)
		assert_ok(background_finish(&jobs[i]));
	assert_lines(THREADS * CALLS, "^" STAMP "error: rdma_ack_cm_event: [^[]*calls$");
	assert_lines(THREADS * CALLS, "^");
}
END_TEST

static void remove_file(void)
{
	unlink(LOG_FILE);
}

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, remove_file, remove_file);
	tcase_add_loop_test(tests, each_level_adds_its_lines, 0, ARRAY_SIZE(settings));
	tcase_add_test(tests, nothing_is_printed_or_created_when_off);
	tcase_add_test(tests, a_line_has_the_thread_and_the_time);
	tcase_add_test(tests, a_file_is_appended_to);
	tcase_add_test(tests, a_descriptor_that_the_program_reuses_is_left_alone);
	tcase_add_loop_test(tests, a_file_that_cannot_be_opened_gives_way_to_standard_error, 0, 3);
	tcase_add_test(tests, a_closed_pipe_neither_kills_nor_changes_errno);
	tcase_add_test(tests, the_lines_of_threads_stay_apart);
}

/* Any one fabric will do. */
const struct test_suite output_suite = { "output", FABRIC_ROCE, add_tests, true };
