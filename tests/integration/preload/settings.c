// SPDX-License-Identifier: BSD-2-Clause
/* The RS_* variables and preload_config. */
#include <netdb.h>

#include "sockets.h"
#include "suites.h"

START_TEST(variables_size_the_queues)
{
	struct link link;

	setenv("RS_SQ_SIZE", "32", 1);
	setenv("RS_RQ_SIZE", "48", 1);
	setenv("RS_INLINE", "many", 1);
	link = new_link();
	assert_talk_by_rdma(link.client, link.server);
	ck_assert_int_eq(get_option(link.client, SOL_RDMA, RDMA_SQSIZE), 32);
	ck_assert_int_eq(get_option(link.server, SOL_RDMA, RDMA_RQSIZE), 48);
	assert_traced("RS_INLINE is not a number");
}
END_TEST

START_TEST(an_option_overrides_a_variable)
{
	int fd;

	setenv("RS_INLINE", "32", 1);
	fd = new_socket(AF_INET, SOCK_STREAM);
	ck_assert_int_eq(get_option(fd, SOL_RDMA, RDMA_INLINE), 32);
	set_option(fd, SOL_RDMA, RDMA_INLINE, 48);
	ck_assert_int_eq(get_option(fd, SOL_RDMA, RDMA_INLINE), 48);
}
END_TEST

START_TEST(a_socket_that_no_line_selects_stays_on_tcp)
{
	struct link link;
	int listener;

	write_config("\xef\xbb\xbf"
		     "another * * *\r\nnonsense\r\npreload-tests\tInet6\tstream\t*\r\n");
	listener = new_listener(first_address());
	link = join(new_socket(AF_INET, SOCK_STREAM), listener);
	assert_talk(link.client, link.server);
	ck_assert_int_gt(tcp_bytes(link.client), 0);
	assert_traced("fd %d uses TCP: no line of preload_config selects it", link.client);
	assert_traced("line 2 of");

	listener = new_listener(fabric_address(FIRST_DEVICE, AF_INET6));
	link = join(new_socket(AF_INET6, SOCK_STREAM), listener);
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

static int new_datagram_socket(void)
{
	const union address address = first_address();
	const int fd = new_socket(AF_INET, SOCK_DGRAM);

	assert_ok(bind(fd, &address.sa, sizeof(address.sin)));
	return fd;
}

START_TEST(udp_is_the_kernels_by_default)
{
	const int plain = plain_socket(SOCK_DGRAM, first_address());
	const int fd = new_datagram_socket();

	assert_ok(start_connect(fd, name_of(plain)));
	assert_ok(start_connect(plain, name_of(fd)));
	assert_talk(fd, plain);
}
END_TEST

static long count_udp_sends(void)
{
	char text[4096];
	const char *numbers;
	char *next;
	long count = 0;

	ck_assert(read_text_file("/proc/net/snmp", text, sizeof(text)));
	numbers = strstr(strstr(text, "\nUdp:") + 1, "\nUdp:") + strlen("\nUdp:");
	/* OutDatagrams is the fourth. */
	for (int i = 0; i < 4; i++, numbers = next)
		count = strtol(numbers, &next, 10);
	return count;
}

START_TEST(selected_datagrams_move_to_rdma)
{
	long before;
	int rounds = 0;
	int one;
	int other;

	write_config("* INET DGRAM *\n");
	one = new_datagram_socket();
	other = new_datagram_socket();
	assert_traced("fd %d uses RDMA", one);
	assert_ok(start_connect(one, name_of(other)));
	assert_ok(start_connect(other, name_of(one)));
	do {
		require(rounds++ < WAIT_LIMIT_MS / 10, "the datagrams stay on UDP");
		usleep(10000);
		before = count_udp_sends();
		assert_talk(one, other);
	} while (count_udp_sends() != before);
}
END_TEST

START_TEST(native_addresses_connect)
{
	union address address = fabric_address(FIRST_DEVICE, AF_IB);
	struct link link;
	int client;

	address.sib.sib_sid = htobe64(RDMA_IB_IP_PS_TCP);
	address.sib.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK);
	write_config("* IB STREAM *\n");
	client = new_socket(AF_IB, SOCK_STREAM);
	assert_ok(bind(client, &address.sa, sizeof(address.sib)));
	link = join(client, new_listener(address));
	assert_talk_by_rdma(link.client, link.server);
	ck_assert_int_eq(name_of(link.server).sa.sa_family, AF_IB);
}
END_TEST

/* Even in strict mode, and with datagrams selected. */
START_TEST(a_name_server_is_reached_by_the_kernel)
{
	const union address own = first_address();
	const union address address = with_port(&own.sa, 53);
	const int datagrams = plain_socket(SOCK_DGRAM, address);
	const int listener = plain_listener(address);
	struct link link;
	int fd;

	write_config("* * * *\n");
	link = join(new_socket(AF_INET, SOCK_STREAM), listener);
	assert_talk(link.client, link.server);
	ck_assert_int_gt(tcp_bytes(link.client), 0);
	assert_traced("fd %d uses TCP: it talks to a name server", link.client);

	fd = new_socket(AF_INET, SOCK_DGRAM);
	ck_assert_int_eq(sendto(fd, "query", 5, 0, &address.sa, sizeof(address.sin)), 5);
	expect_text(datagrams, "query");
	fd = new_socket(AF_INET, SOCK_DGRAM);
	assert_ok(start_connect(fd, address));
	assert_ok(start_connect(datagrams, name_of(fd)));
	assert_talk(fd, datagrams);
	assert_traced("fd %d uses UDP: it talks to a name server", fd);
}
END_TEST

START_TEST(names_are_looked_up)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_flags = AI_ADDRCONFIG };
	const union address loopback = parse_address("127.0.0.1", 0);
	struct addrinfo *found;

	write_config("* * * *\n");
	new_link();
	assert_ok(getaddrinfo("localhost", NULL, &hints, &found));
	ck_assert(same_host(found->ai_addr, &loopback.sa));
	freeaddrinfo(found);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_direct_connections(tests);
	tcase_add_test(tests, variables_size_the_queues);
	tcase_add_test(tests, an_option_overrides_a_variable);
	tcase_add_test(tests, a_socket_that_no_line_selects_stays_on_tcp);
	tcase_add_test(tests, udp_is_the_kernels_by_default);
	tcase_add_test(tests, selected_datagrams_move_to_rdma);
	tcase_add_test(tests, native_addresses_connect);
	tcase_add_test(tests, a_name_server_is_reached_by_the_kernel);
	tcase_add_test(tests, names_are_looked_up);
}

const struct test_suite settings_suite = { "settings", FABRIC_INFINIBAND, add_tests, true };
