/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A direct socket's places in the program's epoll sets. They follow its state: in the set itself
 * while the kernel carries it, and otherwise in the shadow set, under the program's descriptor as
 * the key. All need the socket's lock.
 */
#ifndef PRELOAD_DIRECT_REGISTRATION_H
#define PRELOAD_DIRECT_REGISTRATION_H

#include "preload/direct/socket.h"

/* As epoll_ctl(). */
int registrations_control(struct direct_socket *sock, int epoll_fd, int operation, int fd,
			  const struct epoll_event *event);

const struct registration *registration_in_shadow(const struct direct_socket *sock, int shadow,
						  int fd);

/* Puts each where it now belongs. Whatever is ready there counts as a new edge. */
void registrations_move(struct direct_socket *sock);

/* Those that were added under this descriptor, or for -1 all. */
void registrations_forget(struct direct_socket *sock, int fd);

#endif
