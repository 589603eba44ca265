// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common/cursor.h"
#include "common/macros.h"
#include "unit.h"

START_TEST(every_split_visits_every_iovec)
{
	for (size_t split = 0; split <= 7; split++) {
		char spread[] = "..........";
		char joined[8] = "";
		const struct iovec iov[] = { { NULL, 0 },  { spread + 6, 3 }, { spread, 0 },
					     { NULL, 0 },  { spread, 1 },     { spread + 2, 3 },
					     { spread, 0 } };
		struct cursor cursor;

		ck_assert_int_eq(cursor_start(&cursor, iov, ARRAY_SIZE(iov), false), 0);
		cursor_scatter(&cursor, "abcdefg", split);
		ck_assert_uint_eq(cursor.left, 7 - split);
		cursor_scatter(&cursor, &"abcdefg"[split], cursor.left);
		ck_assert_str_eq(spread, "d.efg.abc.");

		ck_assert_int_eq(cursor_start(&cursor, iov, ARRAY_SIZE(iov), false), 0);
		cursor_gather(&cursor, joined, split);
		cursor_gather(&cursor, joined + split, cursor.left);
		ck_assert_str_eq(joined, "abcdefg");
		ck_assert_uint_eq(cursor.left, 0);
	}
}
END_TEST

START_TEST(a_null_buffer_serves_only_for_unwanted_bytes)
{
	char kept[3] = "";
	const struct iovec iov[] = { { NULL, 3 }, { kept, 2 } };
	struct cursor cursor;

	ck_assert_int_eq(cursor_start(&cursor, iov, 2, false), -EFAULT);
	ck_assert_int_eq(cursor_start(&cursor, iov, 2, true), 0);
	cursor_scatter(&cursor, "abcde", 5);
	ck_assert_str_eq(kept, "de");
}
END_TEST

START_TEST(vectors_have_the_kernels_limits)
{
	static struct iovec iov[IOV_MAX + 1];
	struct cursor cursor;

	ck_assert_int_eq(cursor_start(&cursor, NULL, 0, false), 0);
	ck_assert_int_eq(cursor_start(&cursor, NULL, 1, false), -EFAULT);
	ck_assert_int_eq(cursor_start(&cursor, iov, IOV_MAX, false), 0);
	ck_assert_int_eq(cursor_start(&cursor, iov, IOV_MAX + 1, false), -EINVAL);
	ck_assert_int_eq(cursor_start(&cursor, iov, (size_t)-1, false), -EINVAL);

	iov[0] = (struct iovec){ iov, SSIZE_MAX };
	iov[1] = (struct iovec){ iov, 1 };
	ck_assert_int_eq(cursor_start(&cursor, iov, 1, false), 0);
	ck_assert_int_eq(cursor_start(&cursor, iov, 2, false), -EINVAL);
	/* The sum wraps to 0. */
	iov[2] = (struct iovec){ iov, SIZE_MAX };
	ck_assert_int_eq(cursor_start(&cursor, iov + 1, 2, false), -EINVAL);
}
END_TEST

void add_rsocket_cursor_tests(TCase *tests)
{
	tcase_add_test(tests, every_split_visits_every_iovec);
	tcase_add_test(tests, a_null_buffer_serves_only_for_unwanted_bytes);
	tcase_add_test(tests, vectors_have_the_kernels_limits);
}
