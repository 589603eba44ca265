// SPDX-License-Identifier: BSD-2-Clause
/* riomap(), riounmap() and riowrite(). */
#include <stdlib.h>

#include "common.h"

#define SIZE 200000

static uint8_t target[SIZE];
static uint8_t source[SIZE];

/* The client may write to this many of the server's regions. */
static struct ends open_with_table(int size)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM);
	struct ends ends;

	set_number(client, SOL_RDMA, RDMA_IOMAPSIZE, size);
	ends = connect_ends(client, listener);
	assert_ok(rclose(listener));
	memset(target, 0, sizeof(target));
	fill_pattern(source, sizeof(source), 0);
	return ends;
}

static void pass_byte(int from, int to)
{
	send_pattern(from, 0, 1, 1);
	expect_pattern(to, 0, 1);
}

START_TEST(writes_are_in_place_before_later_data)
{
	const struct ends ends = open_with_table(1);
	const off_t offset = riomap(ends.server, target, SIZE, PROT_WRITE, 0, -1);

	ck_assert(offset == (off_t)(uintptr_t)target);
	pass_byte(ends.server, ends.client);
	/* More than the ring holds, and the server reads nothing meanwhile. */
	ck_assert_uint_eq(riowrite(ends.client, source, SIZE, offset, 0), SIZE);
	pass_byte(ends.client, ends.server);
	ck_assert_mem_eq(target, source, SIZE);
	close_ends(ends);
}
END_TEST

START_TEST(a_write_spans_regions_and_stops_at_their_end)
{
	const struct ends ends = open_with_table(2);

	ck_assert_int_eq(riomap(ends.server, target + 500, 100, PROT_WRITE, 0, 1000), 1000);
	ck_assert_int_eq(riomap(ends.server, target, 100, PROT_WRITE, 0, 1100), 1100);
	pass_byte(ends.server, ends.client);
	ck_assert_uint_eq(riowrite(ends.client, source, 500, 1050, 0), 150);
	ck_assert_uint_eq(riowrite(ends.client, source, 500, 999, 0), 0);
	pass_byte(ends.client, ends.server);
	ck_assert_mem_eq(target + 550, source, 50);
	ck_assert_mem_eq(target, source + 50, 100);
	ck_assert_uint_eq(target[100] | target[549] | target[600], 0);
	close_ends(ends);
}
END_TEST

START_TEST(the_peers_table_limits_the_regions)
{
	const struct ends ends = open_with_table(1);

	assert_fails(riomap(ends.client, source, 10, PROT_WRITE, 0, 0), ENOMEM);
	assert_ok(riomap(ends.server, target, 10, PROT_WRITE, 0, 0));
	assert_fails(riomap(ends.server, target + 10, 10, PROT_WRITE, 0, 10), ENOMEM);
	ck_assert_int_eq(riomap(ends.server, target + 20, 10, PROT_NONE, 0, 20), 20);
	pass_byte(ends.server, ends.client);
	ck_assert_uint_eq(riowrite(ends.client, source, 10, 20, 0), 0);
	assert_ok(riounmap(ends.server, target + 20, 10));
	close_ends(ends);
}
END_TEST

/* Upstream never returns the credit of a mapping, and stalls after a queue's worth. */
START_TEST(an_entry_can_be_used_again_and_again)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM);
	struct ends ends;

	set_number(client, SOL_RDMA, RDMA_IOMAPSIZE, 1);
	set_number(client, SOL_RDMA, RDMA_RQSIZE, 16);
	ends = connect_ends(client, listener);
	for (uint8_t round = 1; round <= 40; round++) {
		ck_assert_int_eq(riomap(ends.server, target + round, 1, PROT_WRITE, 0, round),
				 round);
		pass_byte(ends.server, ends.client);
		ck_assert_uint_eq(riowrite(ends.client, &round, 1, round, 0), 1);
		pass_byte(ends.client, ends.server);
		ck_assert_uint_eq(target[round], round);
		assert_ok(riounmap(ends.server, target + round, 1));
	}
	close_ends(ends);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(an_unmapped_buffer_is_out_of_reach)
{
	const struct ends ends = open_with_table(1);

	assert_ok(riomap(ends.server, target, 100, PROT_WRITE, 0, 0));
	pass_byte(ends.server, ends.client);
	assert_ok(riounmap(ends.server, target, 100));
	ck_assert_uint_eq(riowrite(ends.client, source, 100, 0, 0), 100);
	ck_assert(await_events(ends.client, POLLRDHUP) & POLLRDHUP);
	ck_assert_uint_eq(target[0], 0);
	close_ends(ends);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
	const struct ends ends = open_with_table(1);
	const int fresh = open_socket(AF_INET, SOCK_STREAM);
	const int datagram = open_socket(AF_INET, SOCK_DGRAM);

	assert_fails(riomap(ends.server, target, 10, PROT_READ, 0, 0), EINVAL);
	assert_fails(riomap(ends.server, NULL, 10, PROT_WRITE, 0, 0), EINVAL);
	assert_fails(riomap(ends.server, target, 0, PROT_WRITE, 0, 0), EINVAL);
	assert_fails(riomap(ends.server, target, (size_t)1 << 32, PROT_WRITE, 0, 0), EINVAL);
	assert_fails(riomap(ends.server, target, 10, PROT_WRITE, 0, -2), EINVAL);
	assert_fails(riomap(fresh, target, 10, PROT_WRITE, 0, 0), ENOTCONN);
	assert_fails(riomap(datagram, target, 10, PROT_WRITE, 0, 0), EOPNOTSUPP);
	assert_fails(riowrite(fresh, source, 10, 0, 0), EPIPE);
	assert_fails(riowrite(-1, source, 10, 0, 0), EBADF);
	assert_ok(riomap(ends.server, target, 10, PROT_WRITE, 0, 0));
	assert_fails(riounmap(ends.server, target, 9), EINVAL);
	assert_ends_work(ends);
	assert_ok(rclose(fresh));
	assert_ok(rclose(datagram));
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, writes_are_in_place_before_later_data);
	tcase_add_test(tests, a_write_spans_regions_and_stops_at_their_end);
	tcase_add_test(tests, the_peers_table_limits_the_regions);
	tcase_add_test(tests, an_entry_can_be_used_again_and_again);
	tcase_add_test(tests, an_unmapped_buffer_is_out_of_reach);
	tcase_add_test(tests, bad_arguments_are_refused);
}

const struct test_suite iomap_suite = { "iomap", FABRIC_DEVICES, add_tests, false };
