/* SPDX-License-Identifier: BSD-2-Clause */
/* Making and changing the devices. */
#ifndef SIM_FABRIC_DEVICES_H
#define SIM_FABRIC_DEVICES_H

#include "sim/topology.h"

/* An InfiniBand device and a RoCE device. The second has the machine's own addresses. */
int devices_add_defaults(void);

#endif
