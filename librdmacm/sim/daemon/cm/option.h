/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of an id. */
#ifndef SIM_DAEMON_CM_OPTION_H
#define SIM_DAEMON_CM_OPTION_H

#include "sim/daemon/cm/id.h"

int option_set(struct cm_id *id, uint32_t level, uint32_t name, const uint8_t *value, size_t size);

#endif
