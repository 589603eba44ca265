/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests that only the simulator can run: injected faults, and clients that misbehave. */
#ifndef SIM_CM_SUITES_H
#define SIM_CM_SUITES_H

#include "cm_helpers.h"

extern const struct test_suite clients_suite;
extern const struct test_suite faults_suite;

#endif
