// SPDX-License-Identifier: BSD-2-Clause
#include "mock.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "helpers.h"

#define ACM_DIR	    "/run/mock-acm"
#define PORT_FILE   ACM_DIR "/ibacm.port"
#define SOCKET_FILE ACM_DIR "/ibacm.sock"
#define MAX_SOCKETS 256

_Static_assert(offsetof(struct message, fd) == 592, "the wire format");

static struct {
	/* The listener, then each connection; -1 once closed. */
	struct pollfd sockets[MAX_SOCKETS];
	int count;
	int withdrawals;
	union address address;
	socklen_t address_size;
} mock;

void set_acm_timeout(int ms)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", ms);
	assert_ok(setenv("RDMACM_ACM_TIMEOUT_MS", text, 1));
}

static void set_up(void)
{
	mkdir(ACM_DIR, 0700);
	unlink(PORT_FILE);
	unlink(SOCKET_FILE);
	assert_ok(setenv("RDMACM_ACM_DIR", ACM_DIR, 1));
	set_acm_timeout(LONG_TIMEOUT_MS);
	/* A SIGPIPE must end the test, even if the process inherited SIG_IGN. */
	signal(SIGPIPE, SIG_DFL);
}

static void tear_down(void)
{
	mock_stop();
	unsetenv("RDMACM_ACM_DIR");
	unsetenv("RDMACM_ACM_TIMEOUT_MS");
	setenv("RDMACM_PATH_CACHE_MS", "0", 1); /* as main() left it */
}

void add_mock_fixture(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
}

static void watch(int fd)
{
	require(fd >= 0 && mock.count < MAX_SOCKETS, "the mock has no socket: %s", strerror(errno));
	mock.sockets[mock.count++] = (struct pollfd){ .fd = fd, .events = POLLIN };
}

void mock_write_port_file(const char *text)
{
	FILE *file = fopen(PORT_FILE, "we");

	require(file, "cannot write %s", PORT_FILE);
	fputs(text, file);
	assert_ok(fclose(file));
}

uint16_t mock_tcp_port(void)
{
	return address_port(&mock.address.sa);
}

void mock_start(enum transport transport)
{
	const struct sockaddr_un local = { .sun_family = AF_UNIX, .sun_path = SOCKET_FILE };
	char text[16];

	unlink(PORT_FILE);
	unlink(SOCKET_FILE);
	mock.withdrawals = 0;
	mock.address = parse_address("127.0.0.1", 0);
	mock.address_size = sizeof(mock.address.sin);
	if (transport == UNIX_SOCKET) {
		memcpy(&mock.address, &local, sizeof(local));
		mock.address_size = sizeof(local);
	}
	watch(socket(mock.address.sa.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
	assert_ok(bind(mock.sockets[0].fd, &mock.address.sa, mock.address_size));
	assert_ok(listen(mock.sockets[0].fd, MAX_SOCKETS));
	if (transport == TCP_SOCKET) {
		assert_ok(getsockname(mock.sockets[0].fd, &mock.address.sa, &mock.address_size));
		snprintf(text, sizeof(text), "%u\n", mock_tcp_port());
		mock_write_port_file(text);
	}
}

static void drop(struct pollfd *socket)
{
	if (socket->fd >= 0)
		close(socket->fd);
	socket->fd = -1;
}

void mock_stop(void)
{
	while (mock.count)
		drop(&mock.sockets[--mock.count]);
}

void mock_fill_queue(void)
{
	const int fd = socket(mock.address.sa.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	/* A backlog of 0 has one place, which a closed client keeps. */
	assert_ok(listen(mock.sockets[0].fd, 0));
	assert_ok(connect(fd, &mock.address.sa, mock.address_size));
	require(is_readable(mock.sockets[0].fd, WAIT_LIMIT_MS), "the queue stays empty");
	close(fd);
}

int mock_connections(void)
{
	return mock.count - 1;
}

int mock_withdrawals(void)
{
	return mock.withdrawals;
}

void mock_stall_until_withdrawal(void)
{
	const int64_t deadline = now_ms() + WAIT_LIMIT_MS;
	struct message request = { 0 };

	require(is_readable(mock.sockets[0].fd, WAIT_LIMIT_MS), "nobody connects");
	watch(accept4(mock.sockets[0].fd, NULL, NULL, SOCK_CLOEXEC));
	while (recv(mock.sockets[mock.count - 1].fd, &request, sizeof(request), MSG_PEEK) <=
	       request.length) {
		require(now_ms() < deadline, "the request is not withdrawn");
		usleep(10000);
	}
}

bool mock_is_idle(void)
{
	return poll(mock.sockets, mock.count, 0) == 0;
}

/* Like ibacm, the mock drops a client unless one read yields exactly one request. */
static bool read_request(struct pollfd *socket, struct message *request)
{
	const ssize_t size = recv(socket->fd, request, offsetof(struct message, fd), 0);
	const bool is_withdrawn = size > 0 && (size <= 2 || size == request->length + 1);

	mock.withdrawals += is_withdrawn;
	if (size <= 0 || is_withdrawn) {
		drop(socket);
		return false;
	}
	require(size > HEADER_SIZE && size == request->length, "a request has %zd bytes", size);
	require(request->version == 1 && request->opcode == 1, "a request is not for resolving");
	request->fd = socket->fd;
	return true;
}

struct message mock_take(void)
{
	struct message request = { 0 };

	for (;;) {
		require(poll(mock.sockets, mock.count, WAIT_LIMIT_MS) > 0, "no request arrived");
		for (int i = 1; i < mock.count; i++) {
			if (mock.sockets[i].revents && read_request(&mock.sockets[i], &request))
				return request;
		}
		if (mock.sockets[0].revents)
			watch(accept4(mock.sockets[0].fd, NULL, NULL, SOCK_CLOEXEC));
	}
}

void mock_send_part(const struct message *reply, size_t from, size_t to)
{
	const ssize_t sent = send(reply->fd, (const char *)reply + from, to - from, MSG_NOSIGNAL);

	require(sent == (ssize_t)(to - from) || errno == EPIPE || errno == ECONNRESET, "send: %s",
		strerror(errno));
}

void mock_send(const struct message *reply)
{
	mock_send_part(reply, 0, reply->length);
}

void mock_answer(const struct message *request, struct ibv_path_record path)
{
	struct message reply = reply_to(request);

	add_path(&reply, PATH_FLAGS, path);
	mock_send(&reply);
}

void mock_refuse(const struct message *request)
{
	struct message reply = reply_to(request);

	reply.status = 3;
	mock_send(&reply);
}

void mock_hang_up(const struct message *request)
{
	for (int i = 1; i < mock.count; i++) {
		if (mock.sockets[i].fd == request->fd)
			drop(&mock.sockets[i]);
	}
}

struct message reply_to(const struct message *request)
{
	struct message reply = *request;

	memset(reply.entries, 0, sizeof(reply.entries));
	reply.length = HEADER_SIZE;
	return reply;
}

static struct entry *add_entry(struct message *reply, uint32_t flags, enum entry_type type)
{
	struct entry *entry = &reply->entries[(reply->length - HEADER_SIZE) / sizeof(*entry)];

	reply->length += sizeof(*entry);
	entry->flags = flags;
	entry->type = type;
	return entry;
}

void add_path(struct message *reply, uint32_t flags, struct ibv_path_record path)
{
	add_entry(reply, flags, ENTRY_PATH)->path = path;
}

static enum entry_type type_of(const union address *address)
{
	return address->sa.sa_family == AF_INET ? ENTRY_IPV4 : ENTRY_IPV6;
}

void add_source(struct message *reply, union address source)
{
	copy_host(add_entry(reply, ENTRY_SOURCE, type_of(&source))->host, &source);
}

void assert_entry_names(const struct entry *entry, uint32_t flags, union address address)
{
	uint8_t host[sizeof(entry->host)] = { 0 };

	copy_host(host, &address);
	ck_assert_uint_eq(entry->flags, flags);
	ck_assert_uint_eq(entry->type, type_of(&address));
	ck_assert_mem_eq(entry->host, host, sizeof(host));
}

void assert_lookup_works(void)
{
	static uint8_t number;
	const struct ibv_path_record path = numbered_path(++number);
	struct lookup lookup = { .node = REMOTE_NODE };
	struct message request;

	set_acm_timeout(LONG_TIMEOUT_MS);
	lookup_start(&lookup);
	request = mock_take();
	mock_answer(&request, path);
	expect_route(lookup_finish(&lookup), path);
}
