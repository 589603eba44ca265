/* SPDX-License-Identifier: BSD-2-Clause */
/* preload_config: which sockets of which programs are carried. No I/O. */
#ifndef PRELOAD_BASE_RULES_H
#define PRELOAD_BASE_RULES_H

#include <stdbool.h>
#include <stdint.h>

struct rules {
	bool any;	  /* there is a valid line, for whichever program */
	uint32_t matches; /* a bit for each family and type */
};

/* Takes the text apart. A malformed line is traced, with this directory, and skipped. */
struct rules rules_parse(char *text, const char *program, const char *directory);

/* `type` has no flags. With no valid line, streams are carried and datagrams are not. */
bool rules_allow(const struct rules *rules, int family, int type, int protocol);

#endif
