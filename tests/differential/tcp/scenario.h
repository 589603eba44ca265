/* SPDX-License-Identifier: BSD-2-Clause */
/* A scenario is a test that runs twice: on the kernel's sockets, and then on rsockets. */
#ifndef TCP_SCENARIO_H
#define TCP_SCENARIO_H

#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "fixture.h"
#include "net.h"
#include "observe.h"

/* The index of a scenario that was added with tcase_add_loop_test(). */
extern int variant;

void run_scenario(void (*scenario)(void), int index);

#define SCENARIO(name)                          \
	static void name##_steps(void);         \
	START_TEST(name)                        \
	{                                       \
		run_scenario(name##_steps, _i); \
	}                                       \
	END_TEST                                \
	static void name##_steps(void)

extern const struct test_suite connect_suite;
extern const struct test_suite accept_suite;
extern const struct test_suite transfer_suite;
extern const struct test_suite flags_suite;
extern const struct test_suite timeouts_suite;
extern const struct test_suite options_suite;
extern const struct test_suite closing_suite;
extern const struct test_suite signals_suite;
extern const struct test_suite threads_suite;
extern const struct test_suite peers_suite;
extern const struct test_suite arguments_suite;
extern const struct test_suite addresses_suite;
extern const struct test_suite poll_suite;
extern const struct test_suite epoll_suite;
extern const struct test_suite datagrams_suite;

#endif
