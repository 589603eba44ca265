/* SPDX-License-Identifier: BSD-2-Clause */
/* Describing the fabric, for people and for scripts. */
#ifndef SIM_DAEMON_STATUS_H
#define SIM_DAEMON_STATUS_H

#include "sim/daemon/script.h"

int status_command(struct script *script);

#endif
