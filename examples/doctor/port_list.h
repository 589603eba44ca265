/* SPDX-License-Identifier: BSD-2-Clause */
/* This host's ports, as the library sees them. */
#ifndef DOCTOR_PORT_LIST_H
#define DOCTOR_PORT_LIST_H

#include "attempt.h"
#include "report.h"

/* Adds the ports to the report, in the order that gives them their loopback addresses. */
struct attempt list_ports(struct report *report, int timeout_ms);

#endif
