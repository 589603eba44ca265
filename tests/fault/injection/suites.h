/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef FAULT_INJECTION_SUITES_H
#define FAULT_INJECTION_SUITES_H

#include "cm_helpers.h"
#include "injection.h"

extern const struct test_suite cancellation_suite, commands_suite, devices_suite, ece_suite,
	events_suite, names_suite, node_suite, services_suite, verbs_suite, xrc_suite;

/* An errno that neither the library nor the kernel would give by itself. */
#define ODD_ERROR EDQUOT

#define add_table_test(tests, test, table) tcase_add_loop_test(tests, test, 0, ARRAY_SIZE(table))

/*
 * Starts each test with nothing injected. Fails it if a planned failure never happened, or if it
 * leaves a channel, CQ, QP or SRQ behind.
 */
void add_injection_fixture(TCase *tests);

/* Waits for a queued event, and makes the channel non-blocking for reading past hidden ones. */
void await_event_without_blocking(struct rdma_event_channel *channel);
/*
 * Returns a number for a QP that does not exist. The kernel refuses one that a recent connection
 * had.
 */
uint32_t unused_qp_number(void);
/* Appends a word to a text, with a space between. */
void append_word(char *text, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
const char *qp_state_name(enum ibv_qp_state state);

#endif
