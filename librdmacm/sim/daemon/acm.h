/* SPDX-License-Identifier: BSD-2-Clause */
/* Stands in for ibacm: it answers requests for paths between the InfiniBand ports. */
#ifndef SIM_DAEMON_ACM_H
#define SIM_DAEMON_ACM_H

#include <stdbool.h>

/* Starts it too. `fabric` must last. */
int acm_init(const char *fabric);

/* Neither minds being repeated. Stopping closes the clients' connections. */
int acm_start(void);
void acm_stop(void);

bool acm_is_running(void);

#endif
