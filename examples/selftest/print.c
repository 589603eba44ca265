// SPDX-License-Identifier: BSD-2-Clause
/* The results, as text and as JSON. */
#include <stdarg.h>
#include <stdio.h>

#include "../json.h"
#include "protocol.h"

static const char *const host_keys[HOST_FACTS] = {
	[HOST_NAME] = "name",
	[HOST_PROGRAM] = "rdma_selftest",
	[HOST_LIBRARY] = "rdma_cm",
	[HOST_LIBRARY_FILE] = "library",
	[HOST_LIBIBVERBS] = "libibverbs",
	[HOST_LIBC] = "libc",
	[HOST_KERNEL] = "kernel",
	[HOST_SYSTEM] = "system",
	[HOST_MEMLOCK] = "memlock",
	[HOST_IBACM] = "ibacm",
};

static const char *const port_keys[PORT_FACTS] = {
	[PORT_NAME] = "name",	      [PORT_TRANSPORT] = "transport",
	[PORT_ADDRESS] = "address",   [PORT_GID] = "gid",
	[PORT_MTU] = "mtu",	      [PORT_ADAPTER] = "adapter",
	[PORT_DRIVER] = "driver",     [PORT_PROVIDER] = "provider",
	[PORT_FIRMWARE] = "firmware",
};

static const char *const outcome_names[] = {
	[OUTCOME_PASSED] = "pass",
	[OUTCOME_SKIPPED] = "skipped",
	[OUTCOME_FAILED] = "fail",
};

void set_result(struct result *result, enum outcome outcome, const char *format, ...)
{
	va_list arguments;

	result->outcome = outcome;
	va_start(arguments, format);
	vsnprintf(result->text, sizeof(result->text), format, arguments);
	va_end(arguments);
	make_printable(result->text, sizeof(result->text));
}

static unsigned int count_on_path(const struct path *path, enum outcome outcome)
{
	unsigned int count = path->setup.outcome == outcome;

	for (size_t i = 0; i < CHECK_COUNT; i++)
		count += path->results[i].outcome == outcome;
	return count;
}

bool has_failure(const struct path *path)
{
	return count_on_path(path, OUTCOME_FAILED);
}

static unsigned int count_results(const struct run *run, enum outcome outcome)
{
	unsigned int count = run->setup.outcome == outcome;

	for (size_t i = 0; i < run->path_count; i++)
		count += count_on_path(&run->paths[i], outcome);
	return count;
}

enum outcome overall_outcome(const struct run *run)
{
	if (count_results(run, OUTCOME_FAILED))
		return OUTCOME_FAILED;
	return count_results(run, OUTCOME_PASSED) ? OUTCOME_PASSED : OUTCOME_SKIPPED;
}

/* The first fact is the name, which goes into the heading. */
static void print_facts(const char *heading, const char *const *keys,
			const char (*facts)[FACT_SIZE], size_t count)
{
	if (facts[0][0])
		printf("%s %s\n", heading, facts[0]);
	for (size_t i = 1; i < count; i++) {
		if (facts[i][0])
			printf("  %-14s %s\n", keys[i], facts[i]);
	}
}

static void print_result(const char *name, const struct result *result)
{
	if (result->outcome)
		printf("%-8s %s%s%s\n", outcome_names[result->outcome], name,
		       result->text[0] ? ": " : "", result->text);
}

static void print_path(const struct path *path)
{
	putchar('\n');
	print_facts("port", port_keys, path->port.facts.text, PORT_FACTS);
	if (path->has_peer)
		printf("peer %s\n", path->peer_name);
	print_facts("peer's host", host_keys, path->peer_host.text, HOST_FACTS);
	print_facts("peer's port", port_keys, path->peer_port.text, PORT_FACTS);
	for (unsigned int i = 0; i < CHECK_COUNT; i++)
		print_result(check_name(i), &path->results[i]);
	print_result("all", &path->setup);
}

void print_text(const struct run *run)
{
	print_facts("host", host_keys, run->host.text, HOST_FACTS);
	for (size_t i = 0; i < run->path_count; i++)
		print_path(&run->paths[i]);
	putchar('\n');
	print_result("all", &run->setup);
	printf("%u passed, %u failed, %u skipped\n", count_results(run, OUTCOME_PASSED),
	       count_results(run, OUTCOME_FAILED), count_results(run, OUTCOME_SKIPPED));
}

static void add_text(struct json *json, const char *key, const char *text)
{
	json_string(json, key, text[0] ? text : NULL);
}

static void add_facts(struct json *json, const char *key, const char *const *keys,
		      const char (*facts)[FACT_SIZE], size_t count)
{
	json_open_object(json, key);
	for (size_t i = 0; i < count; i++)
		add_text(json, keys[i], facts[i]);
	json_close_object(json);
}

static void add_result(struct json *json, const char *name, const struct result *result)
{
	if (!result->outcome)
		return;
	json_open_object(json, NULL);
	json_string(json, "name", name);
	json_string(json, "result", outcome_names[result->outcome]);
	add_text(json, "detail", result->text);
	json_close_object(json);
}

static void add_section(struct json *json, const struct path *path)
{
	json_open_object(json, NULL);
	add_facts(json, "port", port_keys, path->port.facts.text, PORT_FACTS);
	if (path->has_peer) {
		json_open_object(json, "peer");
		json_string(json, "address", path->peer_name);
		add_facts(json, "host", host_keys, path->peer_host.text, HOST_FACTS);
		add_facts(json, "port", port_keys, path->peer_port.text, PORT_FACTS);
		json_close_object(json);
	} else {
		json_null(json, "peer");
	}
	json_open_array(json, "checks");
	for (unsigned int i = 0; i < CHECK_COUNT; i++)
		add_result(json, check_name(i), &path->results[i]);
	add_result(json, "all", &path->setup);
	json_close_array(json);
	json_close_object(json);
}

void print_json(const struct run *run)
{
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_string(&json, "result", outcome_names[overall_outcome(run)]);
	add_text(&json, "detail", run->setup.text);
	json_unsigned(&json, "passed", count_results(run, OUTCOME_PASSED));
	json_unsigned(&json, "failed", count_results(run, OUTCOME_FAILED));
	json_unsigned(&json, "skipped", count_results(run, OUTCOME_SKIPPED));
	add_facts(&json, "host", host_keys, run->host.text, HOST_FACTS);
	json_open_array(&json, "paths");
	for (size_t i = 0; i < run->path_count; i++)
		add_section(&json, &run->paths[i]);
	json_close_array(&json);
	json_close_object(&json);
}
