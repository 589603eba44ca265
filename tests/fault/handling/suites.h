/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef MISFORTUNE_SUITES_H
#define MISFORTUNE_SUITES_H

#include "cm_helpers.h"

extern const struct test_suite cancellation_suite, deadlines_suite, fork_suite, lifetimes_suite,
	model_suite, peers_suite, removal_suite, signals_suite;

#endif
