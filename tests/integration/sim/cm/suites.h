/* SPDX-License-Identifier: BSD-2-Clause */
/* What only the simulator's connection manager can be asked: faults, and clients that misbehave. */
#ifndef SIM_CM_SUITES_H
#define SIM_CM_SUITES_H

#include "cm_helpers.h"

extern const struct test_suite clients_suite;
extern const struct test_suite faults_suite;

#endif
