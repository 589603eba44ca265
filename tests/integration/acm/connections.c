// SPDX-License-Identifier: BSD-2-Clause
/* Finding the daemon, and the connection that is kept between lookups. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helpers.h"
#include "mock.h"
#include "suites.h"

#define DESCRIPTOR_LIMIT 64

START_TEST(one_connection_serves_lookups_in_turn)
{
	const int inheritable = count_inheritable_descriptors();

	mock_start(_i);
	for (int i = 0; i < 3; i++)
		assert_lookup_works();
	ck_assert_int_eq(mock_connections(), 1);
	ck_assert_int_eq(count_inheritable_descriptors(), inheritable);
}
END_TEST

START_TEST(the_port_file_is_read_as_people_save_it)
{
	static const char *const forms[][2] = {
		{ "", "" },
		{ "", "\r\n" },
		{ "\xef\xbb\xbf", "\r\n" },
		{ "\n \t", " \n\n" },
	};
	char text[32];

	mock_start(TCP_SOCKET);
	snprintf(text, sizeof(text), "%s%u%s", forms[_i][0], mock_tcp_port(), forms[_i][1]);
	mock_write_port_file(text);
	assert_lookup_works();
}
END_TEST

START_TEST(a_file_without_a_port_means_the_unix_socket)
{
	static const char *const texts[] = { "", "0\n", "port\n", "-1\n", "65537\n", "1 2\n" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		mock_start(UNIX_SOCKET);
		mock_write_port_file(texts[i]);
		assert_lookup_works();
		mock_stop();
	}
}
END_TEST

/* A reader that stopped at a NUL, or at the end of its buffer, would find port 1 in each file. */
START_TEST(a_port_is_not_read_in_part)
{
	static const char *const commands[] = {
		"printf '1\\0002\\000' >$RDMACM_ACM_DIR/ibacm.port",
		"printf '%257s' 12 >$RDMACM_ACM_DIR/ibacm.port",
	};

	mock_start(UNIX_SOCKET);
	shell(commands[_i]);
	assert_lookup_works();
}
END_TEST

START_TEST(no_port_is_guessed)
{
	const union address usual = parse_address("127.0.0.1", 6125);
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_ok(bind(fd, &usual.sa, sizeof(usual.sin)));
	assert_ok(listen(fd, 1));
	set_acm_timeout(1000);
	expect_no_route(look_up(REMOTE_NODE, (struct rdma_addrinfo){ 0 }));
	ck_assert(!is_readable(fd, 0));
	close(fd);
}
END_TEST

START_TEST(the_connection_may_be_descriptor_0)
{
	const int input = dup(STDIN_FILENO);
	struct stat status;

	mock_start(_i);
	close(STDIN_FILENO);
	assert_lookup_works();
	assert_ok(fstat(STDIN_FILENO, &status));
	ck_assert(S_ISSOCK(status.st_mode));
	assert_lookup_works();
	ck_assert_int_eq(mock_connections(), 1);
	ck_assert_int_eq(dup2(input, STDIN_FILENO), STDIN_FILENO);
	close(input);
}
END_TEST

/* Runs in a child process, which reports through its exit status. */
static bool finds_route(void)
{
	struct rdma_addrinfo *list;
	bool found;

	if (rdma_getaddrinfo(REMOTE_NODE, SERVICE, NULL, &list))
		return false;
	found = list->ai_route;
	rdma_freeaddrinfo(list);
	return found;
}

static void serve_child(pid_t child, int lookups)
{
	for (int i = 0; i < lookups; i++) {
		const struct message request = mock_take();

		mock_answer(&request, numbered_path(0));
	}
	await_clean_exit(child);
}

START_TEST(a_child_leaves_the_connection_to_its_parent)
{
	pid_t child;

	mock_start(UNIX_SOCKET);
	assert_lookup_works();
	child = fork();
	if (!child)
		_exit(!finds_route());
	serve_child(child, 1);
	ck_assert_int_eq(mock_connections(), 2);
	assert_lookup_works();
	ck_assert_int_eq(mock_connections(), 2);
}
END_TEST

/*
 * The program closes every descriptor and reuses the numbers for sockets of its own, which the
 * library must neither close nor use.
 */
static bool survives_closing_everything(void)
{
	bool sound = finds_route();
	int ends[2];

	for (int fd = STDERR_FILENO + 1; fd < DESCRIPTOR_LIMIT; fd++)
		close(fd);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return false;
	for (int fd = ends[1] + 1; fd < DESCRIPTOR_LIMIT; fd++)
		dup2(ends[0], fd);

	sound = sound && finds_route() && !is_readable(ends[0], 0) && !is_readable(ends[1], 0);
	for (int fd = ends[0]; fd < DESCRIPTOR_LIMIT; fd++)
		sound = sound && fcntl(fd, F_GETFD) == 0;
	return sound;
}

START_TEST(a_program_may_close_every_descriptor)
{
	pid_t child;

	mock_start(UNIX_SOCKET);
	child = fork();
	if (!child)
		_exit(!survives_closing_everything());
	serve_child(child, 2);
	ck_assert_int_eq(mock_connections(), 2);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_mock_fixture(tests);
	tcase_add_loop_test(tests, one_connection_serves_lookups_in_turn, 0, TRANSPORTS);
	tcase_add_loop_test(tests, the_port_file_is_read_as_people_save_it, 0, 4);
	tcase_add_test(tests, a_file_without_a_port_means_the_unix_socket);
	tcase_add_loop_test(tests, a_port_is_not_read_in_part, 0, 2);
	tcase_add_test(tests, no_port_is_guessed);
	tcase_add_loop_test(tests, the_connection_may_be_descriptor_0, 0, TRANSPORTS);
	tcase_add_test(tests, a_child_leaves_the_connection_to_its_parent);
	tcase_add_test(tests, a_program_may_close_every_descriptor);
}

const struct test_suite connections_suite = { "connections", FABRIC_INFINIBAND, add_tests, false };
