/* SPDX-License-Identifier: BSD-2-Clause */
/* Starting or joining a fabric, and letting go of it. */
#ifndef SIM_LAUNCHER_HOLD_H
#define SIM_LAUNCHER_HOLD_H

#include <sys/types.h>

#include "sim/launcher/options.h"

struct hold {
	int session;
	uint32_t session_number;
	pid_t server; /* 0 if the fabric was there already */
};

/* The options count only if this starts the fabric. */
struct hold hold_take(const char *fabric, const struct options *options);

/* A session that does not keep the fabric alive. */
int hold_visit(const char *fabric);

/* Whether any process has turned to the fabric since the hold was taken. */
bool hold_was_used(const char *fabric, struct hold hold);

/* If nobody else holds the fabric, it is gone when this returns. */
void hold_release(struct hold hold);

#endif
