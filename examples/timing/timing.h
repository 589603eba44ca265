/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef TIMING_H
#define TIMING_H

#include <stdbool.h>
#include <stddef.h>

#include "../cli.h"

#define MAX_PEERS 1000
/* How much longer than -t an instance waits for any progress. */
#define SILENCE_MS 60000

struct options {
	struct address_spec spec;
	uint32_t count, retries, timeout_ms;

	/* For a group. */
	const char *controller;
	bool is_listener, uses_sockets, mimics_qps;
	uint32_t peers, threads, mimic_delay_us;
	uint32_t first_qpn; /* 0: choose one */
};

/* pair.c: a client, and a server that runs until it is stopped. Returns 0 or -1. */
int run_pair(const struct options *options);

/* group.c and sockets.c: one instance of a group. A failure exits. */
void run_group(const struct options *options);
void run_socket_baseline(const struct options *options);

#endif
