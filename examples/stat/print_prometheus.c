// SPDX-License-Identifier: BSD-2-Clause
/* Prometheus's text format, in which all the series of one metric stand together. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sample.h"

static const char *const total_help[STAT_TOTALS] = {
	[STAT_CONNECTED] = "RDMA connections that were established.",
	[STAT_REFUSED] = "Rsocket connections that the peer refused.",
	[STAT_RESET] = "Connections that were reset while on RDMA.",
	[STAT_MOVES] = "Moves from TCP to RDMA.",
	[STAT_RETURNS] = "Returns from RDMA to TCP.",
	[STAT_FALLBACKS] = "Times that a connection was kept on TCP.",
	[STAT_IBACM_HITS] = "Queries that ibacm answered with a path.",
	[STAT_PATH_CACHE_HITS] = "Routes that came from the path cache.",
};

static const struct socket_metric {
	const char *name;
	const char *type;
	const char *help;
	size_t offset;
	bool needs_bytes;
} socket_metrics[] = {
	{ "sent_bytes_total", "counter", "Bytes sent.", offsetof(struct connection, sent), true },
	{ "received_bytes_total", "counter", "Bytes read.", offsetof(struct connection, received),
	  true },
	{ "rdma_sent_bytes_total", "counter", "Bytes sent by RDMA.",
	  offsetof(struct connection, rdma_sent), false },
	{ "rdma_received_bytes_total", "counter", "Bytes read that came by RDMA.",
	  offsetof(struct connection, rdma_received), false },
	{ "send_queue_bytes", "gauge", "Bytes that wait to be sent.",
	  offsetof(struct connection, send_queue), false },
	{ "receive_queue_bytes", "gauge", "Bytes that wait to be read.",
	  offsetof(struct connection, receive_queue), false },
	{ "pinned_bytes", "gauge", "Registered memory.", offsetof(struct connection, pinned),
	  false },
};

static void describe(const char *name, const char *type, const char *help)
{
	printf("# HELP rdmacm_%s %s\n# TYPE rdmacm_%s %s\n", name, help, name, type);
}

/* escape() leaves no quote and no newline, so only its backslashes need another. */
static void add_label(const char *name, const char *value)
{
	const struct escaped escaped = escape(value, true);

	printf(",%s=\"", name);
	for (const char *letter = escaped.text; *letter; letter++)
		printf(*letter == '\\' ? "\\%c" : "%c", *letter);
	putchar('"');
}

static void begin_series(const char *name, const struct process *process)
{
	printf("rdmacm_%s{pid=\"%d\"", name, process->pid);
	add_label("command", process->command.text);
}

static void end_series(uint64_t value)
{
	printf("} %" PRIu64 "\n", value);
}

static void print_process_metric(const struct sample *sample, const char *name, size_t offset,
				 const char *transport)
{
	for (size_t i = 0; i < sample->process_count; i++) {
		uint64_t value;

		if (!sample->processes[i].is_shown || sample->processes[i].has_lost_file)
			continue;
		memcpy(&value, (const char *)&sample->processes[i] + offset, sizeof(value));
		begin_series(name, &sample->processes[i]);
		if (transport)
			add_label("transport", transport);
		end_series(value);
	}
}

static void print_processes(const struct sample *sample)
{
	describe("figures_known", "gauge",
		 "0 while the process has no descriptor for its figures.");
	for (size_t i = 0; i < sample->process_count; i++) {
		if (!sample->processes[i].is_shown)
			continue;
		begin_series("figures_known", &sample->processes[i]);
		end_series(!sample->processes[i].has_lost_file);
	}
	describe("connections", "gauge", "Open connections.");
	for (size_t transport = 0; transport <= TRANSPORT_TCP; transport++)
		print_process_metric(sample, "connections",
				     offsetof(struct process, connections) +
					     transport * sizeof(uint64_t),
				     transport_names[transport]);
	describe("pinned_bytes", "gauge", "Registered memory of all sockets.");
	print_process_metric(sample, "pinned_bytes", offsetof(struct process, pinned), NULL);
	for (size_t total = 0; total < STAT_TOTALS; total++) {
		char name[64];

		snprintf(name, sizeof(name), "%s_total", total_names[total]);
		describe(name, "counter", total_help[total]);
		print_process_metric(
			sample, name,
			offsetof(struct process, header.totals) + total * sizeof(uint64_t), NULL);
	}
}

/* Only labels that last as long as the socket, so that a move does not start a new series. */
static void begin_socket_series(const char *name, const struct sample *sample,
				const struct connection *connection)
{
	begin_series(name, &sample->processes[connection->process]);
	printf(",id=\"%" PRIu64 "\"", connection->identity.id);
	add_label("type", connection_type(connection));
	add_label("local", endpoint_format(&connection->identity.local).text);
	add_label("peer", endpoint_format(&connection->identity.peer).text);
}

static void print_socket_metric(const struct sample *sample, const struct view *view,
				const struct socket_metric *metric)
{
	char name[64];

	snprintf(name, sizeof(name), "socket_%s", metric->name);
	describe(name, metric->type, metric->help);
	for (size_t i = 0; i < view->count; i++) {
		uint64_t value;

		if (metric->needs_bytes && !view->connections[i]->has_bytes)
			continue;
		memcpy(&value, (const char *)view->connections[i] + metric->offset, sizeof(value));
		begin_socket_series(name, sample, view->connections[i]);
		end_series(value);
	}
}

void print_prometheus(const struct sample *sample, const struct view *view)
{
	print_processes(sample);
	if (view->is_summary)
		return;
	describe("socket_info", "gauge", "A socket's state and transport, and the reason for TCP.");
	for (size_t i = 0; i < view->count; i++) {
		const struct connection *connection = view->connections[i];

		begin_socket_series("socket_info", sample, connection);
		add_label("state", connection_state(connection));
		add_label("transport", transport_names[connection->transport]);
		add_label("device", connection->identity.device);
		add_label("reason", connection->identity.reason);
		end_series(1);
	}
	for (size_t i = 0; i < sizeof(socket_metrics) / sizeof(*socket_metrics); i++)
		print_socket_metric(sample, view, &socket_metrics[i]);
}
