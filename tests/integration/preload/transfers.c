// SPDX-License-Identifier: BSD-2-Clause
/* Every call that moves data. */
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "fortified.h"
#include "sockets.h"
#include "suites.h"

/* More than an rsocket's buffer. The pattern goes on where the file starts again. */
#define FILE_SIZE (5 * PATTERN_PERIOD)

START_TEST(each_pair_of_calls_carries_text)
{
	const struct link link = new_link();
	const int64_t before = tcp_bytes(link.server);
	char got[5] = "";
	struct iovec out[] = { { "ab", 2 }, { "cd", 2 } };
	struct iovec in[] = { { got, 1 }, { got + 1, 3 } };
	struct msghdr message = { .msg_iov = out, .msg_iovlen = 2 };

	ck_assert_int_eq(writev(link.client, out, 2), 4);
	ck_assert_int_eq(readv(link.server, in, 2), 4);
	ck_assert_str_eq(got, "abcd");
	ck_assert_int_eq(send(link.client, "efgh", 4, MSG_NOSIGNAL), 4);
	ck_assert_int_eq(recv(link.server, got, 4, MSG_PEEK | MSG_WAITALL), 4);
	ck_assert_str_eq(got, "efgh");
	expect_text(link.server, "efgh");
	ck_assert_int_eq(sendto(link.client, "ijkl", 4, 0, NULL, 0), 4);
	ck_assert_int_eq(recvfrom(link.server, got, 4, MSG_WAITALL, NULL, NULL), 4);
	ck_assert_str_eq(got, "ijkl");
	ck_assert_int_eq(sendmsg(link.client, &message, 0), 4);
	message.msg_iov = in;
	ck_assert_int_eq(recvmsg(link.server, &message, MSG_WAITALL), 4);
	ck_assert_str_eq(got, "abcd");
	assert_no_tcp_since(link.server, before);
}
END_TEST

START_TEST(several_messages_pass_in_one_call)
{
	const struct link link = new_link();
	const int64_t before = tcp_bytes(link.server);
	char got[10] = "";
	struct iovec pieces[] = { { "one", 3 }, { "two", 3 }, { got + 6, 3 } };
	struct mmsghdr messages[3] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &pieces[i], .msg_iovlen = 1 };
	ck_assert_int_eq(sendmmsg(link.client, messages, 2, 0), 2);
	ck_assert_uint_eq(messages[1].msg_len, 3);
	ck_assert_int_eq(recv(link.server, (char[6]){ 0 }, 6, MSG_PEEK | MSG_WAITALL), 6);
	pieces[0] = (struct iovec){ got, 2 };
	pieces[1] = (struct iovec){ got + 2, 4 };
	ck_assert_int_eq(recvmmsg(link.server, messages, 3, MSG_WAITFORONE, NULL), 2);
	ck_assert_uint_eq(messages[0].msg_len, 2);
	ck_assert_uint_eq(messages[1].msg_len, 4);
	ck_assert_str_eq(got, "onetwo");
	assert_fails(recvmmsg(link.server, messages, 3, MSG_DONTWAIT, NULL), EAGAIN);
	assert_no_tcp_since(link.server, before);
}
END_TEST

static int new_file(void)
{
	const int file = memfd_create("content", 0);

	put_pattern(file, 0, FILE_SIZE);
	assert_ok((int)lseek(file, 0, SEEK_SET));
	return file;
}

static int receive_content(void *fd)
{
	return take_pattern(*(int *)fd, 0, FILE_SIZE) == FILE_SIZE;
}

START_TEST(sendfile_keeps_both_kinds_of_position)
{
	struct link link = new_link();
	const int file = new_file();
	struct background reader;
	off_t position = 1000;
	off64_t wide = 200000;

	background_start(&reader, receive_content, &link.server);
	ck_assert_int_eq(sendfile(link.client, file, NULL, 1000), 1000);
	ck_assert_int_eq(sendfile(link.client, file, &position, 199000), 199000);
	ck_assert_int_eq(position, 200000);
	ck_assert_int_eq(sendfile64(link.client, file, &wide, FILE_SIZE), FILE_SIZE - 200000);
	ck_assert_int_eq(wide, FILE_SIZE);
	ck_assert_int_eq(sendfile64(link.client, file, &wide, 1), 0);
	ck_assert_int_eq(lseek(file, 0, SEEK_CUR), 1000);
	ck_assert(background_finish(&reader));
	assert_fails((int)sendfile(link.client, -1, NULL, 1), EBADF);
}
END_TEST

START_TEST(a_short_sendfile_goes_on_where_it_stopped)
{
	const struct link link = new_link();
	const int file = new_file();
	size_t total = 0;
	ssize_t sent;

	assert_ok(fcntl(link.client, F_SETFL, O_NONBLOCK));
	while ((sent = sendfile(link.client, file, NULL, FILE_SIZE)) >= 0) {
		total += (size_t)sent;
		if (!(total % FILE_SIZE))
			assert_ok((int)lseek(file, 0, SEEK_SET));
	}
	require(errno == EAGAIN, "sendfile: %m");
	expect_pattern(link.server, 0, total);
	assert_ok(fcntl(link.client, F_SETFL, 0));
	ck_assert_int_eq(sendfile(link.client, file, NULL, 1), 1);
	expect_pattern(link.server, total, 1);
}
END_TEST

START_TEST(a_receive_times_out_as_its_option_says)
{
	const struct timeval limit = { .tv_usec = 10000 };
	const struct link link = new_link();
	char got[4];

	assert_ok(setsockopt(link.server, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	assert_fails((int)read(link.server, got, 1), EAGAIN);
	put_text(link.client, "x");
	await_input(link.server);
	ck_assert_int_eq(recv(link.server, got, sizeof(got), MSG_WAITALL), 1);
}
END_TEST

START_TEST(a_stream_can_be_reopened_on_a_file)
{
	const struct link link = new_link();
	FILE *stream = fdopen(link.client, "w");
	const int file = memfd_create("reopened", 0);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	ck_assert_int_ge(fputs("for the peer", stream), 0);
	ck_assert_ptr_eq(freopen(path, "w", stream), stream);
	ck_assert_int_ge(fputs("for the file", stream), 0);
	assert_ok(fclose(stream));
	expect_text(file, "for the file");
	expect_text(link.server, "for the peer");
	expect_end(link.server);
}
END_TEST

START_TEST(stdio_reads_writes_and_closes)
{
	const struct link link = new_link();
	FILE *out = fdopen(link.client, "w");
	FILE *in = fdopen(link.server, "r");
	char line[16];

	ck_assert_int_eq(fileno(out), link.client);
	ck_assert_int_eq(fprintf(out, "line %d\n", 1), 7);
	assert_ok(fclose(out));
	assert_fails(fcntl(link.client, F_GETFD), EBADF);
	ck_assert_pstr_eq(fgets(line, sizeof(line), in), "line 1\n");
	ck_assert_ptr_null(fgets(line, sizeof(line), in));
	ck_assert(feof(in));
	assert_ok(fclose(in));
}
END_TEST

START_TEST(reopening_a_stream_is_refused)
{
	const struct link link = new_link();
	FILE *stream = fdopen(link.client, "w");

	ck_assert_int_ge(fputs("for the peer", stream), 0);
	assert_fails_null(freopen("/dev/null", "w", stream), EOPNOTSUPP);
	assert_ok(fclose(stream));
	expect_text(link.server, "for the peer");
	expect_end(link.server);
}
END_TEST

enum {
	FORTIFIED_READS = 3,
	FORTIFIED_CALLS = 5,
};

/* Asks for one byte or one descriptor. */
static ssize_t call_fortified(int which, int fd, char *byte, bool has_room)
{
	struct pollfd request = { fd, POLLIN, 0 };
	const size_t room = sizeof(request) - !has_room;

	switch (which) {
	case 0:
		return __read_chk(fd, byte, 1, has_room);
	case 1:
		return __recv_chk(fd, byte, 1, has_room, 0);
	case 2:
		return __recvfrom_chk(fd, byte, 1, has_room, 0, NULL, NULL);
	case 3:
		return __poll_chk(&request, 1, WAIT_LIMIT_MS, room) == 1 &&
		       request.revents == POLLIN;
	default:
		return __ppoll_chk(&request, 1, NULL, NULL, room) == 1 && request.revents == POLLIN;
	}
}

START_TEST(fortified_calls_reach_the_connection)
{
	const struct link link = new_link();
	const int64_t before = tcp_bytes(link.server);

	put_text(link.client, "abcd");
	for (int which = 0; which < FORTIFIED_CALLS; which++) {
		char byte = 0;

		ck_assert_int_eq(call_fortified(which, link.server, &byte, true), 1);
		ck_assert_int_eq(byte, which < FORTIFIED_READS ? 'a' + which : 0);
	}
	assert_no_tcp_since(link.server, before);
}
END_TEST

START_TEST(fortified_calls_still_catch_an_overflow)
{
	const int fd = new_socket(AF_INET, SOCK_STREAM);
	char byte;

	close(STDERR_FILENO);
	call_fortified(_i, fd, &byte, false);
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_test(tests, each_pair_of_calls_carries_text);
	tcase_add_test(tests, several_messages_pass_in_one_call);
	tcase_add_test(tests, sendfile_keeps_both_kinds_of_position);
	tcase_add_test(tests, a_short_sendfile_goes_on_where_it_stopped);
	tcase_add_test(tests, a_receive_times_out_as_its_option_says);
	tcase_add_test(tests, stdio_reads_writes_and_closes);
	tcase_add_test(tests, fortified_calls_reach_the_connection);
	tcase_add_loop_test_raise_signal(tests, fortified_calls_still_catch_an_overflow, SIGABRT, 0,
					 FORTIFIED_CALLS);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, reopening_a_stream_is_refused);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, a_stream_can_be_reopened_on_a_file);
}

const struct test_suite direct_transfers_suite = { "direct_transfers", FABRIC_DEVICES,
						   add_direct_tests, true };
const struct test_suite transfers_suite = { "transfers", FABRIC_DEVICES, add_moved_tests, true };
