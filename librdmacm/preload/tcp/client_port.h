/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A server reaches its client's preload library by connecting to the client's port. It may trust
 * whoever listens there only if the client has the library and keeps other users off the port. The
 * client says so with the TTL of its handshake, which the server's kernel records and no other user
 * can forge.
 */
#ifndef PRELOAD_TCP_CLIENT_PORT_H
#define PRELOAD_TCP_CLIENT_PORT_H

#include "preload/tcp/socket.h"

/* Call before connect(). Reserves the port and sets the TTL, unless the program's options forbid
 * it. */
void client_port_reserve(struct tcp_socket *sock, int fd, const struct sockaddr *peer,
			 socklen_t size);

/* Undoes client_port_reserve() for a socket that has not become a client after all. */
void client_port_release(struct tcp_socket *sock, int fd);

/* For either end. Returns NULL if the client has reserved its port, or else the reason why the
 * connection cannot move. */
const char *client_port_check(const struct tcp_socket *sock, int fd);

/*
 * Call before the program sets an option. Returns true if the option would end the reservation, and
 * has been recorded instead.
 */
bool client_port_set_option(struct tcp_socket *sock, int level, int name, const void *value,
			    socklen_t size);

/* Call after the kernel has accepted an option. */
void client_port_note_option(struct tcp_socket *sock, int level, int name);

/* Call before the last close, so that the program can bind the port during TIME_WAIT. */
void client_port_close(const struct tcp_socket *sock, int fd);

/* Returns true, and the program's own value, for an option that the reservation has changed. */
bool client_port_get_option(const struct tcp_socket *sock, int level, int name, int *value);

/*
 * Call after bind() has failed with EADDRINUSE. Returns true if the program meant to share the
 * reserved port of one of its clients, in which case a second bind() succeeds.
 */
bool client_port_share(int fd, const struct sockaddr *addr);

#endif
