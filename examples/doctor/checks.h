/* SPDX-License-Identifier: BSD-2-Clause */
/* The checks, in the order in which they run. Each adds what it finds to the report. */
#ifndef DOCTOR_CHECKS_H
#define DOCTOR_CHECKS_H

#include "../attempt.h"
#include "../files.h"
#include "report.h"

/* Whether rdma-sim stands in for the kernel, its nodes and its limits. */
bool check_simulator(struct report *report);
/* The kernel's modules and devices. False if there is nothing for a program to open. */
bool check_kernel(struct report *report);
/* The variables and files that configure the library, rsockets and the preload library. */
void check_settings(struct report *report, int timeout_ms);
void check_memlock(struct report *report);
/* The connection manager's device node. False if it cannot be used. */
bool check_manager(struct report *report);
/* Each device's node and provider library. */
void check_devices(struct report *report);
void check_ports(struct report *report, bool has_manager, int timeout_ms);
/*
 * A spare port is common, and so is a container that has only some of the devices. But if no port
 * works, the warnings from the @first finding on become errors.
 */
void escalate_warnings(struct report *report, size_t first);
/* How many connections fit in the limit that check_memlock() has found. */
void check_capacity(struct report *report, int timeout_ms);
/* Examines report->destination.name. */
void check_destination(struct report *report, bool is_gid, int timeout_ms);
void check_ibacm(struct report *report);

/* port_list.c: this host's ports, as the library sees them. */

/* Adds the ports to the report, in the order that gives them their loopback addresses. */
struct attempt list_ports(struct report *report, int timeout_ms);

/* interface.c: fills in what @port says about its interface and its IP address. For jobs. */
void find_interface(struct port *port, struct ibv_context *verbs, int gid_table_length);

/* footprint.c: measures on a working @port. A figure that cannot be measured is 0. */
struct footprint measure_footprint(const struct port *port, int timeout_ms);

/* route.c: the kernel's IP route to an address. Looking it up sends no packet. */

struct route {
	union address source;	     /* AF_UNSPEC if the host has no source address */
	char interface[IF_NAMESIZE]; /* for a local address, the interface that has it */
	bool is_local;
};

/* Returns 0 or an errno value. */
int find_route(const union address *destination, struct route *route);

/* connection.c: a real connection from a port to itself, through its loopback address, and one
 * message on it. */

struct self_test {
	struct attempt attempt;
	union address own;     /* the port's address, or AF_UNSPEC if none was found */
	bool lacks_ip_address; /* or has only a link-local one */
};

struct self_test self_test_port(const struct port *port, int timeout_ms);
/* Gives the id the smallest RC QP. For jobs. */
void create_small_qp(struct rdma_cm_id *id);

#endif
