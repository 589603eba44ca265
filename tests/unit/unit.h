/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests of the library's pure parts. They need no device and no guest. */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include <check.h>

void add_acm_wire_tests(TCase *tests);
void add_conn_param_tests(TCase *tests);
void add_conversion_tests(TCase *tests);
void add_ip_header_tests(TCase *tests);
void add_no_device_tests(TCase *tests);
void add_path_tests(TCase *tests);
void add_settings_tests(TCase *tests);
void add_sockaddr_tests(TCase *tests);

#endif
