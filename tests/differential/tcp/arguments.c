// SPDX-License-Identifier: BSD-2-Clause
/* Bad arguments and descriptors. */
#include <limits.h>

#include "scenario.h"

static int try_socket(int family, int type, int protocol)
{
	const int fd = net->socket(family, type, protocol);

	return fd < 0 ? -1 : net->close(fd);
}

SCENARIO(kinds_of_socket)
{
	see(try_socket(AF_INET, SOCK_STREAM, IPPROTO_TCP));
	see(try_socket(AF_INET6, SOCK_DGRAM, IPPROTO_UDP));
	see(try_socket(AF_INET, SOCK_STREAM, IPPROTO_UDP));
	see(try_socket(AF_INET, SOCK_DGRAM, IPPROTO_TCP));
	see(try_socket(AF_INET, SOCK_STREAM, -1));
	see(try_socket(AF_INET, SOCK_RDM, 0));
	see(try_socket(AF_INET, 0, 0));
	see(try_socket(AF_INET, 15, 0));
	see(try_socket(AF_INET, SOCK_STREAM | 0x100, 0));
	see(try_socket(AF_UNSPEC, SOCK_STREAM, 0));
	see(try_socket(-1, SOCK_STREAM, 0));
	expect_difference(OTHER_FAMILIES);
	see(try_socket(AF_UNIX, SOCK_STREAM, 0));
}

static void see_every_call(int fd)
{
	union address address = device_address();
	socklen_t size = sizeof(address);
	char byte = 0;
	struct iovec piece = { &byte, 1 };
	struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };

	see(bind_to(fd, address));
	see(connect_to(fd, address));
	see(net->listen(fd, 1));
	see(net->accept(fd, NULL, NULL));
	see(net->shutdown(fd, SHUT_RDWR));
	see(net->recv(fd, &byte, 1, 0));
	see(net->recvfrom(fd, &byte, 1, 0, &address.sa, &size));
	see(net->recvmsg(fd, &message, 0));
	see(net->read(fd, &byte, 1));
	see(net->readv(fd, &piece, 1));
	see(net->send(fd, &byte, 1, 0));
	see(net->sendto(fd, &byte, 1, 0, &address.sa, size));
	see(net->sendmsg(fd, &message, 0));
	see(net->write(fd, &byte, 1));
	see(net->writev(fd, &piece, 1));
	see_local(fd);
	see_peer(fd);
	see(set_number(fd, SOL_SOCKET, SO_KEEPALIVE, 1));
	see_option(fd, SOL_SOCKET, SO_TYPE);
	see(net->fcntl(fd, F_GETFL));
	see(net->fcntl(fd, F_GETFD));
	see_state(fd);
	see(net->close(fd));
}

SCENARIO(bad_descriptors)
{
	const int closed = open_socket(AF_INET, SOCK_STREAM);

	drop(closed);
	see_every_call(closed);
	see_every_call(-1);
	see_every_call(INT_MAX);
	expect_difference(NOT_A_SOCKET);
	see(net->listen(open_pipe().server, 1));
}

SCENARIO(bad_addresses)
{
	const bool v6 = variant & 1;
	const int fd = open_socket(v6 ? AF_INET6 : AF_INET, variant & 2 ? SOCK_DGRAM : SOCK_STREAM);
	union address addresses[2] = { fabric_address(FIRST_DEVICE, v6 ? AF_INET6 : AF_INET) };
	const socklen_t size = address_size(&addresses->sa);
	const socklen_t bad_sizes[] = { 0, 1, v6 ? 23 : 15, sizeof(addresses[0]) + 1 };
	socklen_t room = (socklen_t)-1;

	see(bind_to(fd, parse_address(v6 ? "2001:db8:99::1" : "203.0.113.1", 0)));
	see(bind_to(fd, parse_address(v6 ? "2001:db8:99::1" : "203.0.113.1", 5000)));
	for (size_t i = 0; i < ARRAY_SIZE(bad_sizes); i++) {
		see(net->bind(fd, &addresses->sa, bad_sizes[i]));
		see(net->connect(fd, &addresses->sa, bad_sizes[i]));
	}
	see(net->bind(fd, NULL, size));
	see(net->connect(fd, NULL, size));
	see(net->getsockname(fd, &addresses[1].sa, &room));
	room = size;
	see(net->getsockname(fd, NULL, &room));

	addresses->sa.sa_family = AF_APPLETALK;
	see(net->bind(fd, &addresses->sa, size));
	see(net->connect(fd, &addresses->sa, size));
	see(bind_to(fd, fabric_address(FIRST_DEVICE, v6 ? AF_INET : AF_INET6)));
}

SCENARIO(bad_buffers)
{
	const struct ends ends = connect_ends();
	char byte = 0;
	struct iovec endless[] = { { &byte, 1 }, { &byte, SIZE_MAX } };

	see(net->shutdown(ends.client, 3));
	see(net->shutdown(ends.client, -1));
	see(net->send(ends.client, NULL, 1, 0));
	see(net->writev(ends.client, endless, 2));
	deliver(ends.client, ends.server, "kept");
	see(net->recv(ends.server, NULL, 1, 0));
	see(net->readv(ends.server, endless, 2));
	see(net->recvmsg(ends.server, NULL, 0));
	see(net->sendmsg(ends.client, NULL, 0));
	/* The sanitizers' wrappers would read these bad vectors themselves. */
	if (!is_instrumented()) {
		see(net->writev(ends.client, endless, -1));
		see(net->readv(ends.server, endless, -1));
		see(net->writev(ends.client, NULL, 1));
		see(net->getsockopt(ends.client, SOL_SOCKET, SO_TYPE, &byte, NULL));
	}
	see_recv(ends.server, 8, 0);
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, kinds_of_socket);
	tcase_add_test(tests, bad_descriptors);
	tcase_add_loop_test(tests, bad_addresses, 0, 4);
	tcase_add_test(tests, bad_buffers);
}

const struct test_suite arguments_suite = { .name = "arguments",
					    .needs = FABRIC_DEVICES,
					    .add_tests = add_tests };
