/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Text in the control language, while it is carried out. It is first rehearsed on a copy of the
 * topology, so that a mistake anywhere in it changes nothing.
 */
#ifndef SIM_DAEMON_SCRIPT_H
#define SIM_DAEMON_SCRIPT_H

#include "sim/daemon/board.h"

enum {
	SIM_MAX_WORD = 63,
	SIM_ERROR_SIZE = 256,
};

struct script {
	const char *rest;
	char word[SIM_MAX_WORD + 1]; /* the last one taken */
	bool is_rehearsal;
	struct sim_topology *topology;
	size_t fault_count; /* as it would be */
	int output;
	char *error; /* SIM_ERROR_SIZE bytes */
};

/* Whether the command has no more words. */
bool script_at_end(const struct script *script);

/* Moves on to the next command, if there is one. */
bool script_next_command(struct script *script);

/* Takes the next word only if it is this one. */
bool script_accept(struct script *script, const char *word);

/* Takes the next word. `what` describes it, in case it is missing. */
int script_take(struct script *script, const char *what);

/* Decimal, or hexadecimal after 0x. */
bool word_to_number(const char *word, uint32_t least, uint32_t most, uint32_t *number);
int script_take_number(struct script *script, const char *what, uint32_t least, uint32_t most,
		       uint32_t *number);

/* Both note the error, and return -EINVAL. The second quotes the next word. */
__attribute__((format(printf, 2, 3))) int script_fail(struct script *script, const char *format,
						      ...);
int script_expected(struct script *script, const char *what);

/* Put these around a write to a device. Nobody is told of a rehearsal. */
void script_begin_change(const struct script *script);
void script_end_change(const struct script *script, const struct change *change);

#endif
