/* SPDX-License-Identifier: BSD-2-Clause */
/* The variables that put a command on the fabric. */
#ifndef SIM_LAUNCHER_ENVIRONMENT_H
#define SIM_LAUNCHER_ENVIRONMENT_H

#include <stdbool.h>

void environment_prepare(const char *fabric, bool trace);

#endif
