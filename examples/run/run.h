/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include <stdbool.h>

/* The exit statuses of env(1). */
enum {
	EXIT_CANCELED = 125,
	EXIT_CANNOT_INVOKE = 126,
	EXIT_NOT_FOUND = 127,
};

/* environment.c: sets the variables that load the preload library, or exits with EXIT_CANCELED. */
void prepare_environment(void);

/*
 * program.c: returns false, after saying why, if the preload library would have no effect on the
 * program that execvp() runs for @command. A program that cannot be found or read passes.
 */
bool check_program(const char *command);

#endif
