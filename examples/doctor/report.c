// SPDX-License-Identifier: BSD-2-Clause
#include "report.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *allocated(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

char *textf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return allocated(text);
}

void add_finding(struct report *report, enum severity severity, const char *code,
		 const char *subject, char *problem, char *fix)
{
	struct finding *finding;

	report->findings = allocated(
		reallocarray(report->findings, report->finding_count + 1, sizeof(*finding)));
	finding = &report->findings[report->finding_count++];
	*finding = (struct finding){ severity, code, textf("%s", subject), NULL, NULL };
	finding->problem = problem;
	finding->fix = fix;
}

void add_port(struct report *report, const struct port *port)
{
	report->ports =
		allocated(reallocarray(report->ports, report->port_count + 1, sizeof(*port)));
	report->ports[report->port_count++] = *port;
}

void free_report(struct report *report)
{
	for (size_t i = 0; i < report->finding_count; i++) {
		free(report->findings[i].subject);
		free(report->findings[i].problem);
		free(report->findings[i].fix);
	}
	free(report->findings);
	free(report->ports);
}

enum severity worst_severity(const struct report *report)
{
	enum severity worst = SEVERITY_NOTE;

	for (size_t i = 0; i < report->finding_count; i++) {
		if (report->findings[i].severity > worst)
			worst = report->findings[i].severity;
	}
	return worst;
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {
		[SEVERITY_NOTE] = "note",
		[SEVERITY_WARNING] = "warning",
		[SEVERITY_ERROR] = "error",
	};

	return names[severity];
}

const char *connection_name(const struct port *port)
{
	static const char *const names[] = {
		[CONNECTION_NOT_TRIED] = "untried",
		[CONNECTION_FAILED] = "failed",
		[CONNECTION_WORKS] = "ok",
	};

	return names[port->connection];
}

const char *probe_name(const struct destination *destination)
{
	static const char *const names[] = {
		[PROBE_NOT_TRIED] = "untried",
		[PROBE_FAILED] = "failed",
		[PROBE_ANSWERED] = "answered",
	};

	return names[destination->probe];
}
