// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>
#include <time.h>

#include "../address.h"
#include "../json.h"
#include "sample.h"

static void write_endpoint(struct json *json, const char *key, const union sockaddr_any *address)
{
	if (!endpoint_exists(address)) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	json_string(json, "address", address_host(&address->sa).text);
	json_unsigned(json, "port", address_port(&address->sa));
	json_close_object(json);
}

static void write_socket(struct json *json, const struct connection *connection)
{
	const struct stat_identity *identity = &connection->identity;

	json_open_object(json, NULL);
	json_unsigned(json, "id", identity->id);
	json_string(json, "type", connection_type(connection));
	json_string(json, "state", connection_state(connection));
	write_endpoint(json, "local", &identity->local);
	write_endpoint(json, "peer", &identity->peer);
	json_string(json, "transport", transport_names[connection->transport]);
	json_string(json, "device", identity->device[0] ? identity->device : NULL);
	json_string(json, "reason", identity->reason[0] ? identity->reason : NULL);
	if (connection->has_bytes) {
		json_unsigned(json, "sent", connection->sent);
		json_unsigned(json, "received", connection->received);
	} else {
		json_null(json, "sent");
		json_null(json, "received");
	}
	json_unsigned(json, "rdma_sent", connection->rdma_sent);
	json_unsigned(json, "rdma_received", connection->rdma_received);
	json_unsigned(json, "send_queue", connection->send_queue);
	json_unsigned(json, "receive_queue", connection->receive_queue);
	json_unsigned(json, "pinned", connection->pinned);
	json_number(json, "send_rate", connection->has_rates ? connection->send_rate : NAN);
	json_number(json, "receive_rate", connection->has_rates ? connection->receive_rate : NAN);
	json_close_object(json);
}

static void write_totals(struct json *json, const struct process *process)
{
	if (process->has_lost_file) {
		json_null(json, "totals");
		return;
	}
	json_open_object(json, "totals");
	json_unsigned(json, "on_rdma", process->connections[TRANSPORT_RDMA]);
	json_unsigned(json, "on_tcp", process->connections[TRANSPORT_TCP]);
	json_unsigned(json, "pinned", process->pinned);
	for (int total = 0; total < STAT_TOTALS; total++)
		json_unsigned(json, total_names[total], process->header.totals[total]);
	json_close_object(json);
}

void print_json(const struct sample *sample, const struct view *view)
{
	struct json json = { .out = stdout };
	size_t next = 0;

	json_open_object(&json, NULL);
	json_unsigned(&json, "time", (uint64_t)time(NULL));
	json_open_array(&json, "processes");
	for (size_t i = 0; i < sample->process_count; i++) {
		const struct process *process = &sample->processes[i];

		if (!process->is_shown)
			continue;
		json_open_object(&json, NULL);
		json_unsigned(&json, "pid", (uint64_t)process->pid);
		json_string(&json, "command", process->command.text);
		json_bool(&json, "preloaded", process->is_preloaded);
		write_totals(&json, process);
		if (!view->is_summary) {
			json_open_array(&json, "sockets");
			for (; next < view->count && view->connections[next]->process == i; next++)
				write_socket(&json, view->connections[next]);
			json_close_array(&json);
		}
		json_close_object(&json);
	}
	json_close_array(&json);
	json_close_object(&json);
}
