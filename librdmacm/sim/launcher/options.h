/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line. */
#ifndef SIM_LAUNCHER_OPTIONS_H
#define SIM_LAUNCHER_OPTIONS_H

#include "sim/common/protocol.h"

struct options {
	const char *name; /* NULL for a private fabric */
	uint64_t seed;
	bool has_seed;
	bool trace;
	bool is_control; /* `commands` is all there is to do */
	/* In the control language; empty for none. */
	char devices[SIM_MAX_PAYLOAD];
	char commands[SIM_MAX_PAYLOAD];
	char *const *argv;
};

/* Does not return after --help, --version or a mistake. `options` is zeroed. */
void options_parse(int argc, char **argv, struct options *options);

#endif
