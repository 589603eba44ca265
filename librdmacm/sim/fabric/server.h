/* SPDX-License-Identifier: BSD-2-Clause */
/* The fabric's process: it stands in for the kernel, the subnet and ibacm. */
#ifndef SIM_FABRIC_SERVER_H
#define SIM_FABRIC_SERVER_H

#include <stdint.h>

/* Makes a fabric without devices. `fabric` must last. */
int server_prepare(const char *fabric, int listener, uint64_t seed);

/* Serves the listening socket, from the first holder's coming until the last one's going. */
void server_run(void);

#endif
