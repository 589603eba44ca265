// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "common/ip_header.h"
#include "common/macros.h"
#include "unit.h"

static const struct {
	int family;
	size_t src_offset;
	uint8_t wire[36];
} samples[] = {
	{ AF_INET, 16, { 0, 0x40, 0x12, 0x34, [16] = 192, 0, 2, 1, [32] = 192, 0, 2, 2 } },
	{ AF_INET6, 4, { 0, 0x60, 0x12, 0x34, 0x20, 0x01, [19] = 1, 0x20, 0x01, [35] = 2 } },
};

START_TEST(a_header_is_built_and_parsed)
{
	const uint8_t *hosts = samples[_i].wire + samples[_i].src_offset;
	union sockaddr_any src = sockaddr_from_host(samples[_i].family, hosts);
	union sockaddr_any dst = sockaddr_from_host(samples[_i].family, hosts + 16);
	union sockaddr_any from;
	union sockaddr_any to;
	struct ip_header header;

	sockaddr_set_port(&src, htobe16(0x1234));
	sockaddr_set_port(&dst, htobe16(7471));
	header = ip_header_build(&src, &dst);
	ck_assert_mem_eq(&header, samples[_i].wire, 36);

	ck_assert_int_eq(ip_header_parse(samples[_i].wire, 36, &from, &to), 0);
	ck_assert(sockaddr_same_host(&from, &src) && sockaddr_same_host(&to, &dst));
	ck_assert_uint_eq(be16toh(sockaddr_port(&from.sa)), 0x1234);
	ck_assert_uint_eq(sockaddr_port(&to.sa), 0);
	ck_assert_ptr_null(ip_header_objection(samples[_i].wire, 36));
}
END_TEST

START_TEST(each_flaw_has_its_error)
{
	union sockaddr_any src;
	union sockaddr_any dst;

	ck_assert_int_eq(ip_header_parse(samples[0].wire, 35, &src, &dst), -EMSGSIZE);
	ck_assert_int_eq(ip_header_parse((uint8_t[36]){ 1, 0x40 }, 36, &src, &dst),
			 -EPROTONOSUPPORT);
	ck_assert_int_eq(ip_header_parse((uint8_t[36]){ 0, 0x04 }, 36, &src, &dst), -EAFNOSUPPORT);
}
END_TEST

START_TEST(short_data_is_judged_as_if_padded)
{
	ck_assert_ptr_null(ip_header_objection((uint8_t[]){ 1 }, 0));
	ck_assert_ptr_null(ip_header_objection((uint8_t[]){ 0, 0x50 }, 2));
	ck_assert_ptr_nonnull(ip_header_objection((uint8_t[]){ 1 }, 1));
	ck_assert_ptr_nonnull(ip_header_objection((uint8_t[]){ 0, 0x40 }, 2));
	ck_assert_ptr_nonnull(ip_header_objection((uint8_t[]){ 0, 0x6f }, 2));
}
END_TEST

void add_ip_header_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_header_is_built_and_parsed, 0, ARRAY_SIZE(samples));
	tcase_add_test(tests, each_flaw_has_its_error);
	tcase_add_test(tests, short_data_is_judged_as_if_padded);
}
