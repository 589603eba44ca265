// SPDX-License-Identifier: BSD-2-Clause
#include "sockets.h"

#include <sys/param.h>

/* No pointer or descriptor looks like it, so the preload has to hand back the program's data. */
#define KEY_BASE UINT64_C(0x1234567800000000)

union address first_address(void)
{
	return fabric_address(FIRST_DEVICE, AF_INET);
}

union address name_of(int fd)
{
	union address address = { 0 };
	socklen_t size = sizeof(address);

	assert_ok(getsockname(fd, &address.sa, &size));
	return address;
}

int new_socket(int family, int type)
{
	const int fd = socket(family, type, 0);

	require(fd >= 0, "socket: %s", strerror(errno));
	return fd;
}

/* An earlier run may have left a fixed port in TIME_WAIT. */
static void allow_old_port(int fd, union address address)
{
	if (address.sa.sa_family != AF_IB && address_port(&address.sa))
		set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
}

int new_listener(union address address)
{
	const int fd = new_socket(address.sa.sa_family, SOCK_STREAM);

	allow_old_port(fd, address);
	assert_ok(bind(fd, &address.sa, address_size(&address.sa)));
	assert_ok(listen(fd, 8));
	return fd;
}

int start_connect(int fd, union address address)
{
	return connect(fd, &address.sa, address_size(&address.sa));
}

int new_client(union address address)
{
	const int fd = new_socket(address.sa.sa_family, SOCK_STREAM);

	assert_ok(start_connect(fd, address));
	return fd;
}

int accept_next(int listener)
{
	int fd;

	await_input(listener);
	fd = accept(listener, NULL, NULL);
	require(fd >= 0, "accept: %s", strerror(errno));
	return fd;
}

struct link join(int client, int listener)
{
	assert_ok(start_connect(client, name_of(listener)));
	return (struct link){ listener, client, accept_next(listener) };
}

struct link link_at(union address address)
{
	const int listener = new_listener(address);

	return join(new_socket(address.sa.sa_family, SOCK_STREAM), listener);
}

struct link new_link(void)
{
	const struct link link = link_at(first_address());

	assert_talk_by_rdma(link.client, link.server);
	return link;
}

int plain_socket(int type, union address address)
{
	const int fd = (int)syscall(SYS_socket, address.sa.sa_family, type, 0);

	allow_old_port(fd, address);
	assert_ok((int)syscall(SYS_bind, fd, &address.sa, address_size(&address.sa)));
	return fd;
}

int plain_listener(union address address)
{
	const int fd = plain_socket(SOCK_STREAM, address);

	assert_ok((int)syscall(SYS_listen, fd, 8));
	return fd;
}

int plain_client(union address address)
{
	const int fd = plain_socket(SOCK_STREAM, wildcard_address(address.sa.sa_family));

	assert_ok((int)syscall(SYS_connect, fd, &address.sa, address_size(&address.sa)));
	return fd;
}

void set_option(int fd, int level, int name, int value)
{
	assert_ok(setsockopt(fd, level, name, &value, sizeof(value)));
}

int get_option(int fd, int level, int name)
{
	socklen_t size = sizeof(int);
	int value = -1;

	assert_ok(getsockopt(fd, level, name, &value, &size));
	return value;
}

void put_text(int fd, const char *text)
{
	const ssize_t sent = write(fd, text, strlen(text));

	require(sent == (ssize_t)strlen(text), "write gave %zd: %s", sent, strerror(errno));
}

void await_input(int fd)
{
	struct pollfd request = { fd, POLLIN, 0 };
	int ready;

	do
		ready = poll(&request, 1, WAIT_LIMIT_MS);
	while (ready < 0 && errno == EINTR);
	require(ready == 1 && !(request.revents & POLLNVAL), "descriptor %d has no input", fd);
}

void expect_text(int fd, const char *text)
{
	char got[64] = "";

	for (size_t done = 0; done < strlen(text);) {
		ssize_t more;

		await_input(fd);
		more = read(fd, got + done, strlen(text) - done);
		require(more > 0, "read gave %zd for \"%s\": %s", more, text, strerror(errno));
		done += (size_t)more;
	}
	require(!strcmp(got, text), "got \"%s\" instead of \"%s\"", got, text);
}

void expect_end(int fd)
{
	char byte;

	await_input(fd);
	assert_ok((int)read(fd, &byte, 1));
}

void expect_reset(int fd)
{
	char byte;

	await_input(fd);
	assert_fails((int)read(fd, &byte, 1), ECONNRESET);
}

void assert_talk(int one, int other)
{
	put_text(one, "question");
	expect_text(other, "question");
	put_text(other, "answer");
	expect_text(one, "answer");
}

void put_pattern(int fd, size_t offset, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t sent =
			write(fd, pattern_at(offset + done), MIN(size - done, PATTERN_PERIOD));

		require(sent > 0, "write gave %zd after %zu bytes: %m", sent, done);
		done += (size_t)sent;
	}
}

size_t take_pattern(int fd, size_t offset, size_t most)
{
	char bytes[PATTERN_PERIOD];
	size_t done = 0;

	while (done < most) {
		ssize_t got;
		size_t right;

		await_input(fd);
		errno = 0;
		got = read(fd, bytes, MIN(most - done, sizeof(bytes)));
		if (got <= 0) {
			errno = got ? errno : 0;
			break;
		}
		right = pattern_match(bytes, offset + done, (size_t)got);
		require(right == (size_t)got, "byte %zu is wrong", offset + done + right);
		done += right;
	}
	return done;
}

void expect_pattern(int fd, size_t offset, size_t size)
{
	const size_t got = take_pattern(fd, offset, size);

	require(got == size, "only %zu of %zu bytes came: %m", got, size);
}

void watch(int set, int operation, int fd, uint32_t events)
{
	struct epoll_event event = { events, { .u64 = KEY_BASE + (uint64_t)fd } };

	assert_ok(epoll_ctl(set, operation, fd, &event));
}

int new_set_with(int fd, uint32_t events)
{
	const int set = epoll_create1(EPOLL_CLOEXEC);

	watch(set, EPOLL_CTL_ADD, fd, events);
	return set;
}

uint32_t next_events(int set, int fd, int timeout_ms)
{
	struct epoll_event events[4];
	const int count = epoll_wait(set, events, ARRAY_SIZE(events), timeout_ms);

	if (!count)
		return 0;
	require(count == 1, "epoll_wait gave %d: %s", count, strerror(errno));
	require(events[0].data.u64 == KEY_BASE + (uint64_t)fd, "the event is not for %d", fd);
	return events[0].events;
}

int new_busy_set(struct link link, uint32_t events)
{
	const int set = new_set_with(link.server, events);

	for (int i = 0; i < 20; i++) {
		put_text(link.client, "x");
		ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
		expect_text(link.server, "x");
	}
	return set;
}
