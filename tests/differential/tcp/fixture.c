// SPDX-License-Identifier: BSD-2-Clause
#include "fixture.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net.h"

enum {
	NARROW_BUFFER = 16 * 1024,
	/* Loopback's own segments would fill a narrow window, and TCP would then crawl. */
	NARROW_SEGMENT = 4096,
};

static struct {
	int fd;
	int (*close)(int fd);
} kept[64];
static size_t kept_count;

static int keep_for(int (*closer)(int fd), int fd)
{
	require(fd >= 0, "no descriptor: %s", strerror(errno));
	require(kept_count < ARRAY_SIZE(kept), "too many descriptors");
	kept[kept_count].fd = fd;
	kept[kept_count++].close = closer;
	return fd;
}

int keep(int fd)
{
	return keep_for(net->close, fd);
}

void drop(int fd)
{
	size_t i = 0;

	while (i < kept_count && kept[i].fd != fd)
		i++;
	require(i < kept_count, "descriptor %d is not kept", fd);
	assert_ok(kept[i].close(fd));
	kept[i] = kept[--kept_count];
}

void drop_all(void)
{
	while (kept_count)
		drop(kept[kept_count - 1].fd);
}

struct ends open_pipe(void)
{
	int fds[2];

	assert_ok(pipe2(fds, O_CLOEXEC));
	return (struct ends){ keep_for(close, fds[1]), keep_for(close, fds[0]) };
}

union address device_address(void)
{
	return fabric_address(FIRST_DEVICE, AF_INET);
}

union address mapped(union address address)
{
	union address result = parse_address("::ffff:0.0.0.0", address_port(&address.sa));

	result.sin6.sin6_addr.s6_addr32[3] = address.sin.sin_addr.s_addr;
	return result;
}

static union address name_of(int fd, __typeof__(rgetsockname) *call)
{
	union address address = { .storage = { 0 } };
	socklen_t size = sizeof(address);

	assert_ok(call(fd, &address.sa, &size));
	return address;
}

union address local_address(int fd)
{
	return name_of(fd, net->getsockname);
}

union address peer_address(int fd)
{
	return name_of(fd, net->getpeername);
}

union address at_port_of(union address host, int fd)
{
	const union address local = local_address(fd);

	return with_port(&host.sa, address_port(&local.sa));
}

int bind_to(int fd, union address address)
{
	return net->bind(fd, &address.sa, address_size(&address.sa));
}

int connect_to(int fd, union address address)
{
	return net->connect(fd, &address.sa, address_size(&address.sa));
}

int set_number(int fd, int level, int name, int value)
{
	return net->setsockopt(fd, level, name, &value, sizeof(value));
}

void set_timeout(int fd, int name, int ms)
{
	const struct timeval time = { ms / 1000, ms % 1000 * 1000L };

	assert_ok(net->setsockopt(fd, SOL_SOCKET, name, &time, sizeof(time)));
}

void set_nonblocking(int fd, bool nonblocking)
{
	assert_ok(net->fcntl(fd, F_SETFL, nonblocking ? O_NONBLOCK : 0));
}

int open_socket(int family, int type)
{
	return keep(net->socket(family, type, 0));
}

int bound_socket(int type, union address address)
{
	const int fd = open_socket(address.sa.sa_family, type);

	assert_ok(bind_to(fd, address));
	return fd;
}

int listen_on(union address address)
{
	const int fd = bound_socket(SOCK_STREAM, address);

	assert_ok(net->listen(fd, 8));
	return fd;
}

int client_of(union address address)
{
	const int fd = open_socket(address.sa.sa_family, SOCK_STREAM);

	assert_ok(connect_to(fd, address));
	return fd;
}

int accept_from(int listener)
{
	return keep(net->accept(listener, NULL, NULL));
}

static struct ends join(int client, int listener)
{
	struct ends ends = { client, -1 };

	assert_ok(connect_to(client, local_address(listener)));
	ends.server = accept_from(listener);
	/* On iWARP the accepting end may send only once it has heard from the other. */
	await_events(ends.server, POLLOUT);
	return ends;
}

struct ends connect_through(int listener)
{
	return join(open_socket(local_address(listener).sa.sa_family, SOCK_STREAM), listener);
}

struct ends connect_ends(void)
{
	return connect_through(listen_on(device_address()));
}

int narrow_socket(void)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	assert_ok(set_number(fd, SOL_SOCKET, SO_SNDBUF, NARROW_BUFFER));
	assert_ok(set_number(fd, SOL_SOCKET, SO_RCVBUF, NARROW_BUFFER));
	assert_ok(set_number(fd, IPPROTO_TCP, TCP_MAXSEG, NARROW_SEGMENT));
	return fd;
}

int narrow_listener(void)
{
	const int fd = narrow_socket();

	assert_ok(bind_to(fd, device_address()));
	assert_ok(net->listen(fd, 8));
	return fd;
}

struct ends connect_narrow_ends(void)
{
	const int listener = narrow_listener();

	return join(narrow_socket(), listener);
}

void abort_connection(int fd)
{
	const struct linger at_once = { .l_onoff = 1 };

	assert_ok(net->setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	drop(fd);
}

void say(int fd, const char *text)
{
	const ssize_t sent = net->send(fd, text, strlen(text), 0);

	require(sent == (ssize_t)strlen(text), "send gives %zd: %s", sent, strerror(errno));
}

void deliver(int from, int to, const char *text)
{
	char copy[64];

	say(from, text);
	require(net->recv(to, copy, strlen(text), MSG_PEEK | MSG_WAITALL) == (ssize_t)strlen(text),
		"\"%s\" has not arrived", text);
}

void await_events(int fd, short events)
{
	const int64_t deadline = now_us() + WAIT_LIMIT_MS * 1000L;
	struct pollfd request = { fd, events, 0 };

	while (net->poll(&request, 1, WAIT_LIMIT_MS) == 1 && (request.revents & events) != events &&
	       now_us() < deadline)
		usleep(1000);
	require((request.revents & events) == events, "the events are %#x, not %#x",
		request.revents, events);
}

const uint8_t *pattern(void)
{
	static uint32_t words[FLOOD_SIZE / sizeof(uint32_t)];

	if (!words[1])
		for (uint32_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = i * 2654435761U;
	return (const uint8_t *)words;
}

void receive_pattern(int fd, size_t size)
{
	uint8_t piece[10007];

	for (size_t done = 0; done < size;) {
		const size_t left = size - done;
		const ssize_t got =
			net->read(fd, piece, left < sizeof(piece) ? left : sizeof(piece));

		require(got > 0, "read gives %zd after %zu of %zu bytes: %s", got, done, size,
			strerror(errno));
		require(!memcmp(piece, pattern() + done, (size_t)got), "wrong data after %zu",
			done);
		done += (size_t)got;
	}
}

size_t fill_from(int fd, size_t start)
{
	size_t done = start;
	ssize_t sent;

	while ((sent = net->send(fd, pattern() + done, FLOOD_SIZE - done, MSG_DONTWAIT)) > 0)
		done += (size_t)sent;
	require(sent == -1 && errno == EAGAIN, "send gives %zd: %s", sent, strerror(errno));
	return done - start;
}

int call_recv(void *fd)
{
	char text[64];

	return (int)net->recv(*(int *)fd, text, sizeof(text), 0);
}

int call_flood(void *fd)
{
	return (int)net->send(*(int *)fd, pattern(), FLOOD_SIZE, 0);
}

int call_accept(void *fd)
{
	const int accepted = net->accept(*(int *)fd, NULL, NULL);

	return accepted < 0 ? -1 : net->close(accepted);
}

int call_poll(void *fd)
{
	struct pollfd request = { *(int *)fd, POLLIN | POLLRDHUP, 0 };

	return net->poll(&request, 1, -1) < 0 ? -1 : request.revents;
}

int call_select(void *fd)
{
	fd_set readable;

	FD_ZERO(&readable);
	FD_SET(*(int *)fd, &readable);
	return net->select(*(int *)fd + 1, &readable, NULL, NULL, NULL);
}

int call_epoll(void *set)
{
	struct epoll_event event = { 0 };

	return net->epoll_wait(*(int *)set, &event, 1, -1) < 0 ? -1 : (int)event.events;
}

static bool read_task_file(pid_t task, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/%s", task, name);
	return read_text_file(path, text, size);
}

static bool is_blocked(pid_t task)
{
	char text[128];
	char *rest;
	long call;

	if (!read_task_file(task, "stat", text, sizeof(text)) || !strstr(text, ") S ") ||
	    !read_task_file(task, "syscall", text, sizeof(text)))
		return false;
	/* The number of the call and its arguments, or "running". A mutex uses FUTEX_WAIT. */
	call = strtol(text, &rest, 10);
	if (rest == text || call != SYS_futex)
		return rest != text && call >= 0;
	rest = strchr(rest + 1, ' ');
	return rest && strtol(rest, NULL, 16) != FUTEX_WAIT_PRIVATE;
}

bool await_blocked(struct background *job)
{
	for (int waited_ms = 0; !job->returned; waited_ms++) {
		if (is_blocked(job->task))
			return true;
		require(waited_ms < WAIT_LIMIT_MS, "the call never went to sleep");
		usleep(1000);
	}
	return false;
}

void start_blocked(struct background *job, int (*call)(void *fd), int *fd)
{
	background_start(job, call, fd);
	require(await_blocked(job), "the call gave %d (%s) instead of waiting", job->result,
		strerror(job->error));
}

int set_control(int set, int operation, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.u64 = (uint64_t)fd };

	return net->epoll_ctl(set, operation, fd, &event);
}

int set_with(int fd, uint32_t events)
{
	const int set = keep(net->epoll_create(0));

	assert_ok(set_control(set, EPOLL_CTL_ADD, fd, events));
	return set;
}

bool has_waited_since(int64_t start)
{
	return !net->rdma || now_us() - start >= SHORT_MS * 1000L;
}
