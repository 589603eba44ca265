/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's end of /dev/infiniband/rdma_cm. */
#ifndef SIM_LIBC_CM_DEVICE_H
#define SIM_LIBC_CM_DEVICE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a new channel, or a negative errno. `flags` are open()'s. */
int cm_device_open(int flags);

/* Whether `fd` is a channel. Safe in a signal handler, and leaves errno alone. */
bool cm_device_identify(int fd, uint32_t *number);

/* Carries out a command. Returns 0 or a negative errno. */
int cm_device_write(int fd, uint32_t number, const void *command, size_t size);

#endif
