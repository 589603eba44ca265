// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/tracking.h"

#include <sys/param.h>

#include "common/fork.h"
#include "common/stat.h"
#include "preload/base/caller.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/policy.h"
#include "preload/tcp/client_port.h"
#include "preload/tcp/engine.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/futex.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/report.h"

/* close() and shutdown() wait this long for the peer, and then go on in the background. */
#define LONGEST_CLOSE_WAIT (NS_PER_S / 4)
#define LONGEST_CLOSE	   (60 * NS_PER_S)
/* An owner whose doorbell is gone has died, unless it is in another network namespace. */
#define LONGEST_OWNER_SILENCE NS_PER_S
#define LOOK_INTERVAL	      (NS_PER_S / 4)

static atomic_bool has_stopped_tracking;

/*
 * Returns false if the move has not ended by `until`. Signals do not interrupt the wait. The caller
 * holds the socket's lock.
 */
static bool await_end(struct tcp_socket *sock, const char *reason, int64_t until, int64_t reset_at)
{
	while (sock->move) {
		move_demand_return(sock->move, reason, reset_at);
		if (!sock->move || !clock_ns_until(until))
			break;
		tcp_socket_sleep(sock, MIN(until, clock_ns_after(LOOK_INTERVAL)));
	}
	return !sock->move;
}

static void await_return(struct tcp_socket *sock, const char *reason)
{
	await_end(sock, reason, NEVER, clock_ns_after(LONGEST_RETURN));
}

static void take_from_silent_owner(struct tcp_socket *sock, int fd, unsigned int owner)
{
	static const char reason[] = "the process that had it on RDMA was killed, or is stopped";
	struct shared_state *state = sock->shared.state;

	trace_error(NULL, "preload: fd %d is reset: %s", fd, reason);
	lock_acquire(&sock->lock);
	report_reset(sock, fd, reason);
	lock_release(&sock->lock);
	state->stays_on_tcp = true;
	kernel_abort(fd);
	atomic_compare_exchange_strong(&state->owner, &owner, 0);
	futex_wake_all(&state->owner);
}

void tcp_return_from_other_process(struct tcp_socket *sock, int fd)
{
	struct shared_state *state = sock->shared.state;
	const unsigned int owner = state->owner;
	int64_t deadline = clock_ns_after(LONGEST_RETURN + LONGEST_OWNER_SILENCE);
	const int cancel_state = cancel_disable();

	while (owner && state->owner == owner) {
		/*
		 * A cleared flag means that the owner is alive: it has returned the connection, and
		 * moved it again.
		 */
		if (!atomic_exchange(&state->return_wanted, true))
			deadline = clock_ns_after(LONGEST_RETURN + LONGEST_OWNER_SILENCE);
		if (loop_wake_other(owner) == -ECONNREFUSED)
			deadline = MIN(deadline, clock_ns_after(LONGEST_OWNER_SILENCE));
		futex_wait(&state->owner, owner, MIN(deadline, clock_ns_after(LOOK_INTERVAL)));
		if (state->owner == owner && state->return_wanted && !clock_ns_until(deadline))
			take_from_silent_owner(sock, fd, owner);
	}
	state->return_wanted = false;
	cancel_restore(cancel_state);
}

void tcp_return(struct tcp_socket *sock, int fd, const char *reason)
{
	const int error = errno;

	/* A child of vfork() has its own descriptor table, so it asks as another process would. */
	if (sock->move && !is_vfork_child()) {
		const int state = cancel_disable();

		lock_acquire(&sock->lock);
		await_return(sock, reason);
		lock_release(&sock->lock);
		cancel_restore(state);
	}
	if (sock->shared.state->owner)
		tcp_return_from_other_process(sock, fd);
	errno = error;
}

void tcp_explain(struct tcp_socket *sock, int fd, const char *reason, int ret)
{
	trace_transport(fd, "TCP", reason, ret);
	stat_count(STAT_FALLBACKS);
	lock_acquire(&sock->lock);
	report_tcp(sock, fd, reason, ret);
	lock_release(&sock->lock);
}

void tcp_socket_keep_on_tcp(struct tcp_socket *sock, int fd, const char *reason)
{
	if (!atomic_exchange(&sock->shared.state->stays_on_tcp, true) && !sock->move &&
	    sock->role != ROLE_LISTENER)
		tcp_explain(sock, fd, reason, 0);
	tcp_return(sock, fd, reason);
	/*
	 * The kernel no longer has the error, so a call that bypasses us would see an end of file.
	 */
	if (sock->shared.state->error)
		kernel_abort(fd);
}

void tcp_keep_on_tcp(int fd, const char *reason)
{
	struct tcp_socket *sock = tcp_socket_get(fd);

	if (!sock)
		return;
	tcp_socket_keep_on_tcp(sock, fd, reason);
	object_put(&sock->object);
}

void tcp_keep_inheritable_on_tcp(void)
{
	const int error = errno;

	for (int fd = 0; fd < object_map.end; fd++)
		if (object_exists(fd) && !REAL(fcntl)(fd, F_GETFD))
			tcp_keep_on_tcp(fd, "a new program inherits it");
	errno = error;
}

void tcp_stop_tracking(const char *reason)
{
	if (is_vfork_child() || atomic_exchange(&has_stopped_tracking, true))
		return;
	engine_suspend(reason, UNTIL_RELEASED);
	stat_set_reason(reason);
	for (int fd = 0; fd < object_map.end; fd++)
		tcp_keep_on_tcp(fd, reason);
}

/*
 * Whether a registration shared by fork() outlives a close depends on other processes' descriptors.
 */
static bool has_forked_registration(const struct tcp_socket *sock)
{
	const struct registration *each;

	list_for_each(each, &sock->registrations, node)
		if (shared_was_forked(&sock->shared) && shared_was_forked(&each->set->shared))
			return true;
	return false;
}

/*
 * The move goes on with a copy of the descriptor, and closes the copy when it ends. The caller
 * holds the socket's lock.
 */
static bool defer_close(struct move *move)
{
	const int copy = hidden_fd_add(REAL(fcntl)(move->fd, F_DUPFD_CLOEXEC, 0));
	struct tcp_socket *sock = move->sock;
	struct registration *each, *following;

	if (copy < 0)
		return false;
	if (loop_watch(copy, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, &move->watch)) {
		hidden_fd_close(copy);
		return false;
	}
	loop_unwatch(move->fd);
	move->fd = copy;
	/* The copy would keep the socket in the program's epoll sets. */
	list_for_each_safe(each, following, &sock->registrations, node) {
		registration_control(each, EPOLL_CTL_DEL, (struct epoll_event){ 0 });
		epoll_keys_release(each);
		registration_drop(&sock->registrations, each);
	}
	return true;
}

/*
 * The kernel keeps a closed descriptor's registration while a copy is open, and epoll_ctl() can no
 * longer reach it.
 */
static bool is_registered_as(const struct tcp_socket *sock, int fd)
{
	const struct registration *each;

	list_for_each(each, &sock->registrations, node)
		if (each->fd == fd)
			return true;
	return false;
}

static void close_locked(struct tcp_socket *sock, int fd)
{
	static const char reason[] = "a descriptor for it is closed";
	static const char outlives_number[] = "it is in an epoll set under a number that is closed";
	const bool is_last = !sock->object.descriptors;

	if (is_last && sock->move)
		sock->move->has_no_reader = !shared_was_forked(&sock->shared);
	if (!is_last && is_registered_as(sock, fd) &&
	    !atomic_exchange(&sock->shared.state->stays_on_tcp, true) && !sock->move) {
		trace_transport(fd, "TCP", outlives_number, 0);
		report_tcp(sock, fd, outlives_number, 0);
	}
	/* The move's own descriptor stays open, so the return needs no deadline for a reset. */
	if (!is_last && sock->move && sock->move->fd != fd && !is_registered_as(sock, fd)) {
		await_end(sock, reason, clock_ns_after(LONGEST_CLOSE_WAIT), NEVER);
		return;
	}
	if (is_last && (await_end(sock, reason, clock_ns_after(LONGEST_CLOSE_WAIT),
				  clock_ns_after(LONGEST_CLOSE)) ||
			(!has_forked_registration(sock) && defer_close(sock->move))))
		return;
	await_return(sock, reason);
}

static void forget_descriptor(struct object *object, int fd)
{
	struct tcp_socket *sock = container_of(object, struct tcp_socket, object);

	/* A child has nothing to clean up for an inherited socket that it has never used. */
	if (sock->generation != fork_generation())
		return;
	if (!object->descriptors)
		client_port_close(sock, fd);
	if (!sock->move && (!object->descriptors || list_is_empty(&sock->registrations)))
		return;
	lock_acquire(&sock->lock);
	close_locked(sock, fd);
	lock_release(&sock->lock);
}

const struct object_type tcp_socket_type = { .forget = forget_descriptor, .free = tcp_socket_free };

struct tcp_socket *tcp_track(int fd, int family, enum tcp_role role)
{
	/* stdio reaches the first three descriptors without passing through the wrappers. */
	const bool may_move = fd > STDERR_FILENO && !has_stopped_tracking;
	struct tcp_socket *sock =
		may_move ? tcp_socket_create(&tcp_socket_type, family, role) : NULL;

	stat_reopen();
	if (!sock) {
		object_set(fd, NULL);
		return NULL;
	}
	object_hold(&sock->object);
	if (!object_set(fd, &sock->object))
		return sock;
	object_put(&sock->object);
	return NULL;
}

struct tcp_socket *tcp_socket_get(int fd)
{
	struct object *object = object_get(fd, &tcp_socket_type);
	struct tcp_socket *sock = object ? container_of(object, struct tcp_socket, object) : NULL;

	if (sock)
		tcp_socket_adopt(sock);
	return sock;
}

/* The caller holds the socket's lock. */
static void defer_shutdown(struct move *move, int how)
{
	move->shuts_input |= how != SHUT_WR;
	move->shuts_output |= how != SHUT_RD;
	move->has_changed = true;
	move_divert(move, (move->shuts_input ? INPUT : 0) | (move->shuts_output ? OUTPUT : 0),
		    true);
	move_publish(move);
}

int tcp_shut_down(struct tcp_socket *sock, int fd, int how)
{
	static const char reason[] = "it is shut down";
	bool is_deferred = false;

	if (sock->role < ROLE_CLIENT || how < SHUT_RD || how > SHUT_RDWR)
		return BY_KERNEL;
	sock->shared.state->stays_on_tcp = true;
	if (sock->move && !is_vfork_child()) {
		const int state = cancel_disable();

		lock_acquire(&sock->lock);
		is_deferred = !await_end(sock, reason, clock_ns_after(LONGEST_CLOSE_WAIT),
					 clock_ns_after(LONGEST_CLOSE));
		if (is_deferred)
			defer_shutdown(sock->move, how);
		lock_release(&sock->lock);
		cancel_restore(state);
	}
	if (is_deferred)
		return 0;
	tcp_return(sock, fd, reason);
	return BY_KERNEL;
}
