/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The simulator's Unix sockets. Their names are abstract, so nothing is left on disk even after a
 * crash. Such names have no permissions, so both ends check the other's user. A name is looked up
 * in the network namespace in which the socket was made, whichever process uses the socket.
 */
#ifndef SIM_COMMON_SOCKETS_H
#define SIM_COMMON_SOCKETS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SIM_SOCKET_PREFIX "rdma-sim/"

struct sim_socket_name {
	struct sockaddr_un addr;
	socklen_t size;
};

/* One message: a call's number or its result, a payload, and a descriptor or -1. */
struct sim_message {
	int32_t word;
	void *payload;
	size_t size;
	int fd;
};

struct sim_socket_name sim_socket_name(const char *fabric, const char *role);

/* A named fabric's socket file, for other namespaces. False if its path is too long. */
bool sim_file_name(const char *name, const char *user, struct sim_socket_name *file);

/* Whether the other end belongs to this user. `pid` may be NULL. */
bool sim_peer_is_own(int fd, pid_t *pid);

/* Both return a close-on-exec descriptor. sim_accept()'s is non-blocking. */
int sim_socket(int type);
int sim_accept(int listener, pid_t *pid);

/* Both take a new socket or a negative errno. They return the socket, or close it and fail. */
int sim_listen_on(int fd, const struct sim_socket_name *name);
/* -ECONNREFUSED if nobody listens; -EACCES if another user does. */
int sim_connect_to(int fd, const struct sim_socket_name *name);

int sim_send(int fd, const struct sim_message *message);

/*
 * `size` gives the payload buffer's size, and returns the payload's length. Fails with -ECONNRESET
 * once the peer has closed, -EPROTO if the message does not fit, and -EMFILE if its descriptor
 * could not be received.
 */
int sim_receive(int fd, struct sim_message *message);

#endif
