/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming ports in the control language, and changing their state. */
#ifndef SIM_DAEMON_PORTS_H
#define SIM_DAEMON_PORTS_H

#include "sim/daemon/script.h"

/* A port that may be written. Its number counts all ports as they were declared, from 1. */
struct slot {
	struct sim_device *device;
	struct sim_port *port;
	uint32_t number;
};

static inline struct sim_place slot_place(struct slot slot)
{
	return (struct sim_place){ slot.device, slot.port };
}

/* Includes the ports of removed devices. Start with an empty slot. */
bool slot_next(struct sim_topology *topology, struct slot *slot);

/* NULL if there is none of that name. */
struct sim_device *ports_find_device(struct sim_topology *topology, const char *name);

/* Takes N, DEVICE or DEVICE:N. */
int ports_take(struct script *script, struct slot *slot);

int ports_command_port(struct script *script);
int ports_command_lid(struct script *script);

#endif
