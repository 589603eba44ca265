/* SPDX-License-Identifier: BSD-2-Clause */
/* Why a command failed. The text goes back to the caller, whose trace shows it. */
#ifndef SIM_DAEMON_CM_CAUSE_H
#define SIM_DAEMON_CM_CAUSE_H

#include <errno.h>

/* At the start of each command. `text` has SIM_CM_CAUSE_SIZE bytes. */
void cause_collect_in(char *text);

__attribute__((format(printf, 1, 2))) void cause_set(const char *format, ...);

/* Yields the negative errno to return. */
#define deny(error, ...) (cause_set(__VA_ARGS__), -(error))

#endif
