// SPDX-License-Identifier: BSD-2-Clause
/* rdma_set_log_callback(). */
#include <stdio.h>

#include "capture.h"

struct record {
	int counts[RDMA_LOG_DEBUG + 1];
	const void *id;
	char message[1024];
};

static void keep(void *context, enum rdma_log_level level, const void *id, const char *message)
{
	struct record *record = context;

	record->counts[level]++;
	record->id = id;
	snprintf(record->message, sizeof(record->message), "%s", message);
	errno = EDOM;
}

static void assert_counts(const struct record *record, int errors, int calls, int details)
{
	ck_assert_int_eq(record->counts[RDMA_LOG_ERROR], errors);
	ck_assert_int_eq(record->counts[RDMA_LOG_INFO], calls);
	ck_assert_int_eq(record->counts[RDMA_LOG_DEBUG], details);
}

START_TEST(it_gets_its_level_until_it_is_replaced_or_removed)
{
	struct record records[RDMA_LOG_DEBUG + 1] = { 0 };

	capture(NULL);
	/* The library has found the trace to be off by then. */
	make_sample_calls();
	for (int level = RDMA_LOG_ERROR; level <= RDMA_LOG_DEBUG; level++) {
		assert_ok(rdma_set_log_callback(level, keep, &records[level]));
		make_sample_calls();
	}
	assert_ok(rdma_set_log_callback(0, NULL, NULL));
	make_sample_calls();
	assert_counts(&records[RDMA_LOG_ERROR], 2, 0, 0);
	assert_counts(&records[RDMA_LOG_INFO], 2, 2, 0);
	assert_counts(&records[RDMA_LOG_DEBUG], 2, 2, 3);
	ck_assert_str_eq(captured(), "");
}
END_TEST

START_TEST(it_and_the_variable_keep_their_own_levels)
{
	struct record terse = { 0 }, wordy = { 0 };

	capture("info");
	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, keep, &terse));
	make_sample_calls();
	assert_ok(rdma_set_log_callback(RDMA_LOG_DEBUG, keep, &wordy));
	make_sample_calls();
	assert_ok(rdma_set_log_callback(RDMA_LOG_DEBUG, NULL, NULL));
	make_sample_calls();
	assert_counts(&terse, 2, 0, 0);
	assert_counts(&wordy, 2, 2, 3);
	assert_lines(3 * 4, "^" STAMP "(error|info): ");
	assert_lines(3 * 4, "^");
}
END_TEST

START_TEST(it_gets_the_id_and_the_bare_message)
{
	struct record record = { 0 };
	struct rdma_cm_id *id;
	char line[sizeof(record.message) + 64];

	capture("error");
	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, keep, &record));
	id = open_id(RDMA_PS_TCP);
	assert_fails(rdma_establish(id), EINVAL);
	ck_assert_ptr_eq(record.id, id);
	ck_assert_ptr_eq(strstr(record.message, "rdma_establish"), record.message);
	snprintf(line, sizeof(line), "error: id %p: %s\n", id, record.message);
	ck_assert_ptr_nonnull(strstr(captured(), line));
}
END_TEST

START_TEST(a_bad_level_leaves_the_previous_one_in_place)
{
	struct record previous = { 0 }, refused = { 0 };

	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, keep, &previous));
	assert_fails(rdma_set_log_callback(0, keep, &refused), EINVAL);
	assert_fails(rdma_set_log_callback(RDMA_LOG_DEBUG + 1, keep, &refused), EINVAL);
	assert_counts(&previous, 2, 0, 0);
	assert_counts(&refused, 0, 0, 0);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, it_gets_its_level_until_it_is_replaced_or_removed);
	tcase_add_test(tests, it_and_the_variable_keep_their_own_levels);
	tcase_add_test(tests, it_gets_the_id_and_the_bare_message);
	tcase_add_test(tests, a_bad_level_leaves_the_previous_one_in_place);
}

const struct test_suite callback_suite = { "callback", FABRIC_ROCE, add_tests, true };
