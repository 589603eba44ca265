/* SPDX-License-Identifier: BSD-2-Clause */
/* Speaking to the fabric without the simulator's library. */
#ifndef SIM_CM_SESSION_H
#define SIM_CM_SESSION_H

int open_session(void);

/*
 * Runs a control command as rdma-sim --control does, without the cost of a process. The output is
 * valid until the next call.
 */
__attribute__((format(printf, 1, 2))) const char *fabric_control(const char *format, ...);

#endif
