/* SPDX-License-Identifier: BSD-2-Clause */
/* The control language: what options and `rdma-sim --control` ask of the fabric. */
#ifndef SIM_DAEMON_CONTROL_H
#define SIM_DAEMON_CONTROL_H

#include "sim/daemon/call.h"
#include "sim/daemon/script.h"

/* Both do all that the text says, or else nothing. No text declares the default devices. */
int control_declare(const char *text, char error[SIM_ERROR_SIZE]);
int control_run(const char *text, int output, char error[SIM_ERROR_SIZE]);

int control_answer(struct call *call);

#endif
