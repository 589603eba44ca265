// SPDX-License-Identifier: BSD-2-Clause
#include "common/sockaddr.h"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

#include "unit.h"

START_TEST(only_three_families_have_a_size)
{
	for (int family = 0; family <= UINT16_MAX; family++) {
		const struct sockaddr addr = { .sa_family = (sa_family_t)family };
		const socklen_t size = sockaddr_size(&addr);

		if (size || family == AF_INET || family == AF_INET6 || family == AF_IB)
			ck_assert_uint_eq(size, family == AF_INET    ? 16
						: family == AF_INET6 ? 28
						: family == AF_IB    ? 48
								     : 0);
	}
	ck_assert_uint_eq(sockaddr_size(NULL), 0);
}
END_TEST

START_TEST(a_service_id_is_the_port_space_and_the_port)
{
	union sockaddr_any addr = { .ib.sib_family = AF_IB };

	sockaddr_ib_set_service(&addr.ib, RDMA_PS_TCP, htons(7174));
	ck_assert_uint_eq(be64toh(addr.ib.sib_sid), 0x01061c06);
	ck_assert_uint_eq(be64toh(addr.ib.sib_sid_mask), UINT64_MAX);
	ck_assert_uint_eq(ntohs(sockaddr_port(&addr.sa)), 7174);

	sockaddr_ib_set_service(&addr.ib, RDMA_PS_IB, 0);
	ck_assert_uint_eq(be64toh(addr.ib.sib_sid), RDMA_IB_PS_IB);
	ck_assert_uint_eq(be64toh(addr.ib.sib_sid_mask), RDMA_IB_IP_PS_MASK);
}
END_TEST

START_TEST(addresses_are_formatted_whole)
{
	static const char longest[] = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff";
	union sockaddr_any addr = { .in = { .sin_family = AF_INET, .sin_port = htons(80) } };
	struct sockaddr_text result;

	inet_pton(AF_INET, "192.0.2.1", &addr.in.sin_addr);
	result = sockaddr_format(&addr.sa);
	ck_assert_str_eq(result.text, "192.0.2.1:80");

	addr.ib = (struct sockaddr_ib){ .sib_family = AF_IB, .sib_sid = htobe64(0x0106ffff) };
	inet_pton(AF_INET6, longest, &addr.ib.sib_addr);
	result = sockaddr_format(&addr.sa);
	ck_assert_str_eq(result.text, "gid [ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535");

	result = sockaddr_format(NULL);
	ck_assert_str_eq(result.text, "none");
}
END_TEST

START_TEST(the_gid_helpers_tell_wildcard_from_loopback)
{
	struct ib_addr any;
	struct ib_addr loopback;
	struct ib_addr other;

	ib_addr_set(&any, 0, 0, 0, 0);
	ib_addr_set(&loopback, 0, 0, 0, htonl(1));
	ib_addr_set(&other, htonl(0xfe800000), 0, 0, htonl(1));
	ck_assert(ib_addr_any(&any) && !ib_addr_any(&loopback) && !ib_addr_any(&other));
	ck_assert(!ib_addr_loopback(&any) && ib_addr_loopback(&loopback));
	ck_assert(!ib_addr_loopback(&other));
	ck_assert_int_lt(ib_addr_cmp(&loopback, &other), 0);
	ck_assert_uint_eq(other.sib_raw[0], 0xfe);
}
END_TEST

void add_sockaddr_tests(TCase *tests)
{
	tcase_add_test(tests, only_three_families_have_a_size);
	tcase_add_test(tests, a_service_id_is_the_port_space_and_the_port);
	tcase_add_test(tests, addresses_are_formatted_whole);
	tcase_add_test(tests, the_gid_helpers_tell_wildcard_from_loopback);
}
