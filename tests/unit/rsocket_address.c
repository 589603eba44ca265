// SPDX-License-Identifier: BSD-2-Clause
#include <arpa/inet.h>
#include <errno.h>

#include "rsocket/proto/address.h"
#include "unit.h"

#define assert_shown(addr, expected)                                           \
	do {                                                                   \
		const union sockaddr_any value = (addr);                       \
		const struct sockaddr_text shown = sockaddr_format(&value.sa); \
                                                                               \
		ck_assert_str_eq(shown.text, expected);                        \
	} while (0)

static union sockaddr_any at(const char *host, uint16_t port)
{
	const int family = strchr(host, ':') ? AF_INET6 : AF_INET;
	struct in6_addr bytes;
	union sockaddr_any addr;

	ck_assert_int_eq(inet_pton(family, host, &bytes), 1);
	addr = sockaddr_from_host(family, &bytes);
	sockaddr_set_port(&addr, htobe16(port));
	return addr;
}

static union sockaddr_any aimed(union sockaddr_any addr)
{
	address_wildcard_to_loopback(&addr);
	return addr;
}

START_TEST(only_ipv4_addresses_are_mapped)
{
	const union sockaddr_any v4 = at("192.0.2.1", 80);
	const union sockaddr_any mapped = at("::ffff:192.0.2.1", 80);
	const union sockaddr_any compatible = at("::192.0.2.1", 80);

	assert_shown(address_map(AF_INET6, &v4), "[::ffff:192.0.2.1]:80");
	assert_shown(address_map(AF_INET, &v4), "192.0.2.1:80");
	assert_shown(address_map(AF_INET6, &compatible), "[::192.0.2.1]:80");
	assert_shown(address_unmap(&mapped), "192.0.2.1:80");
	assert_shown(address_unmap(&v4), "192.0.2.1:80");
	assert_shown(address_unmap(&compatible), "[::192.0.2.1]:80");
}
END_TEST

START_TEST(a_wildcard_destination_means_loopback)
{
	assert_shown(address_wildcard(AF_INET, htobe16(80)), "0.0.0.0:80");
	assert_shown(address_wildcard(AF_INET6, htobe16(80)), "[::]:80");
	assert_shown(address_wildcard(AF_IB, htobe16(80)), "gid [::]:80");
	assert_shown(aimed(at("0.0.0.0", 80)), "127.0.0.1:80");
	assert_shown(aimed(at("::", 80)), "[::1]:80");
	assert_shown(aimed(at("192.0.2.1", 80)), "192.0.2.1:80");
}
END_TEST

START_TEST(equal_addresses_share_family_host_and_port)
{
	const union sockaddr_any addrs[] = { at("192.0.2.1", 80), at("192.0.2.1", 81),
					     at("192.0.2.2", 80), at("::ffff:192.0.2.1", 80) };

	for (int a = 0; a < 4; a++)
		for (int b = 0; b < 4; b++)
			ck_assert_int_eq(address_equals(&addrs[a], &addrs[b]), a == b);
}
END_TEST

static const struct {
	int family;
	socklen_t least;
} families[] = { { AF_INET, 16 }, { AF_INET6, 24 }, { AF_IB, 48 } };

START_TEST(an_address_needs_its_size_and_family)
{
	const int family = families[_i].family;
	const socklen_t least = families[_i].least;
	struct sockaddr_storage storage = { .ss_family = family };
	const struct sockaddr *given = (const void *)&storage;
	union sockaddr_any addr;

	for (socklen_t size = 0; size < 200; size++)
		require(address_import(family, given, size, &addr) ==
			(size >= least && size <= sizeof(storage) ? 0 : -EINVAL));
	ck_assert_int_eq(address_import(family, given, (socklen_t)-1, &addr), -EINVAL);
	ck_assert_int_eq(address_import(family, NULL, least, &addr), -EFAULT);
	storage.ss_family = AF_UNIX;
	ck_assert_int_eq(address_import(family, given, least, &addr), -EAFNOSUPPORT);
}
END_TEST

START_TEST(an_imported_address_is_unmapped_and_read_only_up_to_its_size)
{
	union sockaddr_any given = at("fe80::1", 80);
	union sockaddr_any addr;

	given.in6.sin6_scope_id = 7;
	ck_assert_int_eq(address_import(AF_INET6, &given.sa, 28, &addr), 0);
	ck_assert_uint_eq(addr.in6.sin6_scope_id, 7);
	ck_assert_int_eq(address_import(AF_INET6, &given.sa, 24, &addr), 0);
	ck_assert_uint_eq(addr.in6.sin6_scope_id, 0);
	given = at("::ffff:192.0.2.1", 80);
	ck_assert_int_eq(address_import(AF_INET6, &given.sa, 28, &addr), 0);
	assert_shown(addr, "192.0.2.1:80");
}
END_TEST

START_TEST(an_exported_address_is_cut_to_the_room_given)
{
	const union sockaddr_any addr = at("192.0.2.1", 80);
	const union sockaddr_any mapped = at("::ffff:192.0.2.1", 80);
	union sockaddr_any to;
	socklen_t size;

	for (socklen_t room = 0; room <= sizeof(to); room++) {
		union sockaddr_any expected;

		memset(&to, 0xaa, sizeof(to));
		memset(&expected, 0xaa, sizeof(expected));
		memcpy(&expected, &mapped, room < 28 ? room : 28);
		size = room;
		ck_assert_int_eq(address_export(AF_INET6, &addr, &to.sa, &size), 0);
		ck_assert_uint_eq(size, 28);
		ck_assert_mem_eq(&to, &expected, sizeof(to));
	}
	ck_assert_int_eq(address_export(AF_INET, &addr, &to.sa, NULL), -EFAULT);
	ck_assert_int_eq(address_export(AF_INET, &addr, NULL, &size), -EFAULT);
	size = (socklen_t)-1;
	ck_assert_int_eq(address_export(AF_INET, &addr, &to.sa, &size), -EINVAL);
	size = 0;
	ck_assert_int_eq(address_export(AF_INET, &addr, NULL, &size), 0);
	ck_assert_uint_eq(size, 16);
}
END_TEST

void add_rsocket_address_tests(TCase *tests)
{
	tcase_add_test(tests, only_ipv4_addresses_are_mapped);
	tcase_add_test(tests, a_wildcard_destination_means_loopback);
	tcase_add_test(tests, equal_addresses_share_family_host_and_port);
	tcase_add_loop_test(tests, an_address_needs_its_size_and_family, 0, 3);
	tcase_add_test(tests, an_imported_address_is_unmapped_and_read_only_up_to_its_size);
	tcase_add_test(tests, an_exported_address_is_cut_to_the_room_given);
}
