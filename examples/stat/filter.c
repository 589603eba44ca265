// SPDX-License-Identifier: BSD-2-Clause
/* Chooses the sockets and the processes to show. */
#include <stdlib.h>
#include <string.h>

#include "../address.h"
#include "sample.h"

static bool has_port(const union sockaddr_any *address, uint16_t port)
{
	return endpoint_exists(address) && address_port(&address->sa) == port;
}

static bool has_host(const union sockaddr_any *address, const struct in6_addr *host)
{
	if (address->sa.sa_family == AF_INET)
		return IN6_IS_ADDR_V4MAPPED(host) &&
		       host->s6_addr32[3] == address->in.sin_addr.s_addr;
	if (address->sa.sa_family == AF_INET6)
		return !memcmp(&address->in6.sin6_addr, host, sizeof(*host));
	return address->sa.sa_family == AF_IB &&
	       !memcmp(&address->ib.sib_addr, host, sizeof(*host));
}

/* A datagram socket needs no peer to be in use. */
static bool is_connection(const struct stat_identity *identity)
{
	if (identity->kind == STAT_DGRAM)
		return endpoint_exists(&identity->local);
	return identity->state != STAT_LISTEN && endpoint_exists(&identity->peer);
}

static bool matches(const struct filter *filter, const struct connection *connection)
{
	const struct stat_identity *identity = &connection->identity;

	if (filter->state ? identity->state != filter->state
			  : !filter->shows_all && !is_connection(identity))
		return false;
	if (filter->port && !has_port(&identity->local, filter->port) &&
	    !has_port(&identity->peer, filter->port))
		return false;
	if (filter->has_host && !has_host(&identity->local, &filter->host) &&
	    !has_host(&identity->peer, &filter->host))
		return false;
	return (!filter->device || !strcmp(identity->device, filter->device)) &&
	       (filter->transport == TRANSPORTS || connection->transport == filter->transport);
}

/* The kernel keeps only the start of a long name. */
static bool has_command(const struct process *process, const char *command)
{
	return !command || !strncmp(process->command.text, command, LONGEST_COMMAND);
}

static bool selects_sockets(const struct filter *filter)
{
	return filter->state || filter->port || filter->has_host || filter->device ||
	       filter->transport != TRANSPORTS;
}

static int compare_for_display(const void *one, const void *other)
{
	const struct connection *a = *(const struct connection *const *)one;
	const struct connection *b = *(const struct connection *const *)other;

	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	return (a > b) - (a < b);
}

static void add_to_totals(struct process *process, const struct connection *connection)
{
	const struct stat_identity *identity = &connection->identity;

	process->connections[connection->transport] +=
		is_connection(identity) && identity->state != STAT_CLOSE;
	process->pinned += connection->pinned;
}

void filter_apply(const struct filter *filter, struct sample *sample, struct view *view)
{
	/* Every child of a preloaded program has the library, and most have nothing to show. */
	for (size_t i = 0; i < sample->process_count; i++) {
		struct process *process = &sample->processes[i];

		process->is_shown = has_command(process, filter->command) &&
				    !selects_sockets(filter) &&
				    (process->header.version || process->has_lost_file ||
				     filter->shows_all || filter->pid);
	}
	for (size_t i = 0; i < sample->connection_count; i++) {
		const struct connection *connection = &sample->connections[i];
		struct process *process = &sample->processes[connection->process];

		if (!connection->is_others)
			add_to_totals(process, connection);
		if (!has_command(process, filter->command))
			continue;
		process->is_shown |= !selects_sockets(filter);
		if (!matches(filter, connection))
			continue;
		process->is_shown = true;
		view->connections = array_grow(view->connections, view->count, sizeof(void *));
		view->connections[view->count++] = connection;
	}
	if (view->count)
		qsort(view->connections, view->count, sizeof(void *), compare_for_display);
}
