/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the rdma-sim command. */
#ifndef SIM_LAUNCHER_LAUNCHER_H
#define SIM_LAUNCHER_LAUNCHER_H

#include <err.h>
#include <stdbool.h>
#include <sys/types.h>

#include "sim/common/protocol.h"

/* As env(1) and timeout(1) have them, so that they differ from most commands' own. */
enum {
	EXIT_SIMULATOR = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define fail(...) errx(EXIT_SIMULATOR, __VA_ARGS__)

/* options.c */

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

/* environment.c */

void environment_prepare(const char *fabric, bool trace);

/* reference.c */

struct reference {
	int session;
	uint32_t session_number;
	pid_t daemon_pid; /* 0 if the fabric was there already */
};

/* The options count only if this starts the fabric. */
struct reference reference_take(const char *fabric, const struct options *options);

/* A session that does not keep the fabric alive. */
int connect_without_reference(const char *fabric);

/* Whether any process has turned to the fabric since the hold was taken. */
bool fabric_was_used(const char *fabric, struct reference reference);

/* If nobody else holds the fabric, it is gone when this returns. */
void reference_release(struct reference reference);

/* control.c */

/* Prints their output. Does not return if they fail. */
void control_send(int session, const char *commands);

/* command.c */

/* Returns its wait status once all its descendants have gone. */
int command_run(char *const argv[]);

/* Ends this process in the way that a wait status describes. */
_Noreturn void exit_like(int status);

#endif
