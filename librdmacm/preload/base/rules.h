/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses preload_config, which says which sockets of which programs may use RDMA. No I/O. */
#ifndef PRELOAD_BASE_RULES_H
#define PRELOAD_BASE_RULES_H

#include <stdbool.h>
#include <stdint.h>

struct rules {
	bool any;	  /* the file has a valid line, for any program */
	uint32_t matches; /* a bit for each family and type */
};

/* Modifies `text`. A malformed line is traced and skipped; `directory` is only for the trace. */
struct rules rules_parse(char *text, const char *program, const char *directory);

/* `type` must have no flags. With no valid line, streams may use RDMA and datagrams may not. */
bool rules_allow(const struct rules *rules, int family, int type, int protocol);

#endif
