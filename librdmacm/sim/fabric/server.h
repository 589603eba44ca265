/* SPDX-License-Identifier: BSD-2-Clause */
/* The fabric's process: it stands in for the kernel, the subnet and ibacm. */
#ifndef SIM_FABRIC_SERVER_H
#define SIM_FABRIC_SERVER_H

#include <stdint.h>

/* Serves the listening socket, from the first holder's coming until the last one's going. */
int server_run(const char *fabric, int listener, uint64_t seed);

#endif
