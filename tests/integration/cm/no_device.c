// SPDX-License-Identifier: BSD-2-Clause
/* A machine whose kernel has a connection manager but no RDMA device. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suites.h"

static void assert_every_first_call_fails(void)
{
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	int count = -1;

	assert_fails_null(rdma_create_event_channel(), ENODEV);
	assert_fails(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), ENODEV);
	assert_fails(rdma_getaddrinfo(NULL, "7471", NULL, &info), ENODEV);
	assert_fails_null(rdma_get_devices(&count), ENODEV);
	ck_assert_int_eq(count, 0);
}

START_TEST(calls_fail_with_enodev_and_keep_nothing_open)
{
	int descriptors = count_descriptors("");

	assert_every_first_call_fails();
	assert_every_first_call_fails();
	ck_assert_int_eq(count_descriptors(""), descriptors);
}
END_TEST

START_TEST(failures_print_nothing)
{
	int output = memfd_create("output", MFD_CLOEXEC);

	ck_assert_int_eq(dup2(output, STDOUT_FILENO), STDOUT_FILENO);
	ck_assert_int_eq(dup2(output, STDERR_FILENO), STDERR_FILENO);
	assert_every_first_call_fails();
	assert_ok(fflush(NULL));
	ck_assert_int_eq(lseek(output, 0, SEEK_END), 0);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, calls_fail_with_enodev_and_keep_nothing_open);
	tcase_add_test(tests, failures_print_nothing);
}

const struct test_suite no_device_suite = {
	.name = "no_device",
	.needs = FABRIC_NO_DEVICES,
	.add_tests = add_tests,
	.fresh_process = true,
};
