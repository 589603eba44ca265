// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/socket.h"

#include <string.h>

#include "common/fork.h"
#include "common/stat.h"
#include "preload/base/pool.h"
#include "preload/tcp/futex.h"
#include "preload/tcp/wakeup.h"

atomic_uint tcp_sockets_connecting;

static struct pool sockets = { .size = sizeof(struct tcp_socket) };
static struct lock adoption;

FORK_GUARD(.lock = &adoption)

static void clear_process_state(struct tcp_socket *sock)
{
	const size_t start = offsetof(struct tcp_socket, weight);

	memset((char *)sock + start, 0, sizeof(*sock) - start);
	if (sock->generation != fork_generation())
		sock->lock = (struct lock){ 0 };
	tcp_socket_restart_count(sock);
	sock->generation = fork_generation();
}

/* Adoption is lazy, so that fork() costs nothing for a socket that the child never uses. */
void tcp_socket_adopt(struct tcp_socket *sock)
{
	if (sock->generation == fork_generation())
		return;
	lock_acquire(&adoption);
	if (sock->generation != fork_generation())
		clear_process_state(sock);
	lock_release(&adoption);
}

struct tcp_socket *tcp_socket_create(const struct object_type *type, int family, enum tcp_role role)
{
	const size_t start = offsetof(struct tcp_socket, family);
	struct tcp_socket *sock = pool_get(&sockets);

	if (!sock)
		return NULL;
	if (!shared_renew(&sock->shared)) {
		pool_put(&sockets, sock);
		return NULL;
	}
	memset((char *)sock + start, 0, offsetof(struct tcp_socket, weight) - start);
	sock->family = family;
	sock->role = role;
	clear_process_state(sock);
	object_init(&sock->object, type);
	return sock;
}

void tcp_socket_free(struct object *object)
{
	struct tcp_socket *sock = container_of(object, struct tcp_socket, object);

	tcp_socket_adopt(sock);
	tcp_socket_set_connecting(sock, false);
	while (!list_is_empty(&sock->registrations))
		registration_drop(&sock->registrations,
				  list_entry(sock->registrations.first, struct registration, node));
	stat_release(sock->record);
	pool_put(&sockets, sock);
}

bool tcp_socket_set_connecting(struct tcp_socket *sock, bool is_connecting)
{
	if (sock->is_connecting == is_connecting ||
	    atomic_exchange(&sock->is_connecting, is_connecting) == is_connecting)
		return false;
	tcp_sockets_connecting += is_connecting ? 1 : UINT_MAX;
	return true;
}

void tcp_socket_restart_count(struct tcp_socket *sock)
{
	sock->weight = 0;
	sock->bytes_before = sock->shared.state->sent.bytes + sock->shared.state->received.bytes;
	sock->counted_since = clock_now_ns();
}

void tcp_socket_wake(struct tcp_socket *sock)
{
	if (sock->has_waiters) {
		sock->changes++;
		futex_wake_all(&sock->changes);
	}
	if (sock->wakeups)
		wakeups_signal(sock->wakeups);
	sock->has_waiters = false;
	sock->wakeups = 0;
}

int tcp_socket_sleep(struct tcp_socket *sock, int64_t deadline)
{
	const unsigned int seen = sock->changes;
	int type;
	int ret;

	sock->has_waiters = true;
	lock_release(&sock->lock);
	/* NOLINTNEXTLINE(cert-pos47-c): only the system call can be cancelled, as in libc. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	ret = futex_wait(&sock->changes, seen, deadline);
	pthread_setcanceltype(type, NULL);
	/* A signal handler may have forked, and this may be the child. */
	tcp_socket_adopt(sock);
	lock_acquire(&sock->lock);
	return ret;
}
