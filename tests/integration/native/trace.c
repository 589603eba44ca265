// SPDX-License-Identifier: BSD-2-Clause
/* What RDMACM_LOG says about the kernel's limits and about loopback. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "helpers.h"

static int trace_file;
static int real_stderr;
static char trace[16384];

/* The library reads the level once, so each test has a process of its own. */
static void start_trace(const char *level)
{
	assert_ok(setenv("RDMACM_LOG", level, 1));
	trace_file = memfd_create("trace", MFD_CLOEXEC);
	real_stderr = dup(STDERR_FILENO);
	require(trace_file >= 0 && real_stderr >= 0, "no descriptor: %s", strerror(errno));
	ck_assert_int_ge(dup2(trace_file, STDERR_FILENO), 0);
}

static void clear_trace(void)
{
	assert_ok(ftruncate(trace_file, 0));
	assert_ok((int)lseek(trace_file, 0, SEEK_SET));
}

static bool recorded(const char *words)
{
	ssize_t length = pread(trace_file, trace, sizeof(trace) - 1, 0);

	ck_assert_int_ge(length, 0);
	trace[length] = '\0';
	return strstr(trace, words);
}

#define assert_traced(words, expected) \
	require(recorded(words) == (expected), "'%s' is wrong in: %s", words, trace)

START_TEST(the_sender_is_told_what_the_kernel_does_to_its_data)
{
	static const struct {
		uint8_t length;
		uint8_t data[2];
		bool overwritten, rejected;
	} cases[] = {
		{ 0, { 0 }, false, false },	  { 2, { 0, 0x5f }, false, false },
		{ 2, { 0, 0x04 }, false, false }, { 2, { 'a', '7' }, true, false },
		{ 2, { 0, 0x41 }, false, true },  { 2, { 0, 0x6f }, false, true },
		{ 2, { 'h', 'e' }, false, true },
	};

	start_trace("error");
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		struct kind kind = { i % 2 ? RDMA_PS_UDP : RDMA_PS_TCP, AF_IB };
		const uint8_t arriving[] = { 0, cases[i / 2].data[1] };
		struct rdma_conn_param param = { .private_data = cases[i / 2].data,
						 .private_data_len = cases[i / 2].length };
		struct pair pair = { .listener = open_wide_listener(kind, 1) };
		struct rdma_cm_event *event;

		pair.client = open_towards(pair.listener, NULL, port_address(kind, 1));
		create_qp(pair.client);
		clear_trace();
		assert_ok(rdma_connect(pair.client, &param));
		assert_traced("will overwrite its first byte", cases[i / 2].overwritten);
		assert_traced("will reject it: its second byte", cases[i / 2].rejected);
		if (cases[i / 2].rejected) {
			expect_rejection(pair.client);
		} else {
			event = take_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
			pair.server = event->id;
			ck_assert_mem_eq(event->param.conn.private_data, arriving,
					 sizeof(arriving));
			assert_ok(rdma_ack_cm_event(event));
		}
		pair_close(&pair);
	}
}
END_TEST

START_TEST(each_withheld_address_is_noted)
{
	start_trace("info");
	for (int i = 0; i < kind_count(); i++) {
		struct kind kind = kinds[i];
		struct pair pair = { .listener = open_wide_listener((struct kind){ kind.ps, AF_IB },
								    1) };

		clear_trace();
		pair.client = open_towards(pair.listener, NULL, port_address(kind, 1));
		create_qp(pair.client);
		pair_request(&pair, NULL);
		assert_traced("withholds the GID", kind.ps == RDMA_PS_UDP);
		assert_traced("the peer's port is unknown", kind.family == AF_IB);
		pair_close(&pair);
	}
}
END_TEST

START_TEST(an_unusable_port_is_named)
{
	union address destination = loopback_address((struct kind){ RDMA_PS_TCP, AF_IB }, 2);
	struct rdma_cm_id *id;

	start_trace("error");
	id = open_id(RDMA_PS_TCP);
	clear_trace();
	assert_fails(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS),
		     EPROTONOSUPPORT);
	assert_traced(fabric_device_name(OTHER_DEVICE), true);
	assert_traced("port 1: its transport cannot carry", true);
	close_id(id);
}
END_TEST

START_TEST(a_bad_setting_is_reported)
{
	union address loopback = loopback_address(kinds[0], 0);

	start_trace("error");
	assert_ok(setenv("RDMACM_LOOPBACK_ADDR", "nonsense", 1));
	clear_trace();
	close_id(open_bound(RDMA_PS_TCP, loopback));
	assert_traced("RDMACM_LOOPBACK_ADDR is neither port nor kernel", true);
}
END_TEST

static void restore_stderr(void)
{
	dup2(real_stderr, STDERR_FILENO);
}

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, restore_stderr);
	tcase_add_test(tests, a_bad_setting_is_reported);
	if (fabric_has(FABRIC_INFINIBAND)) {
		tcase_add_test(tests, the_sender_is_told_what_the_kernel_does_to_its_data);
		tcase_add_test(tests, each_withheld_address_is_noted);
	} else {
		tcase_add_test(tests, an_unusable_port_is_named);
	}
}

const struct test_suite trace_suite = {
	.name = "trace",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
	.fresh_process = true,
};
