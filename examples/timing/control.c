// SPDX-License-Identifier: BSD-2-Clause
/*
 * Each instance has a TCP connection to the controller. It sends its struct member and receives
 * all of them, the controller's first. At a barrier it sends one byte, which the controller returns
 * once it has that byte from every instance.
 */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../address.h"
#include "../measure.h"
#include "group.h"

#define RETRY_PAUSE_US	100000
#define MESSAGE_LIMIT_S 5

#define OUT_OF_STEP "the instances are out of step; give them the same -P and -S"

_Static_assert(sizeof(struct member) == 136, "the size is part of the protocol");

static const struct options *options;
static bool is_controller;
/* The controller's connections, or the one to the controller. One more is for await_progress(). */
static struct pollfd links[MAX_PEERS];
static uint32_t link_count;

/* exit() would run the libraries' handlers while other threads are still in their calls. */
static _Noreturn void quit(void)
{
	fflush(stdout);
	_exit(EXIT_FAILURE);
}

void give_up(const char *call, int error)
{
	if (error)
		fail_call(call, error);
	else if (call)
		fail("%s", call);
	quit();
}

static int open_socket(const struct addrinfo *address)
{
	const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		give_up("socket", errno);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

/* The rest of a message follows its first byte at once, unless the sender has a smaller -P. */
static void add_link(int fd)
{
	const struct timeval limit = { .tv_sec = MESSAGE_LIMIT_S };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));

	links[link_count++] = (struct pollfd){ .fd = fd, .events = POLLRDHUP };
}

/* False if the address is another host's, or another instance has it. */
static bool take_control(const struct addrinfo *address)
{
	const int listener = open_socket(address);

	is_controller = !bind(listener, address->ai_addr, address->ai_addrlen) &&
			!listen(listener, SOMAXCONN);
	if (!is_controller && errno != EADDRNOTAVAIL && errno != EADDRINUSE)
		give_up("cannot listen as the controller", errno);
	if (is_controller)
		printf("listening on port %u as the controller\n", options->spec.port);
	while (is_controller && link_count + 1 < options->peers) {
		const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0)
			give_up("accept", errno);
		add_link(fd);
	}
	close(listener);
	return is_controller;
}

/* The controller may be started last. */
static void reach_controller(const struct addrinfo *address)
{
	const double deadline = now() + SILENCE_MS / 1e3;

	for (bool is_first = true;; is_first = false) {
		const int fd = open_socket(address);

		if (!connect(fd, address->ai_addr, address->ai_addrlen)) {
			add_link(fd);
			return;
		}
		if (errno != ECONNREFUSED || now() > deadline)
			give_up("cannot reach the controller", errno);
		if (is_first)
			puts("waiting for the controller");
		close(fd);
		usleep(RETRY_PAUSE_US);
	}
}

/* Thousands of connections need more descriptors than the usual soft limit. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

struct sockaddr *join_group(const struct options *given)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	static union address own;
	struct address_spec spec = given->spec;
	struct addrinfo *controller;
	char service[sizeof("65535")];
	int code;

	options = given;
	raise_descriptor_limit();
	if (spec.local) {
		struct rdma_addrinfo *list;

		spec.port = 0;
		list = look_up(&spec);
		if (!list)
			quit();
		memcpy(&own, list->ai_src_addr, MIN(list->ai_src_len, sizeof(own)));
		rdma_freeaddrinfo(list);
	}

	snprintf(service, sizeof(service), "%u", options->spec.port);
	code = getaddrinfo(options->controller, service, &hints, &controller);
	if (code) {
		fail("cannot resolve '%s': %s", options->controller, gai_strerror(code));
		quit();
	}
	if (!take_control(controller))
		reach_controller(controller);
	freeaddrinfo(controller);

	if (!spec.local && getsockname(links[0].fd, &own.any, &(socklen_t){ sizeof(own) }))
		give_up("getsockname", errno);
	set_address_port(&own, RDMA_PS_TCP, 0);
	return &own.any;
}

static _Noreturn void lose_instance(void)
{
	give_up(is_controller ? "an instance has gone" : "the controller has gone", 0);
}

static void send_to_all(const void *data, size_t size)
{
	for (uint32_t i = 0; i < link_count; i++) {
		if (send(links[i].fd, data, size, MSG_NOSIGNAL) != (ssize_t)size)
			lose_instance();
	}
}

/* An instance that is waited for may itself wait for one that has gone, so all are watched. */
static void receive_from(uint32_t link, void *data, size_t size)
{
	ssize_t got = 0;

	links[link].events |= POLLIN;
	poll(links, link_count, -1);
	links[link].events = POLLRDHUP;
	if (links[link].revents & POLLIN)
		got = recv(links[link].fd, data, size, MSG_WAITALL);
	if (got <= 0)
		lose_instance();
	if ((size_t)got != size)
		give_up(OUT_OF_STEP, 0);
}

static void check_members(struct group *group, const struct member *own)
{
	for (uint32_t i = 0; i < group->size; i++) {
		const struct member *member = &group->members[i];
		const int family = member->address.ss_family;

		if (member->is_listener > 1 || (member->is_listener && family != AF_INET &&
						family != AF_INET6 && family != AF_IB))
			give_up("an instance has sent no valid address", 0);
		group->listeners += member->is_listener;
		if (!memcmp(member, own, sizeof(*own)))
			group->own_index = i;
	}
	if (!group->listeners || group->listeners == group->size)
		give_up("some instances need -L, and some must be without it", 0);
}

const struct group *exchange_addresses(const struct sockaddr *listener)
{
	static struct group group;
	struct member own = { .is_listener = listener != NULL };

	group.size = options->peers;
	if (listener)
		memcpy(&own.address, listener, address_size((const union address *)listener));
	if (getrandom(&own.tag, sizeof(own.tag), 0) < 0)
		give_up("getrandom", errno);
	if (is_controller) {
		group.members[0] = own;
		for (uint32_t i = 0; i < link_count; i++)
			receive_from(i, &group.members[i + 1], sizeof(own));
		send_to_all(group.members, group.size * sizeof(own));
	} else {
		send_to_all(&own, sizeof(own));
		receive_from(0, group.members, group.size * sizeof(own));
	}
	check_members(&group, &own);
	return &group;
}

void await_group(enum barrier barrier)
{
	const uint8_t own = (uint8_t)barrier;
	uint8_t other;

	if (!is_controller)
		send_to_all(&own, 1);
	for (uint32_t i = 0; i < link_count; i++) {
		receive_from(i, &other, 1);
		if (other != own)
			give_up(OUT_OF_STEP, 0);
	}
	if (is_controller)
		send_to_all(&own, 1);
}

void await_progress(int fd)
{
	const int timeout_ms = (int)options->timeout_ms + SILENCE_MS;

	links[link_count] = (struct pollfd){ .fd = fd, .events = POLLIN };
	if (!poll(links, link_count + 1, timeout_ms)) {
		fail("too little happened for %d s; do the instances have the same -c?",
		     timeout_ms / 1000);
		quit();
	}
	if (!links[link_count].revents)
		lose_instance();
}

void aim_at(struct connection *connection, const struct member *listener,
	    const struct sockaddr *own)
{
	struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)&connection->peer;

	connection->peer = listener->address;
	/* The listener's scope id names an interface of its own host. */
	if (ipv6->sin6_family == AF_INET6 && own->sa_family == AF_INET6)
		ipv6->sin6_scope_id = ((const struct sockaddr_in6 *)own)->sin6_scope_id;
}
