/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef EXHAUSTION_SUITES_H
#define EXHAUSTION_SUITES_H

#include "support.h"

extern const struct test_suite allocations_suite, calls_suite, first_use_suite, limits_suite,
	soak_suite;

#endif
