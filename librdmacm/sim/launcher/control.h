/* SPDX-License-Identifier: BSD-2-Clause */
/* Giving commands to a fabric that is running. */
#ifndef SIM_LAUNCHER_CONTROL_H
#define SIM_LAUNCHER_CONTROL_H

/* Prints their output. Does not return if they fail. */
void control_send(int session, const char *commands);

#endif
