// SPDX-License-Identifier: BSD-2-Clause
/* Follows a destination as a client would, up to a request that no program can receive. */
#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "checks.h"

/* InfiniBand's reject reasons for a request that no listener takes. */
enum {
	REJECT_NO_LISTENER = 8,
	REJECT_CONSUMER = 28,
};

struct state {
	struct destination found;
	bool is_gid;
	int step_timeout_ms;
	enum {
		STAGE_NAME,
		STAGE_IP_ROUTE,
		STAGE_DEVICE,
		STAGE_ADDRESS,
		STAGE_PATH,
		STAGE_PROBE
	} stage;
};

static union address look_up_name(const struct state *state)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	union address address = { .ib = { 0 } };
	struct addrinfo *list;
	struct in6_addr gid;
	int code;

	attempt_step("look up the name");
	if (state->is_gid) {
		if (inet_pton(AF_INET6, state->found.name, &gid) != 1)
			attempt_fail(EINVAL, "not a GID, which is written like an IPv6 address");
		return gid_address(&gid);
	}
	code = getaddrinfo(state->found.name, NULL, &hints, &list);
	if (code)
		attempt_fail(ENOENT, code == EAI_SYSTEM ? strerror(errno) : gai_strerror(code));
	memcpy(&address, list->ai_addr, list->ai_addrlen);
	freeaddrinfo(list);
	return address;
}

static bool needs_ip_route(const union address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
	return address->any.sa_family == AF_INET6 &&
	       !IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
}

static void note_device(struct destination *found, struct rdma_cm_id *id)
{
	if (!id->verbs)
		attempt_fail(ENODEV, "no RDMA device has that address");
	found->source = address_host(rdma_get_local_addr(id));
	snprintf(found->device, sizeof(found->device), "%s",
		 ibv_get_device_name(id->verbs->device));
	found->port = id->port_num;
}

/*
 * Checks the device first: the kernel starts with the neighbour, whose silence would hide ENODEV.
 */
static void follow_ip_route(struct state *state, const union address *address)
{
	struct rdma_cm_id *id;
	struct route route;

	state->stage = STAGE_IP_ROUTE;
	attempt_step("find an IP route");
	errno = find_route(address, &route);
	attempt_check(errno);
	state->found.is_local = route.is_local;
	memcpy(state->found.interface, route.interface, sizeof(route.interface));
	if (!route.source.any.sa_family)
		attempt_fail(EADDRNOTAVAIL, "this host has no address to start from");
	state->found.source = address_host(&route.source.any);

	state->stage = STAGE_DEVICE;
	id = attempt_open_id();
	attempt_step("bind to the route's source");
	attempt_check(rdma_bind_addr(id, &route.source.any));
	note_device(&state->found, id);
}

/*
 * Nothing can listen on port 0, so the peer's kernel rejects the request, and no program sees it.
 * On iWARP the answer would be TCP's reset, which a host without RDMA sends as well.
 */
static void probe(struct state *state, struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		return;
	state->stage = STAGE_DEVICE;
	create_small_qp(id);
	attempt_step("send a connection request");
	attempt_check(rdma_connect(id, NULL));

	state->stage = STAGE_PROBE;
	state->found.probe = PROBE_FAILED;
	attempt_step("get an answer to a connection request");
	attempt_check(rdma_get_cm_event(id->channel, &event));
	if (event->event != RDMA_CM_EVENT_REJECTED ||
	    (event->status != REJECT_NO_LISTENER && event->status != REJECT_CONSUMER))
		attempt_fail(EPROTO, rdma_event_status_str(event->event, event->status));
	state->found.probe = PROBE_ANSWERED;
}

static void follow(void *argument)
{
	struct state *state = argument;
	union address address = look_up_name(state);
	struct rdma_cm_id *id;

	state->found.address = address_host(&address.any);
	if (needs_ip_route(&address))
		follow_ip_route(state, &address);
	else
		state->found.is_local = !state->is_gid;
	state->stage = STAGE_ADDRESS;
	id = attempt_open_id();
	attempt_resolve_address(id, &address, state->step_timeout_ms);
	note_device(&state->found, id);
	state->stage = STAGE_PATH;
	attempt_resolve_route(id, state->step_timeout_ms);
	state->found.resolved = true;
	if (state->is_gid)
		state->found.is_local =
			!strcmp(state->found.source.text, state->found.address.text) ||
			!strcmp(state->found.address.text, "::1");
	probe(state, id);
}

static bool has_port_in_other_namespace(const struct report *report)
{
	for (size_t i = 0; i < report->port_count; i++) {
		if (report->ports[i].is_in_other_namespace)
			return true;
	}
	return false;
}

static void explain(struct report *report, const struct state *state, const struct attempt *attempt)
{
	static const struct {
		const char *code, *fix;
	} advice[] = {
		[STAGE_NAME] = { "destination-unknown", "check its spelling, or give its address" },
		[STAGE_IP_ROUTE] = { "destination-no-route",
				     "give an RDMA interface an address on that network, or add a "
				     "route with ip route add" },
		[STAGE_DEVICE] = { "destination-failed", "RDMACM_LOG=debug shows each step" },
		[STAGE_ADDRESS] = { "destination-unreachable",
				    "check that the peer and this host's port are up, and on the "
				    "same network" },
		[STAGE_PATH] = { "destination-no-path",
				 "check that both ports are up and in one partition, and that a "
				 "subnet manager runs" },
		[STAGE_PROBE] = { "destination-silent",
				  "run rdma_doctor on the peer, which needs an RDMA device with "
				  "this address; for RoCE, let UDP port 4791 pass both ways" },
	};
	const struct destination *found = &state->found;
	const bool is_not_rdma =
		attempt->error == ENODEV && found->interface[0] && state->stage < STAGE_PATH;

	if ((is_not_rdma || state->stage == STAGE_IP_ROUTE) && has_port_in_other_namespace(report))
		add_finding(report, SEVERITY_ERROR,
			    is_not_rdma ? "destination-not-rdma" : advice[state->stage].code,
			    found->name,
			    textf("no RDMA interface in this network namespace leads there"),
			    textf("check the address, and see port-other-namespace above"));
	else if (is_not_rdma)
		add_finding(
			report, SEVERITY_ERROR, "destination-not-rdma", found->name,
			textf("it is routed over %s, which has no usable RDMA device",
			      found->interface),
			textf("use the peer's address on the RDMA network, or change the route; "
			      "for Soft-RoCE there, run rdma link add NAME type rxe netdev %s",
			      found->interface));
	else
		add_finding(report, SEVERITY_ERROR, advice[state->stage].code, found->name,
			    textf("cannot %s: %s", attempt->step, attempt->cause),
			    textf("%s", advice[state->stage].fix));
}

void check_destination(struct report *report, bool is_gid, int timeout_ms)
{
	/* The name, the neighbour, ibacm and the subnet administrator may each take their time. */
	struct state state = { report->destination, is_gid, (timeout_ms + 3) / 4, STAGE_NAME };
	const struct attempt attempt = attempt_run(follow, &state, sizeof(state), timeout_ms);

	report->destination = state.found;
	if (attempt.error)
		explain(report, &state, &attempt);
	else if (state.found.probe == PROBE_NOT_TRIED && !state.found.is_local)
		add_finding(
			report, SEVERITY_NOTE, "destination-unchecked", state.found.name,
			textf("it was not contacted, since on iWARP only a listening program "
			      "shows that a peer has RDMA"),
			textf("run rdma_selftest --listen there, and rdma_selftest ADDRESS here"));
}
