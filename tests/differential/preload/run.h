/* SPDX-License-Identifier: BSD-2-Clause */
/* One connection's run: its two endpoints, its transcript, and what the kernel's counts show. */
#ifndef DIFFERENTIAL_RUN_H
#define DIFFERENTIAL_RUN_H

#include "command.h"
#include "support.h"

enum side {
	CLIENT,
	SERVER,
	SIDES,
};

struct totals {
	int moves;
	int returns;
	int returns_with_unread_data;
};

struct run {
	/* Without the preload the run writes the transcript. With it, the run must repeat it. */
	bool preloaded;
	char (*transcript)[96];
	size_t lines;
	/* For the failure's message. */
	unsigned long seed;

	int control[SIDES];
	int passing[2];
	/* The kernel's count at each end, as of its last reply. */
	int64_t tcp_bytes[SIDES];
	/* Set by whoever has seen a move, and cleared when a count grows. */
	bool on_rdma;
	bool has_unread_data;
	struct totals totals;
};

void run_open(struct run *run);
/* Waits for every process of the run, and fails unless all exit with 0. */
void run_close(struct run *run);
/* The endpoint that the side had so far exits. */
void start_endpoint(struct run *run, enum side side);

void start_command(struct run *run, enum side side, struct command command);
int64_t finish_command(struct run *run, enum side side, struct command command);
/* Both of them, for what TCP does not determine. */
int64_t ask(struct run *run, enum side side, struct command command);
/* Adds a line to the transcript, or fails if the line there is different. */
void record(struct run *run, enum side side, struct command command, int64_t value);

_Noreturn void fail_run(const struct run *run, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* script.c: a connection from its start to its end, as the seed determines it. */
void play_script(struct run *run, int steps);

#endif
