// SPDX-License-Identifier: BSD-2-Clause
/* rdma_parse_ip_header() on data that is laid out by hand. */
#include <stdlib.h>

#include "helpers.h"

#define PORT 0x1234

static struct wire_header sample(void)
{
	return wire_header(parse_address("192.0.2.7", PORT), parse_address("192.0.2.9", 0));
}

START_TEST(it_gives_both_addresses_and_the_source_port)
{
	union address source = parse_address(_i ? "2001:db8::7" : "192.0.2.7", PORT);
	union address destination = parse_address(_i ? "2001:db8::9" : "192.0.2.9", 0);
	struct wire_header header = wire_header(source, destination);
	/* The header lies at an odd address, with nothing readable behind it. */
	uint8_t *block = malloc(1 + sizeof(header));
	union address from, to;

	ck_assert_ptr_nonnull(block);
	/* The low four bits are reserved. */
	header.bytes[1] |= 0x0f;
	memcpy(block + 1, &header, sizeof(header));
	memset(&from, 0xff, sizeof(from));
	memset(&to, 0xff, sizeof(to));
	assert_ok(rdma_parse_ip_header(block + 1, sizeof(header), &from.storage, &to.storage));
	ck_assert_mem_eq(&from, &source, address_size(&source.sa));
	ck_assert_mem_eq(&to, &destination, address_size(&destination.sa));
	free(block);
}
END_TEST

START_TEST(either_result_may_be_left_out)
{
	struct wire_header header = sample();
	union address address;

	assert_ok(rdma_parse_ip_header(&header, sizeof(header), NULL, NULL));
	assert_ok(rdma_parse_ip_header(&header, sizeof(header), &address.storage, NULL));
	assert_host(&address.sa, parse_address("192.0.2.7", 0));
	assert_ok(rdma_parse_ip_header(&header, sizeof(header), NULL, &address.storage));
	assert_host(&address.sa, parse_address("192.0.2.9", 0));
}
END_TEST

static void assert_refused(const void *data, size_t length, int error)
{
	struct sockaddr_storage source = { .ss_family = AF_UNIX };
	struct sockaddr_storage destination = source;

	assert_fails(rdma_parse_ip_header(data, length, &source, &destination), error);
	require(source.ss_family == AF_UNIX && destination.ss_family == AF_UNIX,
		"a failed call wrote a result");
}

START_TEST(it_checks_the_length)
{
	struct wire_header header = sample();

	for (size_t length = 0; length < sizeof(header); length++)
		assert_refused(&header, length, EMSGSIZE);
	assert_refused(NULL, 0, EMSGSIZE);
	assert_refused(NULL, sizeof(header), EINVAL);
}
END_TEST

START_TEST(it_checks_both_versions)
{
	struct wire_header header = sample();

	for (int version = 1; version <= UINT8_MAX; version++) {
		header.bytes[0] = (uint8_t)version;
		assert_refused(&header, sizeof(header), EPROTONOSUPPORT);
	}
	header.bytes[0] = 0;
	for (int version = 0; version < 16; version++) {
		header.bytes[1] = (uint8_t)(version << 4);
		if (version != 4 && version != 6)
			assert_refused(&header, sizeof(header), EAFNOSUPPORT);
	}
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, it_gives_both_addresses_and_the_source_port, 0, 2);
	tcase_add_test(tests, either_result_may_be_left_out);
	tcase_add_test(tests, it_checks_the_length);
	tcase_add_test(tests, it_checks_both_versions);
}

const struct test_suite ip_header_suite = {
	.name = "ip_header",
	.add_tests = add_tests,
};
