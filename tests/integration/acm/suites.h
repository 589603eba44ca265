/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef TEST_ACM_SUITES_H
#define TEST_ACM_SUITES_H

#include "runner.h"

extern const struct test_suite cache_suite;
extern const struct test_suite connections_suite;
extern const struct test_suite daemon_suite;
extern const struct test_suite entries_suite;
extern const struct test_suite faults_suite;
extern const struct test_suite load_suite;
extern const struct test_suite local_suite;
extern const struct test_suite routes_suite;
extern const struct test_suite unanswered_suite;
extern const struct test_suite unasked_suite;

#endif
