/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A direct socket's registrations in the program's epoll sets. While the kernel carries the socket,
 * it is in the set itself. Otherwise its rsocket is in the shadow set, with the program's
 * descriptor as the key. Every function needs the socket's lock.
 */
#ifndef PRELOAD_DIRECT_REGISTRATION_H
#define PRELOAD_DIRECT_REGISTRATION_H

#include "preload/direct/socket.h"

/* As epoll_ctl(). */
int registrations_control(struct direct_socket *sock, int epoll_fd, int operation, int fd,
			  const struct epoll_event *event);

const struct registration *registration_in_shadow(const struct direct_socket *sock, int shadow,
						  int fd);

/*
 * Moves each registration to the set that the socket's state calls for. Whatever is ready there
 * counts as a new edge.
 */
void registrations_move(struct direct_socket *sock);

/* Drops the registrations that were added under `fd`, or all of them if `fd` is -1. */
void registrations_forget(struct direct_socket *sock, int fd);

#endif
