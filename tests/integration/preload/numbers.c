// SPDX-License-Identifier: BSD-2-Clause
/* Descriptor numbers are the program's: it closes and replaces ones that it has never opened. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sockets.h"
#include "suites.h"

enum {
	LIMIT = 1024,
	FILES = 40,
};

/* Those that were open before the test: Check reports through one. */
static bool spared[LIMIT];

static struct link start_with_a_link(void)
{
	struct link link;

	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ LIMIT, LIMIT }));
	for (int fd = 0; fd < LIMIT; fd++)
		spared[fd] = fcntl(fd, F_GETFD) >= 0;
	link = new_link();
	spared[link.client] = spared[link.server] = true;
	put_text(link.client, "unread");
	return link;
}

static off_t size_of(int file)
{
	struct stat status;

	assert_ok(fstat(file, &status));
	return status.st_size;
}

static void assert_carries_on(struct link link)
{
	expect_text(link.server, "unread");
	for (size_t done = 0; done < MIB; done += 16384) {
		put_pattern(link.server, done, 16384);
		expect_pattern(link.client, done, 16384);
	}
	assert_ok(close(link.client));
	expect_end(link.server);
}

START_TEST(a_close_loop_leaves_the_library_out_of_new_files)
{
	const struct link link = start_with_a_link();
	int files[FILES];

	for (int fd = 0; fd < LIMIT; fd++) {
		if (!spared[fd])
			_i ? syscall(SYS_close, fd) : close(fd);
	}
	for (int i = 0; i < FILES; i++)
		files[i] = memfd_create("file", 0);
	assert_carries_on(link);
	new_link();
	for (int i = 0; i < FILES; i++)
		ck_assert_int_eq(size_of(files[i]), 0);
}
END_TEST

/* The second time the numbers stay taken, so the library has nowhere to move its descriptors. */
START_TEST(dup2_over_every_number_leaves_the_library_out_of_the_file)
{
	const struct link link = start_with_a_link();
	const int file = memfd_create("file", 0);

	spared[file] = true;
	for (int fd = LIMIT - 1; fd >= 0; fd--) {
		if (spared[fd])
			continue;
		require(dup2(file, fd) == fd, "dup2 to %d: %m", fd);
		put_text(fd, "x");
		ck_assert_int_eq(size_of(file), 1);
		assert_ok(ftruncate(file, 0));
		assert_ok((int)lseek(file, 0, SEEK_SET));
		if (!_i)
			assert_ok(close(fd));
	}
	assert_carries_on(link);
	ck_assert_int_eq(size_of(file), 0);
}
END_TEST

/* A direct connection cannot give its descriptors up, so dup2() may refuse them. */
START_TEST(dup2_over_every_number_works_or_fails)
{
	const struct link link = start_with_a_link();
	const int file = memfd_create("file", 0);

	spared[file] = true;
	for (int fd = LIMIT - 1; fd >= 0; fd--) {
		if (!spared[fd] && dup2(file, fd) >= 0)
			ck_assert_int_eq(size_of(fd), 0);
	}
	assert_carries_on(link);
	ck_assert_int_eq(size_of(file), 0);
}
END_TEST

/* Not over an open number: a stream may be using that, so the connection would stay on TCP. */
static void copy_to(int fd, int number)
{
	assert_ok(close(number));
	ck_assert_int_eq(fcntl(fd, F_DUPFD, number), number);
}

/* The library's own descriptors lie in the range too, and the kept connection needs them. */
START_TEST(closing_a_range_spares_the_sockets_outside_it)
{
	const int kept[] = { dup(0), dup(0), dup(0) };
	const struct link link = new_link();
	const struct link doomed = join(new_socket(AF_INET, SOCK_STREAM), link.listener);
	const int ordinary = open("/dev/null", O_RDONLY | O_CLOEXEC);

	/* During a move the background thread could take a freed descriptor number. */
	assert_talk_by_rdma(doomed.client, doomed.server);
	copy_to(link.client, kept[0]);
	copy_to(link.server, kept[1]);
	copy_to(doomed.server, kept[2]);
	assert_ok(close_range((unsigned int)link.listener, ~0U, CLOSE_RANGE_CLOEXEC));
	ck_assert_int_eq(fcntl(doomed.client, F_GETFD), FD_CLOEXEC);
	assert_talk_by_rdma(doomed.client, doomed.server);

	if (_i)
		closefrom(kept[2] + 1);
	else
		assert_ok(close_range((unsigned int)kept[2] + 1, ~0U, 0));
	assert_fails(fcntl(doomed.client, F_GETFD), EBADF);
	assert_fails(fcntl(ordinary, F_GETFD), EBADF);
	expect_end(kept[2]);
	assert_talk_by_rdma(kept[0], kept[1]);
	new_link();
}
END_TEST

START_TEST(a_file_that_follows_a_socket_on_standard_output_gets_its_own_bytes)
{
	const struct link link = new_link();
	int file;

	ck_assert_int_eq(dup2(link.client, STDOUT_FILENO), STDOUT_FILENO);
	assert_ok(fclose(stdout));
	file = memfd_create("file", 0);
	ck_assert_int_eq(file, STDOUT_FILENO);
	put_text(file, "for the file");
	ck_assert_int_eq(size_of(file), strlen("for the file"));
	assert_ok(close(link.client));
	expect_end(link.server);
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_close_loop_leaves_the_library_out_of_new_files, 0, 2);
	tcase_add_loop_test(tests, closing_a_range_spares_the_sockets_outside_it, 0, 2);
	tcase_add_test(tests, a_file_that_follows_a_socket_on_standard_output_gets_its_own_bytes);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, dup2_over_every_number_works_or_fails);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_common_tests(tests);
	tcase_add_loop_test(tests, dup2_over_every_number_leaves_the_library_out_of_the_file, 0, 2);
}

const struct test_suite direct_numbers_suite = { "direct_numbers", FABRIC_DEVICES, add_direct_tests,
						 true };
const struct test_suite numbers_suite = { "numbers", FABRIC_DEVICES, add_moved_tests, true };
