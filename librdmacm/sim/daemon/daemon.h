/* SPDX-License-Identifier: BSD-2-Clause */
/* The fabric's process: it stands in for the kernel, the subnet and ibacm. */
#ifndef SIM_DAEMON_SERVER_H
#define SIM_DAEMON_SERVER_H

#include <stdbool.h>
#include <stdint.h>

/* Makes a fabric without devices. `fabric` must last. */
int server_prepare(const char *fabric, int listener, uint64_t seed);

/* Serves the listening socket until the last holder has gone. False if none ever came. */
bool server_run(void);

#endif
