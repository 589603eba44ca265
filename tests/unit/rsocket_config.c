// SPDX-License-Identifier: BSD-2-Clause
#include <ftw.h>
#include <limits.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/macros.h"
#include "rsocket/core/config.h"
#include "unit.h"

#define CONTENT(literal)                     \
	{                                    \
		literal, sizeof(literal) - 1 \
	}
#define NOT_A_NUMBER "it must hold one decimal number in ASCII, from 0 to 65535"

struct content {
	const char *bytes;
	size_t size;
};

static char directory[PATH_MAX];
static char logged[1024];

static void keep_line(void *context, enum rdma_log_level level, const void *id, const char *line)
{
	(void)context;
	(void)level;
	(void)id;
	snprintf(logged, sizeof(logged), "%s", line);
}

static void enter_directory(void)
{
	const char *parent = getenv("TMPDIR");

	snprintf(directory, sizeof(directory), "%s/rsocket-XXXXXX", parent ? parent : "/tmp");
	ck_assert_ptr_nonnull(mkdtemp(directory));
	ck_assert_int_eq(chdir(directory), 0);
	ck_assert_int_eq(rdma_set_log_callback(RDMA_LOG_ERROR, keep_line, NULL), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

static void remove_directory(void)
{
	ck_assert_int_eq(nftw(directory, remove_entry, 2, FTW_DEPTH | FTW_PHYS), 0);
}

static void put_bytes(const char *name, struct content content)
{
	FILE *file = fopen(name, "we");

	ck_assert_ptr_nonnull(file);
	ck_assert_uint_eq(fwrite(content.bytes, 1, content.size, file), content.size);
	ck_assert_int_eq(fclose(file), 0);
}

static void put(const char *name, const char *text)
{
	put_bytes(name, (struct content){ text, strlen(text) });
}

static void assert_config(struct config expected)
{
	const struct config config = config_read(".");

	ck_assert_mem_eq(&config.sizes, &expected.sizes,
			 offsetof(struct sizes, has_own_send_buffer));
	ck_assert(!config.sizes.has_own_send_buffer && !config.sizes.has_own_receive_buffer);
	ck_assert_int_eq(config.sizes.has_set_send_default, !access("wmem_default", F_OK));
	ck_assert_int_eq(config.sizes.has_set_receive_default, !access("mem_default", F_OK));
	ck_assert_uint_eq(config.polling_ns, expected.polling_ns);
	ck_assert_str_eq(logged, "");
}

static void assert_ignored(const char *reason)
{
	char expected[sizeof(logged)];

	logged[0] = '\0';
	ck_assert_uint_eq(config_read(".").sizes.receive_queue, 384);
	snprintf(expected, sizeof(expected), "./rqsize_default is ignored: %s", reason);
	ck_assert_str_eq(logged, expected);
}

START_TEST(missing_files_give_the_defaults_silently)
{
	assert_config((struct config){
		{ 96, 384, 131072, 131072, 64, 0, false, false, false, false }, 10000 });
	ck_assert_uint_eq(config_read("missing").sizes.receive_queue, 384);
	ck_assert_str_eq(logged, "");
}
END_TEST

START_TEST(each_file_sets_its_own_value)
{
	put("sqsize_default", "101\n");
	put("rqsize_default", "102\n");
	put("wmem_default", "10300\n");
	put("mem_default", "10400\n");
	put("inline_default", "105\n");
	put("iomap_size", "106\n");
	put("polling_time", "0\n");
	assert_config((struct config){
		{ 101, 102, 10300, 10400, 105, 106, false, false, false, false }, 0 });
}
END_TEST

START_TEST(sizes_are_brought_into_range)
{
	put("sqsize_default", "0");
	put("rqsize_default", "65535");
	put("wmem_default", "1");
	put("mem_default", "5001");
	put("inline_default", "4096");
	put("iomap_size", "300");
	assert_config((struct config){
		{ 16, 65534, 4096, 5000, 1024, 256, false, false, false, false }, 10000 });
}
END_TEST

START_TEST(a_number_is_read_as_editors_save_it)
{
	static const char *const forms[] = { "250",
					     "250\r\n",
					     "250\r",
					     " \t250 \n",
					     "\n\n250\n\n",
					     "0250",
					     ("\xef\xbb\xbf"
					      "250\r\n") };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		put("rqsize_default", forms[i]);
		ck_assert_msg(config_read(".").sizes.receive_queue == 250, "form %zu is misread",
			      i);
	}
	ck_assert_str_eq(logged, "");
}
END_TEST

START_TEST(a_bad_value_is_ignored_with_a_reason)
{
	static const struct content forms[] = {
		CONTENT(""),
		CONTENT("\r\n"),
		CONTENT("-1"),
		CONTENT("65536"),
		CONTENT("4294967546"),
		CONTENT("18446744073709551866"),
		CONTENT("1,024"),
		CONTENT("1 024"),
		CONTENT("2.5"),
		CONTENT("64k"),
		CONTENT("0x100"),
		CONTENT("250\n251\n"),
		CONTENT("250\0"),
		/* UTF-16, with each byte order mark and with none. */
		CONTENT("\377\3762\0005\0000\0"),
		CONTENT("\376\377\0002\0005\0000"),
		CONTENT("2\0005\0000\0"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		put_bytes("rqsize_default", forms[i]);
		assert_ignored(NOT_A_NUMBER);
	}
}
END_TEST

START_TEST(a_long_file_is_not_judged_by_its_start)
{
	static char text[100000];

	snprintf(text, sizeof(text), "%-99990d%d", 250, 1);
	put("rqsize_default", text);
	assert_ignored(NOT_A_NUMBER);
}
END_TEST

START_TEST(what_is_no_file_is_ignored_without_waiting)
{
	ck_assert_int_eq(mkdir("rqsize_default", 0700), 0);
	assert_ignored("Is a directory");
	ck_assert_int_eq(rmdir("rqsize_default"), 0);
	ck_assert_int_eq(mkfifo("rqsize_default", 0600), 0);
	assert_ignored(NOT_A_NUMBER);
	ck_assert_int_eq(unlink("rqsize_default"), 0);
	ck_assert_int_eq(symlink("rqsize_default", "rqsize_default"), 0);
	assert_ignored("Too many levels of symbolic links");
}
END_TEST

START_TEST(a_bad_file_does_not_affect_the_others)
{
	put("rqsize_default", "many");
	put("iomap_size", "4");
	assert_ignored(NOT_A_NUMBER);
	ck_assert_uint_eq(config_read(".").sizes.iomaps, 4);
}
END_TEST

void add_rsocket_config_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_directory, remove_directory);
	tcase_add_test(tests, missing_files_give_the_defaults_silently);
	tcase_add_test(tests, each_file_sets_its_own_value);
	tcase_add_test(tests, sizes_are_brought_into_range);
	tcase_add_test(tests, a_number_is_read_as_editors_save_it);
	tcase_add_test(tests, a_bad_value_is_ignored_with_a_reason);
	tcase_add_test(tests, a_long_file_is_not_judged_by_its_start);
	tcase_add_test(tests, what_is_no_file_is_ignored_without_waiting);
	tcase_add_test(tests, a_bad_file_does_not_affect_the_others);
}
