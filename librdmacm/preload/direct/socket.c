// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/socket.h"

#include <assert.h>
#include <stdlib.h>

#include "common/fork.h"
#include "common/macros.h"
#include "common/sockaddr.h"
#include "preload/base/caller.h"
#include "preload/base/policy.h"
#include "preload/base/pool.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/handover.h"
#include "preload/direct/registration.h"

static_assert(offsetof(struct direct_socket, object) == 0, "direct_get() is a cast");

enum {
	MAX_OPTION_SIZE = 2048
};

atomic_uint direct_sockets;

static struct pool sockets = { .size = sizeof(struct direct_socket) };

static void forget_descriptor(struct object *object, int fd)
{
	struct direct_socket *sock = container_of(object, struct direct_socket, object);

	lock_acquire(&sock->lock);
	registrations_forget(sock, fd);
	lock_release(&sock->lock);
}

bool direct_has_own_rsocket(const struct direct_socket *sock)
{
	return sock->rsocket >= 0 && sock->generation == fork_generation();
}

void direct_close_rsocket(struct direct_socket *sock)
{
	const struct linger abortive = { .l_onoff = 1 };
	const int rsocket = atomic_exchange(&sock->rsocket, -1);

	if (rsocket < 0)
		return;
	/* The connection was left to a child, which cannot use it, so the peer gets a reset. */
	if (sock->state == DIRECT_ON_RDMA && sock->was_forked && !sock->was_used)
		rsetsockopt(rsocket, SOL_SOCKET, SO_LINGER, &abortive, sizeof(abortive));
	rclose(rsocket);
}

static void free_socket(struct object *object)
{
	struct direct_socket *sock = container_of(object, struct direct_socket, object);

	handover_stop(sock);
	registrations_forget(sock, -1);
	direct_close_rsocket(sock);
	handover_free(sock);
	while (!list_is_empty(&sock->options))
		heap_free(list_entry(list_pop(&sock->options), struct recorded_option, node));
	direct_sockets--;
	pool_put(&sockets, sock);
}

const struct object_type direct_type = { .forget = forget_descriptor, .free = free_socket };

struct direct_socket *direct_create(int family, int type, enum direct_state state)
{
	const size_t start = offsetof(struct direct_socket, family);
	struct direct_socket *sock = pool_get(&sockets);

	if (!sock)
		return NULL;
	rsocket_hold_signals();
	handover_prepare();
	memset((char *)sock + start, 0, sizeof(*sock) - start);
	sock->family = family;
	sock->type = type;
	sock->state = state;
	sock->rsocket = -1;
	sock->generation = fork_generation();
	direct_sockets++;
	process_is_sandboxed = false;
	object_init(&sock->object, &direct_type);
	return sock;
}

void direct_for_each(void (*visit)(struct object *object, int fd))
{
	if (direct_sockets)
		object_for_each(&direct_type, visit);
}

static void close_at_exit(struct object *object, int fd)
{
	struct direct_socket *sock = direct_of(object);

	(void)fd;
	if (sock->state == DIRECT_ON_RDMA && direct_has_own_rsocket(sock))
		direct_close_rsocket(sock);
}

void direct_close_all(void)
{
	direct_for_each(close_at_exit);
}

int direct_record(struct direct_socket *sock, int level, int name, const void *value,
		  socklen_t size)
{
	struct recorded_option *option, *old;

	if (!value || size > MAX_OPTION_SIZE)
		return -EINVAL;
	option = heap_alloc(sizeof(*option) + size);
	if (!option)
		return -ENOMEM;
	*option = (struct recorded_option){ .level = level, .name = name, .size = size };
	memcpy(option->value, value, size);
	list_for_each(old, &sock->options, node)
		if (old->level == level && old->name == name)
			break;
	list_insert_after(&sock->options, old ? &old->node : sock->options.last, &option->node);
	if (old)
		list_remove(&sock->options, &old->node);
	heap_free(old);
	return 0;
}

int direct_open_rsocket(const struct direct_socket *sock)
{
	const struct policy *policy = policy_get();
	int fd;
	const struct recorded_option *option;

	preload_is_calling = true;
	fd = rsocket(sock->family, sock->type | SOCK_CLOEXEC, 0);
	preload_is_calling = false;
	if (fd < 0)
		return last_error();
	for (int name = 0; name < (int)ARRAY_SIZE(policy->sizes); name++)
		if (policy->sizes[name])
			rsetsockopt(fd, SOL_RDMA, name, &policy->sizes[name], sizeof(uint32_t));
	list_for_each(option, &sock->options, node)
		rsetsockopt(fd, option->level, option->name, option->value, option->size);
	return fd;
}

int direct_copy_address(int fd, int rsocket)
{
	union sockaddr_any addr = sockaddr_load(NULL);
	socklen_t size = sizeof(addr);

	if (REAL(getsockname)(fd, &addr.sa, &size))
		return last_error();
	if (sockaddr_is_wildcard(&addr) && !sockaddr_port(&addr.sa))
		return 0;
	return rbind(rsocket, &addr.sa, size) ? last_error() : 0;
}

void direct_copy_flags(int fd, int rsocket)
{
	rfcntl(rsocket, F_SETFL, REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK);
}

void direct_enter(struct direct_socket *sock, enum direct_state state)
{
	sock->state = state;
	registrations_move(sock);
}

void direct_use_rdma(struct direct_socket *sock, int fd, const char *reason)
{
	exec_mark(fd);
	direct_enter(sock, DIRECT_ON_RDMA);
	trace_transport(fd, "RDMA", reason, 0);
}
