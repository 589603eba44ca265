// SPDX-License-Identifier: BSD-2-Clause
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "report.h"

/* Names come from users, and must not control the terminal. Frees @line. */
static void put_line(char *line)
{
	for (const char *next = line; *next; next++)
		putchar(isprint((unsigned char)*next) ? *next : '?');
	putchar('\n');
	free(line);
}

static const char *or_none(const char *text)
{
	return text[0] ? text : "none";
}

static void print_port(const struct port *port)
{
	put_line(textf("%s port %u: %s, %s", port->device, port->number, port->transport,
		       port->state));
	if (port->is_in_other_namespace)
		puts("  address     none in this network namespace");
	else
		put_line(textf("  address     %s%s%s", or_none(port->address.text),
			       port->interface[0] ? " on " : "", port->interface));
	if (port->gid.text[0])
		put_line(textf("  GID         %s", port->gid.text));
	put_line(textf("  loopback    %s, %s", port->loopback_ipv4.text, port->loopback_ipv6.text));
	put_line(textf("  connection  %s", connection_name(port)));
}

static void print_destination(const struct destination *destination)
{
	put_line(textf("destination %s: %s", destination->name,
		       destination->resolved ? "address and route resolved" : "not resolved"));
	if (destination->address.text[0])
		put_line(textf("  address     %s", destination->address.text));
	if (destination->source.text[0])
		put_line(textf("  from        %s%s%s", destination->source.text,
			       destination->interface[0] ? " on " : "", destination->interface));
	if (destination->device[0])
		put_line(textf("  through     %s port %u", destination->device, destination->port));
	if (destination->resolved)
		printf("  probe       %s\n", probe_name(destination));
}

static void print_capacity(const char *what, uint64_t limit, uint64_t footprint)
{
	if (footprint)
		printf("  room for    %" PRIu64 " %s, at %" PRIu64 " KiB each\n", limit / footprint,
		       what, footprint >> 10);
}

static void print_memlock(const struct memlock *memlock)
{
	if (!memlock->is_limited) {
		puts("locked memory: no limit");
		return;
	}
	printf("locked memory: %" PRIu64 " KiB for each process\n", memlock->limit >> 10);
	print_capacity("idle rsockets", memlock->limit, memlock->footprint.rsocket);
	print_capacity("connections that the preload library has moved", memlock->limit,
		       memlock->footprint.moved);
}

/* Claims no more than was checked. */
static void print_verdict(const struct report *report)
{
	const struct destination *destination = &report->destination;
	const enum severity worst = worst_severity(report);

	if (worst == SEVERITY_ERROR) {
		puts("Fix the errors, from the first one on, and run this again.");
		return;
	}
	printf("RDMA works on this host%s.\n",
	       worst == SEVERITY_WARNING ? ", but see the warnings" : "");
	if (!destination->name)
		return;
	if (destination->is_local)
		puts("The destination is this host. No other host was checked.");
	else if (destination->probe == PROBE_ANSWERED)
		puts("The peer's RDMA answers. Its listeners and the transfer of data were not "
		     "checked.");
	else
		puts("Whether the peer has RDMA was not checked.");
}

void print_text(const struct report *report)
{
	for (size_t i = 0; i < report->port_count; i++)
		print_port(&report->ports[i]);
	if (report->destination.name)
		print_destination(&report->destination);
	if (report->memlock.is_known)
		print_memlock(&report->memlock);
	printf("ibacm: %s\n\n", report->ibacm);

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		put_line(textf("%s: %s: %s [%s]", severity_name(finding->severity),
			       finding->subject, finding->problem, finding->code));
		put_line(textf("  fix: %s", finding->fix));
	}
	print_verdict(report);
}
