// SPDX-License-Identifier: BSD-2-Clause
#include "sockets.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/wait.h>

/* No pointer or descriptor looks like it, so the preload has to hand back the program's data. */
#define KEY_BASE UINT64_C(0x1234567800000000)

static char folder[] = "/run/preload-XXXXXX";

static void make_settings(void)
{
	char path[PATH_MAX];

	require(mkdtemp(folder), "mkdtemp: %s", strerror(errno));
	snprintf(path, sizeof(path), "%s/trace", folder);
	setenv("RDMACM_RSOCKET_DIR", folder, 1);
	setenv("RDMACM_LOG_FILE", path, 1);
	setenv("RDMACM_LOG", "info", 1);
	setenv("RDMACM_PRELOAD_FALLBACK", "none", 1);
}

void use_fresh_settings(TCase *tests)
{
	tcase_add_checked_fixture(tests, make_settings, NULL);
}

void allow_fallback(void)
{
	unsetenv("RDMACM_PRELOAD_FALLBACK");
	setenv("RDMACM_PRELOAD_CONNECT_MS", "60000", 1);
}

void write_config(const char *text)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/preload_config", folder);
	fd = creat(path, 0644);
	put_text(fd, text);
	assert_ok(close(fd));
}

void assert_traced(const char *format, ...)
{
	static char trace[64 * 1024];
	char line[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	require(read_text_file(getenv("RDMACM_LOG_FILE"), trace, sizeof(trace)), "no trace");
	require(strstr(trace, line), "\"%s\" is not in:\n%.3000s", line, trace);
}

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

struct link new_link(void)
{
	const int listener = new_listener(first_address());
	const struct link link = join(new_socket(AF_INET, SOCK_STREAM), listener);

	require(is_on_rdma(link.client) && is_on_rdma(link.server), "RDMA does not carry it");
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

bool is_on_tcp(int fd)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);

	assert_ok((int)syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size));
	return info.tcpi_state == TCP_ESTABLISHED;
}

bool is_on_rdma(int fd)
{
	return !is_on_tcp(fd) && get_option(fd, SOL_RDMA, RDMA_SQSIZE) > 0;
}

void put_text(int fd, const char *text)
{
	const ssize_t sent = write(fd, text, strlen(text));

	require(sent == (ssize_t)strlen(text), "write gave %zd: %s", sent, strerror(errno));
}

void await_input(int fd)
{
	require(is_readable(fd, WAIT_LIMIT_MS), "descriptor %d has no input", fd);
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

void assert_talk(int one, int other)
{
	put_text(one, "question");
	expect_text(other, "question");
	put_text(other, "answer");
	expect_text(one, "answer");
}

void assert_talk_by_rdma(int one, int other)
{
	assert_talk(one, other);
	require(is_on_rdma(one) && is_on_rdma(other), "RDMA does not carry it");
}

void assert_talk_by_tcp(int one, int other)
{
	assert_talk(one, other);
	require(is_on_tcp(one) && is_on_tcp(other), "TCP does not carry it");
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

pid_t start_child(void (*run)(int fd), int fd)
{
	const pid_t child = fork();

	require(child >= 0, "fork: %s", strerror(errno));
	if (child)
		return child;
	run(fd);
	exit(EXIT_SUCCESS);
}

void await_success(pid_t child)
{
	int status;

	require(waitpid(child, &status, 0) == child, "waitpid: %s", strerror(errno));
	require(!status, "the child ended with status %#x", status);
}
