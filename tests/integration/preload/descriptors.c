// SPDX-License-Identifier: BSD-2-Clause
/* Copying, configuring and closing a socket's descriptors. */
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "sockets.h"
#include "suites.h"

static void assert_flags(int fd, int flags)
{
	char byte;

	ck_assert_int_eq(!!(fcntl(fd, F_GETFD) & FD_CLOEXEC), !!(flags & SOCK_CLOEXEC));
	ck_assert_int_eq(!!(fcntl64(fd, F_GETFL) & O_NONBLOCK), !!(flags & SOCK_NONBLOCK));
	if (flags & SOCK_NONBLOCK)
		assert_fails((int)read(fd, &byte, 1), EAGAIN);
}

START_TEST(accept4_sets_its_flags)
{
	static const int choices[] = { 0, SOCK_NONBLOCK, SOCK_CLOEXEC };
	const int listener = new_listener(first_address());

	assert_fails(accept4(listener, NULL, NULL, 1), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		const int client = new_client(name_of(listener));
		union address peer;
		socklen_t size = sizeof(peer);
		const int server = accept4(listener, &peer.sa, &size, choices[i]);

		ck_assert_uint_eq(size, sizeof(peer.sin));
		assert_flags(server, choices[i]);
		assert_talk_by_rdma(client, server);
	}
	assert_ok(fcntl(listener, F_SETFL, O_NONBLOCK));
	assert_fails(accept4(listener, NULL, NULL, 0), EAGAIN);
}
END_TEST

START_TEST(copies_share_the_connection_until_the_last_is_closed)
{
	const struct link link = new_link();
	const int fd = link.client;
	const int copies[] = {
		dup(fd),
		dup2(fd, 100),
		fcntl(fd, F_DUPFD, 200),
		fcntl64(fd, F_DUPFD, 200),
		dup3(fd, 101, O_CLOEXEC),
		fcntl(fd, F_DUPFD_CLOEXEC, 300),
	};

	ck_assert_int_eq(dup2(fd, fd), fd);
	assert_fails(dup3(fd, fd, 0), EINVAL);
	assert_ok(fcntl(fd, F_SETFL, O_NONBLOCK));
	assert_ok(close(fd));
	assert_fails((int)write(fd, "x", 1), EBADF);
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		assert_flags(copies[i], SOCK_NONBLOCK | (i >= 4 ? SOCK_CLOEXEC : 0));
		assert_talk_by_rdma(copies[i], link.server);
		assert_ok(close(copies[i]));
	}
	expect_end(link.server);
}
END_TEST

START_TEST(a_copy_from_before_connecting_is_connected_too)
{
	const int client = new_socket(AF_INET, SOCK_STREAM);
	const int copy = dup(client);

	assert_talk_by_rdma(copy, join(client, new_listener(first_address())).server);
}
END_TEST

START_TEST(dup2_closes_the_socket_that_it_replaces)
{
	const struct link link = new_link();
	int ends[2];

	assert_ok(pipe(ends));
	ck_assert_int_eq(dup2(ends[1], link.client), link.client);
	put_text(link.client, "piped");
	expect_text(ends[0], "piped");
	expect_end(link.server);
}
END_TEST

static int read_byte(void *fd)
{
	char byte;

	return (int)read(*(int *)fd, &byte, 1);
}

START_TEST(blocking_is_switched_by_fcntl_and_ioctl)
{
	struct link link = new_link();
	struct background reader;

	assert_ok(fcntl64(link.server, F_SETFL, O_NONBLOCK));
	assert_flags(link.server, SOCK_NONBLOCK);
	assert_ok(ioctl(link.client, FIONBIO, &(int){ 1 }));
	assert_flags(link.client, SOCK_NONBLOCK);
	assert_ok(ioctl(link.server, FIONBIO, &(int){ 0 }));
	assert_ok(fcntl(link.server, F_SETFD, FD_CLOEXEC));
	assert_flags(link.server, SOCK_CLOEXEC);

	background_start(&reader, read_byte, &link.server);
	let_other_threads_run(50);
	ck_assert(!reader.returned);
	put_text(link.client, "x");
	ck_assert_int_eq(background_finish(&reader), 1);
}
END_TEST

static int unread(int fd)
{
	int count = -1;

	assert_ok(ioctl(fd, FIONREAD, &count));
	return count;
}

START_TEST(fionread_counts_and_fstat_shows_a_socket)
{
	const struct link link = new_link();
	struct stat status;

	ck_assert_int_eq(unread(link.server), 0);
	put_text(link.client, "seven..");
	await_input(link.server);
	ck_assert_int_eq(unread(link.server), 7);
	expect_text(link.server, "seven");
	ck_assert_int_eq(unread(link.server), 2);
	assert_fails(ioctl(link.server, FIONREAD, NULL), EFAULT);

	assert_ok(fstat(link.server, &status));
	ck_assert(S_ISSOCK(status.st_mode));
	ck_assert_int_eq(get_option(link.server, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
}
END_TEST

static int await_input_on(void *fd)
{
	await_input(*(int *)fd);
	return 0;
}

/*
 * Once poll() has slept on a moved socket, the process keeps a wake-up fd. Once it has been asked
 * about many direct sockets, the thread keeps a watcher. A poll() with a short time-out may end
 * before it sleeps, so the first of these needs a second thread.
 */
static void open_descriptors_that_poll_keeps(struct link link)
{
	struct background sleeper;
	struct pollfd many[64];

	background_start(&sleeper, await_input_on, &link.server);
	if (!checks_expectations())
		background_await_sleep(&sleeper, SYS_ppoll);
	put_text(link.client, "x");
	background_finish(&sleeper);
	expect_text(link.server, "x");

	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = (struct pollfd){ link.server, POLLIN, 0 };
	assert_ok(poll(many, ARRAY_SIZE(many), 0));
}

START_TEST(closing_gives_every_descriptor_back)
{
	const struct link first = new_link();
	struct descriptor_list before;
	struct link link;
	int set;

	open_descriptors_that_poll_keeps(first);
	before = list_descriptors();
	link = join(new_socket(AF_INET, SOCK_STREAM), first.listener);
	set = new_set_with(link.client, EPOLLIN);
	assert_talk_by_rdma(link.client, link.server);
	assert_ok(close(link.client));
	assert_ok(close(link.server));
	assert_ok(close(set));
	for (int waited_ms = 0; count_descriptors("") > before.count; waited_ms += 10) {
		require(waited_ms < WAIT_LIMIT_MS, "a descriptor has leaked:\n%s",
			descriptors_opened_since(&before).text);
		usleep(10000);
	}
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_test(tests, accept4_sets_its_flags);
	tcase_add_test(tests, copies_share_the_connection_until_the_last_is_closed);
	tcase_add_test(tests, a_copy_from_before_connecting_is_connected_too);
	tcase_add_test(tests, dup2_closes_the_socket_that_it_replaces);
	tcase_add_test(tests, blocking_is_switched_by_fcntl_and_ioctl);
	tcase_add_test(tests, fionread_counts_and_fstat_shows_a_socket);
	tcase_add_test(tests, closing_gives_every_descriptor_back);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_common_tests(tests);
}

const struct test_suite direct_descriptors_suite = { "direct_descriptors", FABRIC_DEVICES,
						     add_direct_tests, true };
const struct test_suite descriptors_suite = { "descriptors", FABRIC_DEVICES, add_moved_tests,
					      true };
