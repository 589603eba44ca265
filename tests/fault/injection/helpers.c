// SPDX-License-Identifier: BSD-2-Clause
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "suites.h"

static int channels_at_start;

static void start_test(void)
{
	inject_reset();
	channels_at_start = count_descriptors(CHANNEL_NODE);
}

static void finish_test(void)
{
	require(!failure_is_pending(), "the call that was to fail was never made");
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), channels_at_start);
	ck_assert_uint_eq(count_successes(VERB_create_comp_channel),
			  count_successes(VERB_destroy_comp_channel));
	ck_assert_uint_eq(count_successes(VERB_create_cq), count_successes(VERB_destroy_cq));
	ck_assert_uint_eq(count_successes(VERB_create_qp) + count_successes(VERB_create_qp_ex),
			  count_successes(VERB_destroy_qp));
	ck_assert_uint_eq(count_successes(VERB_create_srq) + count_successes(VERB_create_srq_ex),
			  count_successes(VERB_destroy_srq));
}

void add_injection_fixture(TCase *tests)
{
	tcase_add_checked_fixture(tests, start_test, finish_test);
}

void await_event_without_blocking(struct rdma_event_channel *channel)
{
	set_nonblocking(channel);
	await_queued_event(channel);
}

uint32_t unused_qp_number(void)
{
	static uint8_t serial;

	return 1U << 23 | ((uint32_t)getpid() & 0x7fff) << 8 | serial++;
}

void append_word(char *text, size_t size, const char *format, ...)
{
	size_t used = strlen(text);
	va_list arguments;

	if (used && used + 1 < size)
		text[used++] = ' ';
	va_start(arguments, format);
	vsnprintf(text + used, size - used, format, arguments);
	va_end(arguments);
}

const char *qp_state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "unknown";
}
