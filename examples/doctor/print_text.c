// SPDX-License-Identifier: BSD-2-Clause
#include <ctype.h>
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
}

void print_text(const struct report *report)
{
	static const char *const verdicts[] = {
		[SEVERITY_NOTE] = "RDMA works.",
		[SEVERITY_WARNING] = "RDMA works, but see the warnings.",
		[SEVERITY_ERROR] = "Fix the errors, from the first one on, and run this again.",
	};

	for (size_t i = 0; i < report->port_count; i++)
		print_port(&report->ports[i]);
	if (report->destination.name)
		print_destination(&report->destination);
	printf("ibacm: %s\n\n", report->ibacm);

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		put_line(textf("%s: %s: %s [%s]", severity_name(finding->severity),
			       finding->subject, finding->problem, finding->code));
		put_line(textf("  fix: %s", finding->fix));
	}
	puts(verdicts[worst_severity(report)]);
}
