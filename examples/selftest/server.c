// SPDX-License-Identifier: BSD-2-Clause
/* On two hosts, the listening side: runs its half of each check that a client asks for. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../address.h"
#include "../measure.h"
#include "protocol.h"
#include "tasks.h"

/* A client has a session for each of this host's addresses that it names. */
#define MAX_SESSIONS 16
/* When more connections than this have yet to send a request, the oldest is dropped. */
#define MAX_CALLERS 40

_Static_assert(MAX_SESSIONS *CHECK_COUNT <= MAX_TASKS, "each check needs a task");
_Static_assert(1 + MAX_SESSIONS + MAX_CALLERS <= MAX_OTHER_FDS, "each socket is polled");

struct caller {
	int fd;
	struct request request;
	size_t received;
};

/* Each belongs to the path of the same index. */
struct session {
	bool started[CHECK_COUNT];
	struct message last;
	size_t received;
};

static struct caller callers[MAX_CALLERS];
static struct session sessions[MAX_SESSIONS];

static int bind_listener(const char *address, uint16_t port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	union address own = { 0 };
	struct addrinfo *list;
	const int code = getaddrinfo(address, NULL, &hints, &list);
	int fd;

	if (code)
		errx(EXIT_FAILURE, "cannot resolve '%s': %s", address, gai_strerror(code));
	memcpy(&own, list->ai_addr, list->ai_addrlen);
	freeaddrinfo(list);
	set_address_port(&own, RDMA_PS_TCP, port);

	fd = open_tcp_socket(own.any.sa_family);
	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (own.any.sa_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	return bind(fd, &own.any, address_size(&own)) ? -1 : fd;
}

static int open_listener(const char *address, uint16_t port)
{
	int fd = bind_listener(address ? address : "::", port);

	if (fd < 0 && !address && errno == EAFNOSUPPORT)
		fd = bind_listener("0.0.0.0", port);
	if (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) || listen(fd, SOMAXCONN))
		err(EXIT_FAILURE, "cannot listen on port %u", port);
	fprintf(stderr, "listening on port %u\n", port);
	return fd;
}

/* One end of a TCP connection, without the port, and as AF_INET if it is an IPv4 address. */
static union address connection_address(int fd, bool is_own)
{
	union address address = { 0 }, plain = { .ipv4.sin_family = AF_INET };
	socklen_t size = sizeof(address);

	if (is_own ? getsockname(fd, &address.any, &size) : getpeername(fd, &address.any, &size))
		return address;
	set_address_port(&address, RDMA_PS_TCP, 0);
	if (address.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address.ipv6.sin6_addr))
		return address;
	plain.ipv4.sin_addr.s_addr = address.ipv6.sin6_addr.s6_addr32[3];
	return plain;
}

static void find_port(void *state)
{
	struct path *path = &((struct preparation *)state)->path;
	struct rdma_cm_id *id = attempt_open_id();

	attempt_step("bind to the address that the client named");
	attempt_check(rdma_bind_addr(id, path->own.gid.any.sa_family ? &path->own.gid.any
								     : &path->own.ip.any));
	adopt_port(path, id);
}

/* Returns whether it has kept @fd. */
static bool open_session(struct run *run, int fd, const struct request *request)
{
	const union address client = connection_address(fd, false);
	struct request reply = new_request();
	struct in6_addr gid;
	struct path *path;

	if (run->path_count == MAX_SESSIONS)
		return false;
	if (!run->path_count)
		run->start = now();
	path = add_path(run);
	path->has_peer = true;
	path->peer_host = request->host;
	path->peer_port = request->port;
	set_fact(path->peer_name, "%s", address_host(&client.any).text);
	memcpy(&gid, request->gid, sizeof(gid));
	if (IN6_IS_ADDR_UNSPECIFIED(&gid))
		path->own.ip = connection_address(fd, true);
	else
		path->own.gid = gid_address(&gid);
	prepare_paths(
		run, run->path_count - 1, find_port,
		MIN((int)(run->time_limit * PORTS_LISTED * 1e3), ms_until(run, CHECKS_STOPPED)));

	reply.token = path->token = htobe64(random_number());
	reply.host = run->host;
	reply.port = path->port.facts;
	set_fact(reply.refusal, "%s", path->setup.text);
	send_record(fd, &reply, sizeof(reply));
	if (!path->setup.outcome)
		path->session = fd;
	return !path->setup.outcome;
}

/* Returns whether it has kept @fd. */
static bool start_check(struct run *run, int fd, const struct request *request)
{
	const int check = find_check(request->check);
	const uint64_t left_ms = (uint64_t)ms_until(run, CHECKS_STOPPED);

	for (size_t i = 0; check >= 0 && i < run->path_count; i++) {
		const struct path *path = &run->paths[i];

		if (path->session < 0 || path->token != request->token ||
		    sessions[i].started[check])
			continue;
		sessions[i].started[check] = true;
		start_task(run, i, (unsigned int)check, true, fd, be64toh(request->seed),
			   (int)MIN(be64toh(request->timeout_ms), left_ms));
		return true;
	}
	return false;
}

static void hang_up(int *fd)
{
	shutdown(*fd, SHUT_RDWR);
	close(*fd);
	*fd = -1;
}

static void read_request(struct run *run, struct caller *caller)
{
	struct request *request = &caller->request;
	const int state = receive_part(caller->fd, request, sizeof(*request), &caller->received);

	if (!state)
		return;
	if (state > 0 && accept_request(request) &&
	    (request->check[0] ? start_check : open_session)(run, caller->fd, request))
		caller->fd = -1;
	else
		hang_up(&caller->fd);
}

static void accept_caller(int listener)
{
	static size_t next;
	const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct caller *caller = &callers[next];

	if (fd < 0)
		return;
	next = (next + 1) % MAX_CALLERS;
	if (caller->fd >= 0)
		hang_up(&caller->fd);
	caller->fd = fd;
	caller->received = 0;
}

static void read_last_message(struct path *path, struct session *session)
{
	const int state = receive_part(path->session, &session->last, sizeof(session->last),
				       &session->received);

	if (!state)
		return;
	if (state < 0 || be32toh(session->last.type) != MESSAGE_VERDICT)
		set_result(&path->setup, OUTCOME_FAILED, "the peer went away before the end");
	else if (be64toh(session->last.value) != OUTCOME_PASSED && !has_failure(path))
		set_result(&path->setup, OUTCOME_FAILED, "the peer's report has a failure");
	hang_up(&path->session);
}

static bool has_session(const struct run *run)
{
	for (size_t i = 0; i < run->path_count; i++) {
		if (run->paths[i].session >= 0)
			return true;
	}
	return false;
}

static void take_turn(struct run *run, int listener)
{
	struct pollfd fds[MAX_OTHER_FDS] = { { .fd = listener, .events = POLLIN } };
	struct pollfd *caller_fds = fds + 1, *session_fds = caller_fds + MAX_CALLERS;
	const size_t session_count = run->path_count;

	for (size_t i = 0; i < MAX_CALLERS; i++)
		caller_fds[i] = (struct pollfd){ .fd = callers[i].fd, .events = POLLIN };
	for (size_t i = 0; i < session_count; i++)
		session_fds[i] = (struct pollfd){ .fd = run->paths[i].session, .events = POLLIN };
	advance_tasks(run, fds, 1 + MAX_CALLERS + session_count,
		      session_count ? ms_until(run, VERDICTS_SHARED) : -1);

	for (size_t i = 0; i < session_count; i++) {
		if (session_fds[i].revents)
			read_last_message(&run->paths[i], &sessions[i]);
	}
	for (size_t i = 0; i < MAX_CALLERS; i++) {
		if (caller_fds[i].revents)
			read_request(run, &callers[i]);
	}
	if (fds[0].revents)
		accept_caller(listener);
}

void serve(struct run *run, const char *address)
{
	const int listener = open_listener(address, run->tcp_port);

	for (size_t i = 0; i < MAX_CALLERS; i++)
		callers[i].fd = -1;
	while (!run->path_count || (has_session(run) && ms_until(run, VERDICTS_SHARED)))
		take_turn(run, listener);
	shutdown(listener, SHUT_RDWR);
	while (count_tasks())
		advance_tasks(run, NULL, 0, -1);
	for (size_t i = 0; i < run->path_count; i++) {
		if (run->paths[i].session >= 0)
			set_result(&run->paths[i].setup, OUTCOME_FAILED,
				   "the peer did not finish in time");
	}
}
