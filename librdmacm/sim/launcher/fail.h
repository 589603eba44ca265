/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef SIM_LAUNCHER_FAIL_H
#define SIM_LAUNCHER_FAIL_H

#include <err.h>

/* As env(1) and timeout(1) have them, so that they differ from most commands' own. */
enum {
	EXIT_SIMULATOR = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define fail(...) errx(EXIT_SIMULATOR, __VA_ARGS__)

#endif
