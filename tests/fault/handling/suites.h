/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef FAULT_HANDLING_SUITES_H
#define FAULT_HANDLING_SUITES_H

#include "cm_helpers.h"

extern const struct test_suite async_deadlines_suite, cancellation_suite, deadlines_suite,
	fork_suite, lifetimes_suite, model_suite, peers_suite, removal_suite, signals_suite;

#endif
