// SPDX-License-Identifier: BSD-2-Clause
#include "../json.h"
#include "report.h"

static void add_text(struct json *json, const char *key, const char *text)
{
	json_string(json, key, text[0] ? text : NULL);
}

static void print_port(struct json *json, const struct port *port)
{
	json_open_object(json, NULL);
	json_string(json, "device", port->device);
	json_unsigned(json, "port", port->number);
	json_string(json, "transport", port->transport);
	json_string(json, "state", port->state);
	add_text(json, "interface", port->interface);
	add_text(json, "address", port->address.text);
	add_text(json, "gid", port->gid.text);
	json_string(json, "loopback_ipv4", port->loopback_ipv4.text);
	json_string(json, "loopback_ipv6", port->loopback_ipv6.text);
	json_string(json, "connection", connection_name(port));
	json_close_object(json);
}

static void print_destination(struct json *json, const struct destination *destination)
{
	if (!destination->name) {
		json_null(json, "destination");
		return;
	}
	json_open_object(json, "destination");
	json_string(json, "name", destination->name);
	add_text(json, "address", destination->address.text);
	add_text(json, "source", destination->source.text);
	add_text(json, "interface", destination->interface);
	add_text(json, "device", destination->device);
	if (destination->port)
		json_unsigned(json, "port", destination->port);
	else
		json_null(json, "port");
	json_bool(json, "resolved", destination->resolved);
	json_string(json, "probe", probe_name(destination));
	json_close_object(json);
}

static void add_quotient(struct json *json, const char *key, uint64_t bytes, uint64_t divisor)
{
	if (divisor)
		json_unsigned(json, key, bytes / divisor);
	else
		json_null(json, key);
}

static void print_memlock(struct json *json, const struct memlock *memlock)
{
	if (!memlock->is_known) {
		json_null(json, "memlock");
		return;
	}
	json_open_object(json, "memlock");
	if (memlock->is_limited)
		json_unsigned(json, "limit", memlock->limit);
	else
		json_null(json, "limit");
	add_quotient(json, "rsockets", memlock->limit, memlock->footprint.rsocket);
	add_quotient(json, "moved_connections", memlock->limit, memlock->footprint.moved);
	json_close_object(json);
}

static void print_settings(struct json *json, const struct settings *settings)
{
	if (!settings->is_known) {
		json_null(json, "settings");
		return;
	}
	json_open_object(json, "settings");
	for (size_t i = 0; i < sizeof(settings->files) / sizeof(*settings->files); i++)
		json_unsigned(json, settings->files[i].name, settings->files[i].value);
	json_bool(json, "preload_config", settings->has_preload_rules);
	json_close_object(json);
}

static void print_finding(struct json *json, const struct finding *finding)
{
	json_open_object(json, NULL);
	json_string(json, "severity", severity_name(finding->severity));
	json_string(json, "code", finding->code);
	json_string(json, "subject", finding->subject);
	json_string(json, "problem", finding->problem);
	json_string(json, "fix", finding->fix);
	json_close_object(json);
}

void print_json(const struct report *report)
{
	const enum severity worst = worst_severity(report);
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_string(&json, "status", worst == SEVERITY_NOTE ? "ok" : severity_name(worst));
	json_open_array(&json, "ports");
	for (size_t i = 0; i < report->port_count; i++)
		print_port(&json, &report->ports[i]);
	json_close_array(&json);
	print_destination(&json, &report->destination);
	print_memlock(&json, &report->memlock);
	print_settings(&json, &report->settings);
	json_string(&json, "ibacm", report->ibacm);
	json_open_array(&json, "findings");
	for (size_t i = 0; i < report->finding_count; i++)
		print_finding(&json, &report->findings[i]);
	json_close_array(&json);
	json_close_object(&json);
}
