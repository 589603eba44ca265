// SPDX-License-Identifier: BSD-2-Clause
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>

#define USUAL_PORTS 2

struct list {
	size_t count; /* may exceed the room */
	size_t room;
	struct port ports[];
};

static const char *state_name(const struct ibv_port_attr *attr, bool is_infiniband)
{
	if (attr->state == IBV_PORT_ACTIVE && (attr->lid || !is_infiniband))
		return "active";
	return attr->state > IBV_PORT_DOWN && is_infiniband ? "unconfigured" : "down";
}

static void describe(struct port *port, struct ibv_context *verbs, uint8_t number)
{
	const bool is_iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	const union address ipv4 = loopback_address(port->index, AF_INET);
	const union address ipv6 = loopback_address(port->index, AF_INET6);
	struct ibv_port_attr attr = { .state = IBV_PORT_DOWN };
	struct ibv_gid_entry entry;

	/* A port that cannot be queried counts as down, as it does for the library. */
	ibv_query_port(verbs, number, &attr);
	snprintf(port->device, sizeof(port->device), "%s", ibv_get_device_name(verbs->device));
	port->number = number;
	port->is_infiniband = !is_iwarp && attr.link_layer != IBV_LINK_LAYER_ETHERNET;
	port->is_iwarp = is_iwarp;
	port->transport = port->is_infiniband ? "InfiniBand" : is_iwarp ? "iWARP" : "RoCE";
	port->state = state_name(&attr, port->is_infiniband);
	port->loopback_ipv4 = address_host(&ipv4.any);
	port->loopback_ipv6 = address_host(&ipv6.any);

	if (port->is_infiniband && !ibv_query_gid_ex(verbs, number, 0, &entry, 0))
		port->gid = address_gid(&entry.gid);
	find_interface(port, verbs, attr.gid_tbl_len);
}

static void append(void *state, struct ibv_context *verbs, uint8_t number)
{
	struct list *list = state;
	struct port port = { .index = (uint32_t)++list->count };

	describe(&port, verbs, number);
	if (list->count <= list->room)
		list->ports[list->count - 1] = port;
}

static void fill(void *list)
{
	attempt_step("list the ports");
	attempt_for_each_port(append, list);
}

struct attempt list_ports(struct report *report, int timeout_ms)
{
	struct attempt attempt;
	struct list *list = NULL;

	do {
		const size_t room = list ? list->count : USUAL_PORTS;
		const size_t size = sizeof(*list) + room * sizeof(struct port);

		free(list);
		list = allocated(calloc(1, size));
		list->room = room;
		attempt = attempt_run(fill, list, size, timeout_ms);
	} while (list->count > list->room);

	for (size_t i = 0; !attempt.error && i < list->count; i++)
		add_port(report, &list->ports[i]);
	free(list);
	return attempt;
}
