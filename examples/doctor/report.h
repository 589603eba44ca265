/* SPDX-License-Identifier: BSD-2-Clause */
/* What the checks have found, and the two ways to print it. */
#ifndef DOCTOR_REPORT_H
#define DOCTOR_REPORT_H

#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>

#include "../address.h"

enum severity {
	SEVERITY_NOTE,
	SEVERITY_WARNING, /* some programs will fail or be slow */
	SEVERITY_ERROR,	  /* no port works, or the destination cannot be reached */
};

struct finding {
	enum severity severity;
	const char *code; /* for scripts: never changes */
	char *subject, *problem, *fix;
};

/* Here and below, an empty text or a 0 stands for what is absent or unknown. */
struct port {
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t number; /* on its device */
	uint32_t index; /* among all ports, from 1 */
	const char *transport, *state;
	bool is_infiniband, is_iwarp;
	bool is_interface_down;
	bool is_in_other_namespace; /* its interface is, and none in this one leads to the port */
	bool has_routable_address;  /* one that is not link-local */
	char interface[IF_NAMESIZE];
	struct host_text address, gid, loopback_ipv4, loopback_ipv6;
	enum {
		CONNECTION_NOT_TRIED,
		CONNECTION_FAILED,
		CONNECTION_WORKS
	} connection;
};

struct destination {
	const char *name;
	struct host_text address, source;
	char interface[IF_NAMESIZE];
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;
	bool resolved;
	bool is_local; /* an address of this host */
	/* The outcome of a connection request, which the peer's kernel is expected to reject. */
	enum {
		PROBE_NOT_TRIED,
		PROBE_FAILED,
		PROBE_ANSWERED
	} probe;
};

/* The bytes that one end of a connection pins. */
struct footprint {
	uint64_t rsocket; /* an idle stream */
	uint64_t moved;	  /* a connection that the preload library has moved, with large rings */
};

struct memlock {
	bool is_known, is_limited;
	uint64_t limit;
	struct footprint footprint; /* the largest on any port */
};

/* What takes effect of the files in the rsockets' directory. */
struct settings {
	bool is_known;
	struct setting {
		const char *name;
		uint32_t value;
	} files[7];
	bool has_preload_rules;
};

struct report {
	struct finding *findings;
	size_t finding_count;
	struct port *ports;
	size_t port_count;
	struct destination destination;
	struct memlock memlock;
	struct settings settings;
	const char *ibacm;
};

/* These exit if memory runs out. add_finding() takes over the last two strings, from textf(). */
void *allocated(void *memory);
char *textf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void add_finding(struct report *report, enum severity severity, const char *code,
		 const char *subject, char *problem, char *fix);
void add_port(struct report *report, const struct port *port);
void free_report(struct report *report);

/* SEVERITY_NOTE if all is well. */
enum severity worst_severity(const struct report *report);
const char *severity_name(enum severity severity);
const char *connection_name(const struct port *port);
const char *probe_name(const struct destination *destination);

void print_text(const struct report *report);
void print_json(const struct report *report);

#endif
