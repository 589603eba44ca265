// SPDX-License-Identifier: BSD-2-Clause
/* SOL_RDMA options, buffer sizes and the configuration files. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common.h"
#include "injection.h"

static void choose_smallest(int fd)
{
	set_number(fd, SOL_RDMA, RDMA_SQSIZE, 0);
	set_number(fd, SOL_RDMA, RDMA_RQSIZE, 0);
	set_number(fd, SOL_SOCKET, SO_SNDBUF, 0);
	set_number(fd, SOL_SOCKET, SO_RCVBUF, 0);
}

static void assert_traffic_passes(struct ends ends)
{
	assert_pattern_passes(ends.client, ends.server, 300, 1);
	assert_pattern_passes(ends.server, ends.client, 50000, 7001);
	close_ends(ends);
}

START_TEST(the_smallest_sizes_work_and_are_inherited)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM);
	struct ends ends;

	choose_smallest(listener);
	choose_smallest(client);
	ends = connect_ends(client, listener);
	ck_assert_int_eq(get_number(ends.server, SOL_RDMA, RDMA_SQSIZE), 16);
	ck_assert_int_eq(get_number(ends.server, SOL_RDMA, RDMA_RQSIZE), 16);
	ck_assert_int_eq(get_number(ends.server, SOL_SOCKET, SO_RCVBUF), 4096);
	assert_fails(rsetsockopt(client, SOL_RDMA, RDMA_SQSIZE, &(int){ 32 }, sizeof(int)), EINVAL);
	assert_traffic_passes(ends);
	assert_ok(rclose(listener));
}
END_TEST

static int query_small_device(struct ibv_context *verbs, struct ibv_device_attr *attr)
{
	const int ret = real_verbs.query_device(verbs, attr);

	attr->max_qp_wr = 40;
	return ret;
}

static struct ibv_qp *create_without_inline(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp *qp = NULL;

	errno = EINVAL;
	if (!attr->cap.max_inline_data && attr->cap.max_send_wr <= 40 &&
	    attr->cap.max_recv_wr <= 40)
		qp = real_verbs.create_qp(pd, attr);
	attr->cap.max_inline_data = 0;
	return qp;
}

START_TEST(sizes_adapt_to_a_small_device_without_inline_data)
{
	struct ends ends;

	injected_verbs.query_device = query_small_device;
	injected_verbs.create_qp = create_without_inline;
	ends = open_ends();
	ck_assert_int_eq(get_number(ends.client, SOL_RDMA, RDMA_INLINE), 0);
	ck_assert_int_lt(get_number(ends.client, SOL_RDMA, RDMA_RQSIZE), 40);
	assert_traffic_passes(ends);
	inject_reset();
}
END_TEST

START_TEST(absurd_sizes_are_cut)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM);

	set_number(client, SOL_RDMA, RDMA_INLINE, INT_MAX);
	set_number(client, SOL_RDMA, RDMA_IOMAPSIZE, 700);
	ck_assert_int_eq(get_number(client, SOL_RDMA, RDMA_IOMAPSIZE), 512);
	set_number(client, SOL_RDMA, RDMA_IOMAPSIZE, -1);
	ck_assert_int_eq(get_number(client, SOL_RDMA, RDMA_IOMAPSIZE), 32512);
	assert_fails(rsetsockopt(client, SOL_RDMA, RDMA_SQSIZE, "x", 1), EINVAL);
	assert_fails(rsetsockopt(client, SOL_RDMA, 99, &client, sizeof(int)), ENOPROTOOPT);
	assert_traffic_passes(connect_ends(client, listener));
	assert_ok(rclose(listener));
}
END_TEST

static void write_setting(const char *name, const char *text)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/etc/rdma/rsocket/%s", name);
	file = text ? fopen(path, "we") : NULL;
	if (text)
		require(file && fputs(text, file) >= 0 && !fclose(file), "cannot write %s", path);
	else
		assert_ok(remove(path));
}

/* The guest's writes to /etc stay in its memory. */
START_TEST(the_files_set_the_defaults)
{
	int fd;

	mkdir("/etc/rdma", 0755);
	mkdir("/etc/rdma/rsocket", 0755);
	write_setting("mem_default", "\xef\xbb\xbf 65536\r\n");
	write_setting("iomap_size", "256\n");
	write_setting("rqsize_default", "many\n");
	fd = open_socket(AF_INET, SOCK_STREAM);
	write_setting("mem_default", NULL);
	write_setting("iomap_size", NULL);
	write_setting("rqsize_default", NULL);
	ck_assert_int_eq(get_number(fd, SOL_SOCKET, SO_RCVBUF), 65536);
	ck_assert_int_eq(get_number(fd, SOL_RDMA, RDMA_IOMAPSIZE), 256);
	ck_assert_int_eq(get_number(fd, SOL_RDMA, RDMA_RQSIZE), 384);
	assert_ok(rclose(fd));
}
END_TEST

/* Upstream cuts such a send into six, and the peer's device acknowledges each. */
START_TEST(a_send_of_64_kib_is_one_work_request_for_each_buffer)
{
	const struct verb_counts *counts = count_verbs();
	const struct ends ends = open_ends();
	long fewest = LONG_MAX;

	/* Other requests come in between while the rings grow, and whenever a timer is due. */
	for (int round = 0; round < 8; round++) {
		const long before = counts->sends;

		send_pattern(ends.client, 0, 65536, 65536);
		if (counts->sends - before < fewest)
			fewest = counts->sends - before;
		expect_pattern(ends.server, 0, 65536);
	}
	/* Two summaries enclose the send, and on iWARP a read follows. */
	ck_assert_int_le(fewest, 2 + 2 + fabric_has(FABRIC_IWARP));
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_smallest_sizes_work_and_are_inherited);
	tcase_add_test(tests, sizes_adapt_to_a_small_device_without_inline_data);
	tcase_add_test(tests, absurd_sizes_are_cut);
	tcase_add_test(tests, the_files_set_the_defaults);

	tcase_add_test(tests, a_send_of_64_kib_is_one_work_request_for_each_buffer);
}

const struct test_suite sizes_suite = { "sizes", FABRIC_DEVICES, add_tests, true };
