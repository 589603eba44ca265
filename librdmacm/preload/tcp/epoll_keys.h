/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A moved socket stays in the program's epoll sets, but under a key in place of the program's data.
 * The idle TCP socket is always writable, so asking for EPOLLOUT makes the kernel report the key.
 * The wrapper of epoll_wait() then gives the event its true mask and the program's data. No set
 * needs an extra descriptor, and the kernel still handles nested sets, copies and fairness.
 *
 * Only the process that made a registration gives it a key. Functions that take a socket need its
 * lock.
 */
#ifndef PRELOAD_TCP_EPOLL_KEYS_H
#define PRELOAD_TCP_EPOLL_KEYS_H

#include "preload/tcp/socket.h"

/*
 * The upper half of a key, which no valid pointer has. The lower half holds a serial number and the
 * descriptor.
 */
#define EPOLL_KEY_MARK UINT32_C(0xa5d3c1b8)

static inline bool epoll_is_key(uint64_t data)
{
	return data >> 32 == EPOLL_KEY_MARK;
}

static inline int epoll_key_fd(uint64_t key)
{
	return (int)(key % FD_MAP_LIMIT);
}

/*
 * Gives the socket's registrations keys. Returns false if another process has registered the
 * socket, or uses one of its sets.
 */
bool epoll_keys_start(struct tcp_socket *sock);
void epoll_keys_stop(struct tcp_socket *sock);

/*
 * An EPOLLONESHOT registration gets its key only at the program's next epoll_ctl(), since the
 * kernel does not say whether it has fired. No direction may be diverted until every registration
 * has its key.
 */
bool epoll_keys_are_complete(const struct tcp_socket *sock);

/* True if another process uses one of the socket's sets, and wants the keys removed. */
bool epoll_keys_are_unwanted(const struct tcp_socket *sock);

/* Pass this as `edges` when `diverted` changes, so that the kernel polls the socket again. */
#define EVERY_EDGE UINT32_MAX

/* Updates the kernel's registrations from `ready` and `diverted`. `edges` are the new events. */
void epoll_keys_update(struct tcp_socket *sock, uint32_t edges);

/*
 * Applies EPOLL_CTL_ADD or EPOLL_CTL_MOD in the kernel. Returns -EBUSY if the registration needs a
 * key and cannot have one.
 */
int epoll_keys_control(struct tcp_socket *sock, struct registration *registration, int operation);

/* Call before a registration is dropped. */
void epoll_keys_release(struct registration *registration);

/* Converts the kernel's event to the program's. Returns false if the program must not see it. */
bool epoll_keys_translate(struct tcp_socket *sock, struct epoll_event *event);

#endif
