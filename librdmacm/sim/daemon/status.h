/* SPDX-License-Identifier: BSD-2-Clause */
/* Describing the fabric, for people and for scripts. */
#ifndef SIM_FABRIC_STATUS_H
#define SIM_FABRIC_STATUS_H

#include "sim/fabric/script.h"

int status_command(struct script *script);

#endif
