// SPDX-License-Identifier: BSD-2-Clause
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include "common/macros.h"
#include "preload/base/rules.h"
#include "unit.h"

static int complaints;
static char complaint[256];

static void keep_complaint(void *context, enum rdma_log_level level, const void *id,
			   const char *line)
{
	(void)context;
	(void)level;
	(void)id;
	complaints++;
	snprintf(complaint, sizeof(complaint), "%s", line);
}

/* What the file selects for "redis-server": 4, 6 and i for streams, u and v for datagrams. */
static const char *selected_by(const char *file)
{
	static const struct {
		char letter;
		int family;
		int type;
	} kinds[] = { { '4', AF_INET, SOCK_STREAM }, { '6', AF_INET6, SOCK_STREAM },
		      { 'i', AF_IB, SOCK_STREAM },   { 'u', AF_INET, SOCK_DGRAM },
		      { 'v', AF_INET6, SOCK_DGRAM }, { '!', AF_UNIX, SOCK_STREAM },
		      { '!', AF_INET, SOCK_RAW } };
	static char letters[ARRAY_SIZE(kinds) + 1];
	char *text = strdup(file);
	struct rules rules;
	size_t count = 0;

	rdma_set_log_callback(RDMA_LOG_ERROR, keep_complaint, NULL);
	rules = rules_parse(text, "redis-server", "etc");
	free(text);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (rules_allow(&rules, kinds[i].family, kinds[i].type, 0))
			letters[count++] = kinds[i].letter;
	letters[count] = '\0';
	return letters;
}

static const struct {
	const char *file;
	const char *selected;
} sound[] = {
	{ "", "46i" },
	{ "# redis inet stream tcp\n\n \t\n", "46i" },
	{ "* * * *", "46iuv" },
	{ "redis inet stream tcp\n", "4" },
	{ "\xef\xbb\xbfREDIS\tAF_Inet6 \t Sock_Stream IPPROTO_tcp \r\n", "6" },
	{ "nginx * * *\r\nred pf_ib * *\r\n", "i" },
	{ "nginx * * *\rredis * dgram *\r", "uv" },
	{ "  redis inet * udp # for now\n", "u" },
	{ "redis-server2 * * *\n", "" },
	{ "redis * stream udp\n", "" },
};

START_TEST(lines_select_sockets)
{
	ck_assert_str_eq(selected_by(sound[_i].file), sound[_i].selected);
	ck_assert_int_eq(complaints, 0);
}
END_TEST

static const struct {
	const char *line;
	const char *reason;
} malformed[] = {
	{ "redis inet stream", "four words" },	   { "redis inet stream tcp now", "four words" },
	{ "redis unix stream tcp", "the domain" }, { "redis inet raw tcp", "the type" },
	{ "redis inet stream 6", "the protocol" },
};

START_TEST(a_malformed_line_is_skipped_with_a_reason)
{
	char file[128];

	snprintf(file, sizeof(file), "# first\r\n%s\r\nredis inet6 * tcp\r\n", malformed[_i].line);
	ck_assert_str_eq(selected_by(file), "6");
	ck_assert_int_eq(complaints, 1);
	ck_assert_ptr_nonnull(strstr(complaint, "line 2 of etc/preload_config is skipped"));
	ck_assert_ptr_nonnull(strstr(complaint, malformed[_i].reason));
	ck_assert_str_eq(selected_by(malformed[_i].line), "46i");
}
END_TEST

START_TEST(long_words_and_other_protocols_are_harmless)
{
	static char file[20000];
	const struct rules none = { 0 };

	memset(file, 'r', sizeof(file) - 100);
	snprintf(file + strlen(file), 100, " * * *\nredis inet * *\n");
	ck_assert_str_eq(selected_by(file), "4u");
	ck_assert(rules_allow(&none, AF_INET, SOCK_STREAM, IPPROTO_TCP));
	ck_assert(!rules_allow(&none, AF_INET, SOCK_STREAM, IPPROTO_SCTP));
}
END_TEST

void add_preload_rules_tests(TCase *tests)
{
	tcase_add_loop_test(tests, lines_select_sockets, 0, ARRAY_SIZE(sound));
	tcase_add_loop_test(tests, a_malformed_line_is_skipped_with_a_reason, 0,
			    ARRAY_SIZE(malformed));
	tcase_add_test(tests, long_words_and_other_protocols_are_harmless);
}
