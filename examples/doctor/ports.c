// SPDX-License-Identifier: BSD-2-Clause
/* What keeps each port from working. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "checks.h"
#include "common/settings.h"

/* Opening every device may take longer than one connection. */
#define LISTING_TIMEOUT_MS 30000

static void warn_of(struct report *report, const struct port *port, const char *code, char *problem,
		    char *fix)
{
	char subject[sizeof(port->device) + sizeof(" port 255")];

	snprintf(subject, sizeof(subject), "%s port %u", port->device, port->number);
	add_finding(report, SEVERITY_WARNING, code, subject, problem, fix);
}

static const char *interface_of(const struct port *port)
{
	return port->interface[0] ? port->interface : "INTERFACE";
}

static bool check_state(struct report *report, const struct port *port)
{
	if (!strcmp(port->state, "active"))
		return true;
	if (!strcmp(port->state, "unconfigured"))
		warn_of(report, port, "no-subnet-manager",
			textf("it has a link, but no subnet manager has configured it"),
			textf("start opensm on one host of the subnet, or the switch's own "
			      "manager"));
	else if (port->is_in_other_namespace && !port->is_infiniband)
		warn_of(report, port, "port-down", textf("it is down"),
			textf("check the cable, and set its interface up in the network namespace "
			      "that has it"));
	else
		warn_of(report, port, "port-down", textf("it is down"),
			port->is_infiniband ? textf("check the cable and the switch's port")
					    : textf("check the cable, and run ip link set %s up",
						    interface_of(port)));
	return false;
}

static void note_address(struct port *port, const union address *own)
{
	struct route route;

	if (own->any.sa_family != AF_INET && own->any.sa_family != AF_INET6)
		return;
	port->address = address_host(&own->any);
	port->is_in_other_namespace = false;
	if (!find_route(own, &route))
		memcpy(port->interface, route.interface, sizeof(port->interface));
}

/* Says why the connection manager finds no IP address for the port. */
static void explain_address(struct report *report, const struct port *port)
{
	const char *rest = port->is_infiniband ? "; only its GID reaches it" : "";
	const char *interface = interface_of(port);

	if (port->is_in_other_namespace)
		warn_of(report, port, "port-other-namespace",
			textf("its network interface is in another network namespace"),
			textf("run in that namespace, as a container does with --network=host; "
			      "or, on an adapter, give this one %s of that interface, with an "
			      "address",
			      port->is_infiniband ? "a virtual function or an IPoIB child"
						  : "a virtual function or a VLAN"));
	else if (!port->has_routable_address)
		warn_of(report, port, "port-no-address",
			textf("it has no IP address, link-local ones aside%s", rest),
			textf("%srun ip address add ADDRESS/LENGTH dev %s, and ip link set %s up",
			      port->is_infiniband && !port->interface[0]
				      ? "load ib_ipoib on the host, "
				      : "",
			      interface, interface));
	else if (port->is_interface_down)
		warn_of(report, port, "interface-down",
			textf("%s has the address %s, but is down%s", interface, port->address.text,
			      rest),
			textf("run ip link set %s up", interface));
	else
		warn_of(report, port, "address-unusable",
			textf("%s has the address %s, but RDMA cannot use it%s", interface,
			      port->address.text, rest),
			textf("see whether ip address calls it tentative or dadfailed; "
			      "RDMACM_LOG=debug shows each step"));
}

static void check_connection(struct report *report, struct port *port, int timeout_ms)
{
	const struct self_test result = self_test_port(port, timeout_ms);

	note_address(port, &result.own);
	if (result.lacks_ip_address || port->is_in_other_namespace)
		explain_address(report, port);
	if (!result.attempt.error) {
		port->connection =
			result.own.any.sa_family ? CONNECTION_WORKS : CONNECTION_NOT_TRIED;
		return;
	}
	port->connection = CONNECTION_FAILED;
	/* That is the cause: even a request for a GID arrives only in the initial namespace. */
	if (port->is_in_other_namespace)
		return;
	warn_of(report, port, "connection-failed",
		textf("in a connection to itself, it cannot %s: %s", result.attempt.step,
		      result.attempt.cause),
		textf("%s", result.attempt.error == ENOMEM || result.attempt.error == EPERM
				    ? "raise ulimit -l, or free some memory"
				    : "check that lo is up, and see the firewall and dmesg; "
				      "RDMACM_LOG=debug shows each step"));
}

/* With RDMACM_LOOPBACK_ADDR=kernel, the loopback addresses would not lead to the ports. */
static void override_loopback_setting(struct report *report)
{
	static const char name[] = "RDMACM_LOOPBACK_ADDR";

	if (!settings_map_loopback())
		add_finding(report, SEVERITY_NOTE, "loopback-off", name,
			    textf("programs that have this setting cannot use loopback addresses"),
			    textf("unset it, as these checks do"));
	unsetenv(name);
}

void check_ports(struct report *report, bool has_manager, int timeout_ms)
{
	const struct attempt listing = list_ports(report, MAX(timeout_ms, LISTING_TIMEOUT_MS));

	/* ENODEV means that no device can be opened, which check_devices() has explained. */
	if (listing.error && listing.error != ENODEV)
		add_finding(report, SEVERITY_ERROR, "no-port", "devices",
			    textf("cannot %s: %s", listing.step, listing.cause),
			    textf("run this again with RDMACM_LOG=error, and see dmesg"));
	override_loopback_setting(report);
	for (size_t i = 0; i < report->port_count; i++) {
		if (check_state(report, &report->ports[i]) && has_manager)
			check_connection(report, &report->ports[i], timeout_ms);
	}
}

void escalate_warnings(struct report *report, size_t first)
{
	for (size_t i = 0; i < report->port_count; i++) {
		if (report->ports[i].connection == CONNECTION_WORKS)
			return;
	}
	for (size_t i = first; i < report->finding_count; i++) {
		if (report->findings[i].severity == SEVERITY_WARNING)
			report->findings[i].severity = SEVERITY_ERROR;
	}
	if (worst_severity(report) != SEVERITY_ERROR)
		add_finding(report, SEVERITY_ERROR, "no-port", "devices",
			    textf("no port is open to programs"),
			    textf("run this again with RDMACM_LOG=error, and see dmesg"));
}
