/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests of the library's pure parts. They need no device and no guest. */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include <check.h>
#include <stdint.h>
#include <stdlib.h>

/* As ck_assert(), which is too slow for long loops since it records each success. */
#define require(condition)                                      \
	do {                                                    \
		if (!(condition))                               \
			ck_abort_msg("not so: %s", #condition); \
	} while (0)

/* Every test has a process of its own, and so draws the same numbers each time. */
static inline uint32_t random_below(uint32_t limit)
{
	return (uint32_t)random() % limit;
}

/* A byte for each position, with no short period. */
static inline uint8_t pattern_at(uint64_t position)
{
	return (uint8_t)(position * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

void add_acm_wire_tests(TCase *tests);
void add_conn_param_tests(TCase *tests);
void add_conversion_tests(TCase *tests);
void add_event_loop_tests(TCase *tests);
void add_ip_header_tests(TCase *tests);
void add_no_device_tests(TCase *tests);
void add_path_tests(TCase *tests);
void add_preload_rules_tests(TCase *tests);
void add_rsocket_address_tests(TCase *tests);
void add_rsocket_config_tests(TCase *tests);
void add_rsocket_cursor_tests(TCase *tests);
void add_rsocket_dgram_wire_tests(TCase *tests);
void add_rsocket_flow_tests(TCase *tests);
void add_rsocket_qp_tests(TCase *tests);
void add_rsocket_pair_tests(TCase *tests);
void add_rsocket_wire_tests(TCase *tests);
void add_settings_tests(TCase *tests);
void add_sockaddr_tests(TCase *tests);
void add_rsocket_spin_tests(TCase *tests);
void add_timer_heap_tests(TCase *tests);
void add_verbs_errors_tests(TCase *tests);

#endif
