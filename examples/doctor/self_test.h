/* SPDX-License-Identifier: BSD-2-Clause */
/* A real connection from a port to itself, through its loopback address, and one message on it. */
#ifndef DOCTOR_SELF_TEST_H
#define DOCTOR_SELF_TEST_H

#include "attempt.h"
#include "report.h"

struct self_test {
	struct attempt attempt;
	union address own;     /* the port's address, or AF_UNSPEC if none was found */
	bool lacks_ip_address; /* or has only a link-local one */
};

union address loopback_address(const struct port *port, int family);
struct self_test self_test_port(const struct port *port, int timeout_ms);

#endif
