/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Socket options. Behind each descriptor is a kernel socket of the same type, which checks and
 * keeps the ordinary ones, so they fail and read back as they would there. All need the lock.
 */
#ifndef RSOCKET_API_OPTION_H
#define RSOCKET_API_OPTION_H

#include "rsocket/core/socket.h"

int option_set(struct rsock *sock, int level, int name, const void *value, socklen_t size);
int option_get(struct rsock *sock, int level, int name, void *value, socklen_t *size);

/* Gives the kernel socket `fd` the listener's options. */
void options_pass_on(const struct rsock *listener, int fd);

#endif
