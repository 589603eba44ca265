// SPDX-License-Identifier: BSD-2-Clause
#include <stdlib.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/settings.h"
#include "unit.h"

#define BOM "\xef\xbb\xbf"

static int acm_timeout_ms(void)
{
	return (int)(settings_acm_timeout() / NS_PER_MS);
}

static void set(const char *name, const char *value)
{
	ck_assert_int_eq(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

static void assert_timeout(const char *value, int expected)
{
	set("RDMACM_ACM_TIMEOUT_MS", value);
	ck_assert_msg(acm_timeout_ms() == expected, "'%s' is read as %d", value, acm_timeout_ms());
}

START_TEST(numbers_are_read_as_people_write_them)
{
	static const char *const forms[] = { "250", "0250", " 250\t", "250\r\n", (BOM "250\n") };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		assert_timeout(forms[i], 250);
	assert_timeout("0", 0);
	assert_timeout("3600000", 3600000);
}
END_TEST

START_TEST(a_bad_number_gives_the_default)
{
	static const char *const forms[] = {
		"",	"\n",	"-1",	   "2s",	 "2.5",
		"2 50", "0x10", "3600001", "4294967297", "18446744073709551617",
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		assert_timeout(forms[i], 5000);
	set("RDMACM_ACM_TIMEOUT_MS", NULL);
	ck_assert_int_eq(acm_timeout_ms(), 5000);
}
END_TEST

START_TEST(only_the_whole_word_turns_local_paths_off)
{
	static const char *const off[] = { "none", "NONE", " None ", "none\r\n", (BOM "none") };
	static const char *const on[] = { NULL, "", "local", "LOCAL", "non", "nonesuch", "none x" };

	for (size_t i = 0; i < ARRAY_SIZE(off); i++) {
		set("RDMACM_LOOPBACK_PROT", off[i]);
		ck_assert_msg(!settings_local_paths(), "form %zu leaves them on", i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(on); i++) {
		set("RDMACM_LOOPBACK_PROT", on[i]);
		ck_assert_msg(settings_local_paths(), "form %zu turns them off", i);
	}
}
END_TEST

START_TEST(the_daemons_directory_defaults_to_run)
{
	set("RDMACM_ACM_DIR", NULL);
	ck_assert_str_eq(settings_acm_dir(), "/run");
	set("RDMACM_ACM_DIR", "");
	ck_assert_str_eq(settings_acm_dir(), "/run");
	set("RDMACM_ACM_DIR", "/My Directory");
	ck_assert_str_eq(settings_acm_dir(), "/My Directory");
}
END_TEST

void add_settings_tests(TCase *tests)
{
	tcase_add_test(tests, numbers_are_read_as_people_write_them);
	tcase_add_test(tests, a_bad_number_gives_the_default);
	tcase_add_test(tests, only_the_whole_word_turns_local_paths_off);
	tcase_add_test(tests, the_daemons_directory_defaults_to_run);
}
