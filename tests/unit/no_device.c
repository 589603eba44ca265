// SPDX-License-Identifier: BSD-2-Clause
/* A machine without RDMA, whatever this one has: libibverbs is made to find nothing. */
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "unit.h"

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	if (num_devices)
		*num_devices = 0;
	errno = ENOSYS;
	return NULL;
}

static void assert_every_entry_point_fails(void)
{
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	int count = -1;

	errno = 0;
	ck_assert(!rdma_create_event_channel() && errno == ENODEV);
	errno = 0;
	ck_assert(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) == -1 && errno == ENODEV);
	errno = 0;
	ck_assert(rdma_getaddrinfo("192.0.2.1", "1", NULL, &info) == -1 && errno == ENODEV);
	errno = 0;
	ck_assert(!rdma_get_devices(&count) && errno == ENODEV && count == 0);
}

/* What the entry points write to stdout and stderr with this RDMACM_LOG. */
static const char *output_with(const char *setting)
{
	static char text[8192];
	FILE *capture = tmpfile();

	ck_assert_ptr_nonnull(capture);
	dup2(fileno(capture), STDOUT_FILENO);
	dup2(fileno(capture), STDERR_FILENO);
	if (setting)
		setenv("RDMACM_LOG", setting, 1);
	else
		unsetenv("RDMACM_LOG");

	assert_every_entry_point_fails();
	fflush(NULL);
	ck_assert_int_ge(pread(fileno(capture), text, sizeof(text) - 1, 0), 0);
	fclose(capture);
	return text;
}

START_TEST(calls_fail_with_enodev_and_print_nothing)
{
	ck_assert_str_eq(output_with(NULL), "");
}
END_TEST

START_TEST(the_trace_names_the_call_the_cause_and_a_remedy)
{
	const char *output = output_with("Error");

	ck_assert_ptr_nonnull(strstr(output, "rdma_create_event_channel: No such device: "));
	ck_assert_ptr_nonnull(strstr(output, "run rdma_doctor\n"));
	ck_assert_ptr_nonnull(strstr(output, "the kernel has no RDMA support"));
}
END_TEST

void add_no_device_tests(TCase *tests)
{
	tcase_add_test(tests, calls_fail_with_enodev_and_print_nothing);
	tcase_add_test(tests, the_trace_names_the_call_the_cause_and_a_remedy);
}
