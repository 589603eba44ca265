// SPDX-License-Identifier: BSD-2-Clause
/* The `status` control command. */
#include "sim/daemon/control.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "sim/common/statuses.h"
#include "sim/daemon/daemon.h"
#include "sim/daemon/faults.h"
#include "sim/daemon/links.h"

static void print_traffic(int fd, unsigned int port_slot)
{
	const struct sim_counters counters = usage_counters(port_slot);

	for (int direction = 0; direction < SIM_DIRECTIONS; direction++)
		dprintf(fd, "    %s %" PRIu64 " messages %" PRIu64 " bytes\n",
			direction == SIM_SENT ? "sent" : "received",
			counters.values[direction][SIM_MESSAGES],
			counters.values[direction][SIM_BYTES]);
}

static bool has_hosts(void)
{
	return topology_page->topology.host_count > 1;
}

static void print_acm(int fd, unsigned int host)
{
	dprintf(fd, "acm %s\n", topology_page->acm_is_stopped[host] ? "stopped" : "running");
}

static void print_host(int fd, unsigned int host)
{
	dprintf(fd, "host host%u %s ", host,
		topology_page->links.has_crashed[host] ? "crashed" : "running");
	print_acm(fd, host);
}

static void print_port(int fd, struct port_slot slot)
{
	const struct sim_device *device = slot.device;
	char text[INET6_ADDRSTRLEN];

	if (has_hosts() && slot.on_host == 1)
		print_host(fd, device->host);
	if (slot.port == device->ports)
		dprintf(fd, "device %s %s %s\n", device->name,
			device->is_infiniband ? "ib" : "roce",
			device->present ? "present" : "removed");
	dprintf(fd, "  port %u %s gid %s", slot.number, slot.port->active ? "up" : "down",
		inet_ntop(AF_INET6, slot.port->gid.raw, text, sizeof(text)));
	if (device->is_infiniband)
		dprintf(fd, " lid %u", slot.port->lid);
	dprintf(fd, "\n");
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++) {
		const struct sim_address *address = &slot.port->addresses[i];

		if (address->ip.sa.sa_family)
			dprintf(fd, "    address %s/%u interface %s pkey %#06x%s\n",
				addresses_text(&address->ip, text), address->prefix_length,
				address->interface, address->pkey,
				address->is_remote ? " remote" : "");
	}
	print_traffic(fd, topology_port_slot(&topology_page->topology, slot_port_ref(slot)));
}

static void print_listener(int fd, const union sockaddr_any *addr, unsigned int host)
{
	char text[INET6_ADDRSTRLEN];

	dprintf(fd, "listener %u on %s", be16toh(sockaddr_port(&addr->sa)),
		addr->sa.sa_family == AF_IB
			? inet_ntop(AF_INET6, &addr->ib.sib_addr, text, sizeof(text))
			: addresses_text(addr, text));
	if (has_hosts())
		dprintf(fd, " host%u", host);
	dprintf(fd, "\n");
}

/* Prints the fault as a control command, with its remaining count. */
static void print_fault(int fd, const struct fault *fault)
{
	dprintf(fd, "fault %s %s", fault_action_name(fault->action),
		fault_point_name(fault->point));
	if (fault->action == FAULT_NONE)
		dprintf(fd, " %" PRId64, fault->delay_ns / NS_PER_MS);
	if (fault->status)
		dprintf(fd, " %s", status_name(fault->status));
	if (fault->countdown)
		dprintf(fd, " %u\n", fault->countdown);
	else if (fault->percent < 100)
		dprintf(fd, " %u%%\n", fault->percent);
	else
		dprintf(fd, " all\n");
}

int status_command(struct script *script)
{
	const int fd = script->output;
	const struct cm_counts counts = cm_count();
	const union sockaddr_any *listener;
	const struct fault *fault;
	unsigned int host;

	if (script->is_dry_run)
		return 0;
	dprintf(fd, "seed %" PRIu64 "\n", topology_page->seed);
	for (struct port_slot slot = { 0 }; slot_next(script->topology, &slot);)
		print_port(fd, slot);
	if (!has_hosts())
		print_acm(fd, 0);
	dprintf(fd, "ids %" PRIu32 "\n", counts.ids);
	for (uint32_t cursor = 0; (listener = cm_next_listener(&cursor, &host));)
		print_listener(fd, listener, host);
	for (enum fault_point point = 0; point < FAULT_AT_WORK; point++)
		dprintf(fd, "count %s %" PRIu64 "\n", fault_point_name(point),
			faults_operation_count(point));
	dprintf(fd, "count path-query %" PRIu64 "\ncount join %" PRIu64 "\n", counts.path_queries,
		counts.joins);
	for (size_t i = 0; (fault = faults_pending(i)); i++)
		print_fault(fd, fault);
	if (cm_timeout())
		dprintf(fd, "fault cm timeout %" PRId64 "ms\n", cm_timeout() / NS_PER_MS);
	links_print(fd);
	return 0;
}
