/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A conduit's places in the program's epoll sets. They follow its state: in the set itself while
 * the kernel carries it, and otherwise in the set's mirror, under the program's descriptor as the
 * key. All need the conduit's lock.
 */
#ifndef PRELOAD_MEMBER_H
#define PRELOAD_MEMBER_H

#include "preload/conduit.h"

/* As epoll_ctl(). */
int member_control(struct conduit *conduit, int epoll_fd, int operation, int fd,
		   const struct epoll_event *event);

const struct member *member_in_mirror(const struct conduit *conduit, int mirror, int fd);

/* Puts each where it now belongs. Whatever is ready there counts as a new edge. */
void members_move(struct conduit *conduit);

/* Those that were added under this descriptor, or for -1 all. */
void members_forget(struct conduit *conduit, int fd);

#endif
