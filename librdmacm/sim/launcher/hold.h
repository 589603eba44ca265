/* SPDX-License-Identifier: BSD-2-Clause */
/* Starting or joining a fabric, and letting go of it. */
#ifndef SIM_LAUNCHER_HOLD_H
#define SIM_LAUNCHER_HOLD_H

#include <stdint.h>
#include <sys/types.h>

struct hold {
	int session;
	pid_t server; /* 0 if the fabric was there already */
};

struct hold hold_take(const char *fabric, uint64_t seed);

/* If nobody else holds the fabric, it is gone when this returns. */
void hold_release(struct hold hold);

#endif
