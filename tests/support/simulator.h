/* SPDX-License-Identifier: BSD-2-Clause */
/* Under tests/sim/run, these replace what a test would otherwise read from the kernel. */
#ifndef TEST_SIMULATOR_H
#define TEST_SIMULATOR_H

#include <stdbool.h>

/* A test that does not run on the simulator must be listed in docs/sim-differences.md. */
bool on_simulator(void);

/* As `fabric counter NAME`, and -1 if that fails. */
long simulator_counter(const char *name);

/*
 * The path that the descriptor would have on the kernel. "" for one that the simulator keeps for
 * itself, and NULL for one that has nothing to do with it.
 */
const char *simulator_descriptor_path(int fd);

/*
 * The system call in which a thread would sleep on the kernel, given its line in /proc/PID/syscall:
 * write for an event of the connection manager, and read for one of verbs.
 */
long simulator_system_call(const char *line);

#endif
