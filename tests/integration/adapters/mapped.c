// SPDX-License-Identifier: BSD-2-Clause
/* A driver that cannot disassociate a context, whose provider maps a page. See map_pages.c. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.h"

/* The last page that this process has mapped from a device, or NULL. */
static const char *find_page(const char *node)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	void *page = NULL;
	char line[512];

	require(maps, "cannot read the mappings");
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, node))
			ck_assert_int_eq(sscanf(line, "%p", &page), 1);
	fclose(maps);
	return page;
}

static struct ibv_context *open_other_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (int i = 0; list && list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]), fabric_device_name(OTHER_DEVICE)))
			context = ibv_open_device(list[i]);
	require(context, "cannot open the second device");
	ibv_free_device_list(list);
	return context;
}

/* Returns once the kernel has nothing left to do but wait for programs. */
static pid_t start_removal(const char *sysfs_path)
{
	const pid_t removal = fabric_command_start("remove-device");

	for (int waited_ms = 0; !access(sysfs_path, F_OK); waited_ms += 10) {
		require(waited_ms < WAIT_LIMIT_MS, "the removal does not begin");
		usleep(10000);
	}
	return removal;
}

static void assert_still_waits(pid_t removal)
{
	usleep(500000);
	ck_assert_int_eq(waitpid(removal, NULL, WNOHANG), 0);
}

static void await_removal(pid_t removal)
{
	siginfo_t ended = { 0 };

	for (int waited_ms = 0; !ended.si_pid; waited_ms += 10) {
		require(waited_ms < WAIT_LIMIT_MS, "the removal hangs");
		usleep(10000);
		assert_ok(waitid(P_PID, (id_t)removal, &ended, WEXITED | WNOHANG | WNOWAIT));
	}
	await_clean_exit(removal);
}

START_TEST(a_mapping_alone_delays_the_removal)
{
	struct ibv_context *context = open_other_device();
	char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, context->cmd_fd, 0);
	const struct ibv_device device = *context->device;
	pid_t removal;

	ck_assert_ptr_ne(page, MAP_FAILED);
	assert_ok(ibv_close_device(context));
	ck_assert_int_eq(count_descriptors(VERBS_NODES), 0);
	removal = start_removal(device.dev_path);
	assert_still_waits(removal);
	ck_assert_str_eq(page, "memib");
	assert_ok(munmap(page, 1));
	await_removal(removal);
}
END_TEST

/* The provider may still read its page, so zeros take its place. */
START_TEST(an_idle_context_gives_up_its_page)
{
	const struct ibv_context *first = listed_context(FIRST_DEVICE);
	const struct ibv_context *other = listed_context(OTHER_DEVICE);
	const char *page = find_page(other->device->dev_name);

	ck_assert_pstr_eq(page, "memib");
	await_removal(fabric_command_start("remove-device"));
	ck_assert_str_eq(page, "");
	ck_assert_pstr_eq(find_page(first->device->dev_name), "memib");
}
END_TEST

START_TEST(the_page_of_the_programs_own_context_is_left_alone)
{
	struct ibv_context *own = open_other_device();
	const char *page = find_page(own->device->dev_name);
	pid_t removal;

	listed_context(OTHER_DEVICE);
	removal = start_removal(own->device->dev_path);
	await_descriptors(VERBS_NODES, 2);
	assert_still_waits(removal);
	ck_assert_pstr_eq(page, "memib");
	assert_ok(ibv_close_device(own));
	await_removal(removal);
}
END_TEST

START_TEST(closed_rsockets_leave_no_page)
{
	const int listener = listen_on(fabric_address(OTHER_DEVICE, AF_INET));
	const struct ends ends = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);

	ck_assert_pstr_eq(find_page(VERBS_NODES), "memib");
	close_ends(ends);
	assert_ok(rclose(listener));
	await_removal(fabric_command_start("remove-device"));
}
END_TEST

static void load(void)
{
	fabric_command("traits mapped_pages=1");
}

static void plug_in(void)
{
	fabric_command("add-device");
}

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, load, NULL);
	tcase_add_checked_fixture(tests, plug_in, NULL);
	tcase_add_test(tests, a_mapping_alone_delays_the_removal);
	tcase_add_test(tests, an_idle_context_gives_up_its_page);
	tcase_add_test(tests, the_page_of_the_programs_own_context_is_left_alone);
	tcase_add_test(tests, closed_rsockets_leave_no_page);
}

const struct test_suite mapped_suite = { "mapped", FABRIC_INFINIBAND, add_tests, true };
