/* SPDX-License-Identifier: BSD-2-Clause */
/* A real connection from a port to itself, through its loopback address, and one message on it. */
#ifndef DOCTOR_TRIAL_H
#define DOCTOR_TRIAL_H

#include "attempt.h"
#include "report.h"

struct trial {
	struct attempt attempt;
	union address own; /* the port's address that was used; AF_UNSPEC if it got no further */
	bool lacks_ip_address; /* or has only a link-local one */
};

union address loopback_address(const struct port *port, int family);
struct trial try_port(const struct port *port, int timeout_ms);

#endif
