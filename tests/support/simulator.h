/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a test looks at the kernel itself: what stands in its place under tests/sim/run. */
#ifndef TEST_SIMULATOR_H
#define TEST_SIMULATOR_H

#include <stdbool.h>

/* Each test that this leaves out is listed in docs/sim-differences.md. */
bool on_simulator(void);

/* As `fabric counter NAME`, and -1 if that fails. */
long simulator_counter(const char *name);

/*
 * The path that the descriptor would have on the kernel. "" for one that the simulator keeps for
 * itself, and NULL for one that has nothing to do with it.
 */
const char *simulator_descriptor_path(int fd);

/* Whether a line of /proc/PID/syscall shows a thread that waits for an event of a channel. */
bool simulator_awaits_event(const char *line);

#endif
