/* SPDX-License-Identifier: BSD-2-Clause */
/* The machine's real interfaces and addresses, as they were when they were last read. */
#ifndef SIM_DAEMON_MACHINE_H
#define SIM_DAEMON_MACHINE_H

#include "sim/common/topology.h"

/* A machine that will not tell has none. */
void machine_read(void);

/* Those that are up, other than 127/8 and ::1; link-local ones last. NULL after the last. */
const struct sim_address *machine_address(size_t index);

/* 0 if there is no such interface. */
uint32_t machine_interface_index(const char *name);

#endif
