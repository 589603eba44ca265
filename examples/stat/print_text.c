// SPDX-License-Identifier: BSD-2-Clause
/* Two tables for people: the sockets, and the processes' totals. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sample.h"

enum {
	MOST_COLUMNS = 16
};

/* A table is written twice: first only to learn the widths of its columns. */
struct table {
	int widths[MOST_COLUMNS];
	int column;
	bool prints;
};

enum alignment {
	LEFT,
	RIGHT
};

__attribute__((format(printf, 3, 4))) static void
cell(struct table *table, enum alignment alignment, const char *format, ...)
{
	int *width = &table->widths[table->column++];
	struct escaped text;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(text.text, sizeof(text.text), format, arguments);
	va_end(arguments);
	if (table->prints)
		printf(table->column > 1 ? "  %*s" : "%*s", alignment == LEFT ? -*width : *width,
		       text.text);
	else if (length > *width)
		*width = length;
}

static void end_row(struct table *table, const char *last)
{
	if (table->prints)
		printf(*last ? "  %s\n" : "%s\n", last);
	table->column = 0;
}

static void text_cell(struct table *table, const char *text)
{
	cell(table, LEFT, "%s", *text ? escape(text, false).text : "-");
}

static void number_cell(struct table *table, bool is_known, uint64_t number)
{
	if (is_known)
		cell(table, RIGHT, "%" PRIu64, number);
	else
		cell(table, RIGHT, "-");
}

static void write_socket_heading(struct table *table, const struct view *view)
{
	static const char *const texts[] = { "COMMAND", "TYPE",	     "STATE", "LOCAL",
					     "PEER",	"TRANSPORT", "DEVICE" };
	static const char *const numbers[] = { "SENT", "RECEIVED", "SEND-Q", "RECV-Q", "PINNED" };

	cell(table, RIGHT, "PID");
	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
		text_cell(table, texts[i]);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		cell(table, RIGHT, "%s", numbers[i]);
	if (view->has_rates) {
		cell(table, RIGHT, "SENT/S");
		cell(table, RIGHT, "RECEIVED/S");
	}
	end_row(table, "REASON");
}

static void write_socket(struct table *table, const struct process *process,
			 const struct connection *connection, const struct view *view)
{
	const struct stat_identity *identity = &connection->identity;

	cell(table, RIGHT, "%d", process->pid);
	text_cell(table, process->command.text);
	text_cell(table, connection_type(connection));
	text_cell(table, connection_state(connection));
	text_cell(table, endpoint_format(&identity->local).text);
	text_cell(table, endpoint_format(&identity->peer).text);
	text_cell(table, transport_names[connection->transport]);
	text_cell(table, identity->device);
	number_cell(table, connection->has_bytes, connection->sent);
	number_cell(table, connection->has_bytes, connection->received);
	number_cell(table, true, connection->send_queue);
	number_cell(table, true, connection->receive_queue);
	number_cell(table, true, connection->pinned);
	if (view->has_rates) {
		cell(table, RIGHT, connection->has_rates ? "%.0f" : "-", connection->send_rate);
		cell(table, RIGHT, connection->has_rates ? "%.0f" : "-", connection->receive_rate);
	}
	end_row(table, escape(identity->reason, true).text);
}

static void write_sockets(struct table *table, const struct sample *sample, const struct view *view)
{
	write_socket_heading(table, view);
	for (size_t i = 0; i < view->count; i++)
		write_socket(table, &sample->processes[view->connections[i]->process],
			     view->connections[i], view);
}

static void write_totals(struct table *table, const struct sample *sample)
{
	cell(table, RIGHT, "PID");
	text_cell(table, "COMMAND");
	cell(table, RIGHT, "ON-RDMA");
	cell(table, RIGHT, "ON-TCP");
	cell(table, RIGHT, "PINNED");
	for (int total = 0; total < STAT_TOTALS; total++) {
		struct escaped name = escape(total_names[total], false);

		for (char *letter = name.text; *letter; letter++)
			*letter = (char)(*letter == '_' ? '-' : toupper(*letter));
		cell(table, RIGHT, "%s", name.text);
	}
	end_row(table, "");
	for (size_t i = 0; i < sample->process_count; i++) {
		const struct process *process = &sample->processes[i];
		const bool is_known = !process->has_lost_file;

		if (!process->is_shown)
			continue;
		cell(table, RIGHT, "%d", process->pid);
		text_cell(table, process->command.text);
		number_cell(table, is_known, process->connections[TRANSPORT_RDMA]);
		number_cell(table, is_known, process->connections[TRANSPORT_TCP]);
		number_cell(table, is_known, process->pinned);
		for (int total = 0; total < STAT_TOTALS; total++)
			number_cell(table, is_known, process->header.totals[total]);
		end_row(table, "");
	}
}

void print_text(const struct sample *sample, const struct view *view)
{
	struct table sockets = { 0 }, totals = { 0 };

	if (!view->is_summary) {
		write_sockets(&sockets, sample, view);
		sockets.prints = true;
		write_sockets(&sockets, sample, view);
		putchar('\n');
	}
	write_totals(&totals, sample);
	totals.prints = true;
	write_totals(&totals, sample);
	if (view->has_rates)
		putchar('\n');
}
