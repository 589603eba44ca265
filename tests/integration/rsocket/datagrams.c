// SPDX-License-Identifier: BSD-2-Clause
/* Which way datagrams travel. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common.h"

static int open_on(union address address)
{
	const int fd = open_socket(address.sa.sa_family, SOCK_DGRAM);

	assert_ok(rbind(fd, &address.sa, address_size(&address.sa)));
	return fd;
}

static void send_datagram(int from, union address to, size_t size)
{
	uint8_t bytes[2048];

	fill_pattern(bytes, size, size);
	ck_assert_int_eq(rsendto(from, bytes, size, 0, &to.sa, address_size(&to.sa)), size);
}

static void pass_datagram(int from, int to, size_t size)
{
	const union address sender = local_address(from);
	uint8_t expected[2048];
	uint8_t bytes[2048];
	union address seen;
	socklen_t seen_size = sizeof(seen);

	send_datagram(from, local_address(to), size);
	ck_assert_int_eq(rrecvfrom(to, bytes, sizeof(bytes), 0, &seen.sa, &seen_size), size);
	fill_pattern(expected, size, size);
	ck_assert_mem_eq(bytes, expected, size);
	ck_assert(same_host(&seen.sa, &sender.sa));
	ck_assert_uint_eq(address_port(&seen.sa), address_port(&sender.sa));
}

static void pass_until_on_rdma(int from, int to, const struct verb_counts *counts)
{
	const long before = counts->sends;

	for (int waited_ms = 0; counts->sends == before; waited_ms += 5) {
		require(waited_ms < WAIT_LIMIT_MS, "the datagrams stay on UDP");
		pass_datagram(from, to, 100);
		usleep(5000);
	}
}

START_TEST(datagrams_move_to_rdma)
{
	const int family = _i ? AF_INET6 : AF_INET;
	const struct verb_counts *counts = count_verbs();
	const int first = open_on(fabric_address(FIRST_DEVICE, family));
	const int second = open_on(fabric_address(FIRST_DEVICE, family));
	const union address address = local_address(second);
	const size_t most = _i ? 2024 : 2040;
	long before;

	pass_datagram(first, second, most);
	pass_until_on_rdma(first, second, counts);
	pass_until_on_rdma(second, first, counts);
	before = counts->sends;
	/* Twice round the buffers. */
	for (size_t size = 0; size < 70; size++) {
		pass_datagram(first, second, size * 13);
		pass_datagram(second, first, size);
		pass_datagram(first, second, size);
	}
	ck_assert_int_eq(counts->sends - before, 3 * 70);
	/* On RoCE this is beyond the path's MTU, and goes by UDP. */
	pass_datagram(first, second, most);
	assert_fails(
		rsendto(first, (char[2048]){ 0 }, most + 1, 0, &address.sa, sizeof(address.sin6)),
		EMSGSIZE);
	assert_ok(rclose(first));
	assert_ok(rclose(second));
}
END_TEST

START_TEST(a_close_loses_no_datagram)
{
	const struct verb_counts *counts = count_verbs();
	const int receiver = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = local_address(receiver);

	for (int round = 0; round < 5; round++) {
		const int sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));

		pass_until_on_rdma(sender, receiver, counts);
		for (int i = 0; i < 20; i++)
			send_datagram(sender, address, 1);
		assert_ok(rclose(sender));
		for (int i = 0; i < 20; i++) {
			await_events(receiver, POLLIN);
			ck_assert_int_eq(rrecv(receiver, (char[2]){ 0 }, 2, 0), 1);
		}
	}
	assert_ok(rclose(receiver));
}
END_TEST

/* A UDP socket holds about 256 short datagrams. Each batch here fits the QP's free buffers. */
START_TEST(a_busy_receiver_holds_as_many_datagrams_as_udp)
{
	const struct verb_counts *counts = count_verbs();
	const int sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int receiver = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const size_t count = 320;
	uint64_t sum = 0;
	ssize_t size;

	pass_until_on_rdma(sender, receiver, counts);
	for (size_t sent = 0; sent < count;) {
		const long arrivals = counts->arrivals;
		const long sends = counts->sends;

		for (int i = 0; i < 16; i++)
			send_datagram(sender, local_address(receiver), sent++ % 64);
		for (int ms = 0; counts->arrivals - arrivals < counts->sends - sends; ms++) {
			require(ms < WAIT_LIMIT_MS, "datagrams are lost after %zu", sent);
			usleep(1000);
		}
	}
	for (size_t i = 0; i < count; i++) {
		size = rrecv(receiver, (char[64]){ 0 }, 64, MSG_DONTWAIT);
		require(size >= 0, "only %zu datagrams were kept", i);
		sum += (uint64_t)size;
	}
	ck_assert_uint_eq(sum, count * 63 / 2);
	assert_ok(rclose(sender));
	assert_ok(rclose(receiver));
}
END_TEST

static void receive_burst(int receiver, int report, size_t count)
{
	const union address address = local_address(receiver);
	char byte;

	require(write(report, &address, sizeof(address)) == sizeof(address), "cannot report");
	while (rrecv(receiver, &byte, 1, 0) == 1)
		require(write(report, &byte, 1) == 1, "cannot report");
	raise(SIGSTOP);
	for (size_t i = 0; i < count; i++)
		require(rrecv(receiver, &byte, 1, MSG_DONTWAIT) == 1, "only %zu were kept", i);
}

/* No thread of the receiver can free a buffer meanwhile. */
START_TEST(a_stopped_receiver_holds_a_burst_as_udp_does)
{
	const size_t count = 250;
	const struct verb_counts *counts;
	union address address;
	int report[2], sender;
	pid_t process;
	char byte;

	assert_ok(pipe(report));
	process = fork();
	if (!process) {
		receive_burst(open_on(fabric_address(FIRST_DEVICE, AF_INET)), report[1], count);
		_exit(EXIT_SUCCESS);
	}
	require(read(report[0], &address, sizeof(address)) == sizeof(address), "no receiver");
	counts = count_verbs();
	sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	while (!counts->sends) {
		send_datagram(sender, address, 1);
		require(read(report[0], &byte, 1) == 1, "the receiver has ended");
	}
	send_datagram(sender, address, 0);
	await_stop(process);
	for (size_t i = 0; i < count; i++)
		send_datagram(sender, address, 1);
	assert_ok(rclose(sender));
	assert_ok(kill(process, SIGCONT));
	await_clean_exit(process);
}
END_TEST

/* A sender checks on its peers once in a millisecond. Upstream keeps the old QP for ever. */
START_TEST(a_restarted_peer_misses_no_datagram)
{
	const struct verb_counts *counts = count_verbs();
	const int sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	int receiver = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = local_address(receiver);

	pass_until_on_rdma(sender, receiver, counts);
	assert_ok(rclose(receiver));
	receiver = open_on(address);
	usleep(2000);
	pass_datagram(sender, receiver, 1);
	pass_until_on_rdma(sender, receiver, counts);
	assert_ok(rclose(sender));
	assert_ok(rclose(receiver));
}
END_TEST

START_TEST(a_peer_that_ended_unannounced_is_reached_again)
{
	const struct verb_counts *counts = count_verbs();
	const int sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	int receiver = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = local_address(receiver);
	char byte;

	pass_until_on_rdma(sender, receiver, counts);
	/* Without its UDP socket the receiver says nothing more, as if it had been killed. */
	assert_ok(dup2(STDIN_FILENO, receiver) - receiver);
	assert_ok(rclose(receiver));
	receiver = open_on(address);
	for (int tries = 0; rpoll(&(struct pollfd){ receiver, POLLIN, 0 }, 1, 100) == 0; tries++) {
		require(tries < WAIT_LIMIT_MS / 100, "the new socket gets nothing");
		send_datagram(sender, address, 1);
	}
	ck_assert_int_eq(rrecv(receiver, &byte, 1, 0), 1);
	pass_until_on_rdma(sender, receiver, counts);
	assert_ok(rclose(sender));
	assert_ok(rclose(receiver));
}
END_TEST

static int open_sharing(union address address)
{
	const int fd = open_socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK);

	set_number(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	assert_ok(rbind(fd, &address.sa, sizeof(address.sin)));
	return fd;
}

/* The kernel chooses a receiver for each sender, and RDMA keeps to that choice. */
START_TEST(sockets_can_share_a_port)
{
	const struct verb_counts *counts = count_verbs();
	const int sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int first = open_sharing(fabric_address(FIRST_DEVICE, AF_INET));
	struct pollfd both[] = { { first, POLLIN, 0 },
				 { open_sharing(local_address(first)), POLLIN, 0 } };
	int chosen;

	send_datagram(sender, local_address(first), 1);
	ck_assert_int_eq(rpoll(both, 2, WAIT_LIMIT_MS), 1);
	chosen = both[1].revents != 0;
	ck_assert_int_eq(rrecv(both[chosen].fd, &(char){ 0 }, 1, 0), 1);
	for (int i = 0; i < 2; i++) {
		const int receiver = both[chosen ^ i].fd;

		assert_ok(rfcntl(receiver, F_SETFL, 0));
		pass_until_on_rdma(sender, receiver, counts);
		assert_ok(rclose(receiver));
		usleep(2000);
	}
	assert_ok(rclose(sender));
}
END_TEST

START_TEST(without_a_ud_qp_they_stay_on_udp)
{
	const union address address = fabric_has(FABRIC_IWARP)
					      ? fabric_address(FIRST_DEVICE, AF_INET)
					      : parse_address("127.0.0.1", 0);
	const int first = open_on(address);
	const int second = open_on(address);

	for (int i = 0; i < 5; i++) {
		pass_datagram(first, second, 2040);
		pass_datagram(second, first, 0);
	}
	assert_ok(rclose(first));
	assert_ok(rclose(second));
}
END_TEST

START_TEST(packets_from_plain_udp_are_dropped)
{
	static const char junk[3000] = "UUUU\x04\x00\xff";
	static const size_t sizes[] = { 0, 3, 15, 16, 100, sizeof(junk) };
	const int plain = socket(AF_INET, SOCK_DGRAM, 0);
	const int sender = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int receiver = open_on(fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = local_address(receiver);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		ck_assert_int_eq(sendto(plain, junk, sizes[i], 0, &address.sa, sizeof(address.sin)),
				 sizes[i]);
	ck_assert_int_eq(rpoll(&(struct pollfd){ receiver, POLLIN, 0 }, 1, 10), 0);
	pass_datagram(sender, receiver, 10);
	assert_ok(close(plain));
	assert_ok(rclose(sender));
	assert_ok(rclose(receiver));
}
END_TEST

static void add_tests(TCase *tests)
{
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_loop_test(tests, datagrams_move_to_rdma, 0, 2);
		tcase_add_test(tests, a_close_loses_no_datagram);
		tcase_add_test(tests, a_busy_receiver_holds_as_many_datagrams_as_udp);
		tcase_add_test(tests, a_stopped_receiver_holds_a_burst_as_udp_does);
		tcase_add_test(tests, a_restarted_peer_misses_no_datagram);
		tcase_add_test(tests, a_peer_that_ended_unannounced_is_reached_again);
		tcase_add_test(tests, sockets_can_share_a_port);
	}
	tcase_add_test(tests, without_a_ud_qp_they_stay_on_udp);
	tcase_add_test(tests, packets_from_plain_udp_are_dropped);
}

const struct test_suite datagrams_suite = { "datagrams", FABRIC_DEVICES, add_tests, true };
