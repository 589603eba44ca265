// SPDX-License-Identifier: BSD-2-Clause
/* On two hosts, the connecting side: finds the port for each peer, and opens a session there. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol.h"

static bool has_peer_gid(const struct run *run)
{
	return !IN6_IS_ADDR_UNSPECIFIED(&run->peer_gid);
}

static void look_up_peer(const struct run *run, struct path *path)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *list;
	int code;

	attempt_step("look the peer's name up");
	code = getaddrinfo(path->peer_name, NULL, &hints, &list);
	attempt_check(code == EAI_SYSTEM);
	if (code)
		attempt_fail(ENOENT, gai_strerror(code));
	memcpy(&path->control, list->ai_addr, list->ai_addrlen);
	freeaddrinfo(list);
	set_address_port(&path->control, RDMA_PS_TCP, run->tcp_port);
}

/* Returns a resolved id, or NULL with errno set. */
static struct rdma_cm_id *try_resolving(union address *source, union address *destination)
{
	struct rdma_cm_id *id;

	attempt_step("create an id");
	attempt_check(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	attempt_step("resolve the peer's address to an RDMA port");
	if (rdma_resolve_addr(id, source ? &source->any : NULL, &destination->any,
			      RESOLVE_TIMEOUT_MS))
		return NULL;
	return id;
}

/* The routing table decides, unless --device rules its port out. */
static struct rdma_cm_id *resolve_peer(const struct run *run, union address *destination)
{
	struct rdma_cm_id *id = try_resolving(NULL, destination);
	union address source;

	attempt_check(!id && !run->device);
	for (size_t i = 0; id && !run->paths[i].has_peer; i++) {
		if (is_on_port(id, &run->paths[i].port))
			return id;
	}
	for (const struct path *own = run->paths; !own->has_peer; own++) {
		if (own->port.is_active &&
		    find_port_address(&own->port, destination->any.sa_family, &source) &&
		    (id = try_resolving(&source, destination)))
			return id;
	}
	attempt_step("resolve the peer's address to an RDMA port");
	attempt_fail(ENETUNREACH, "no port that --device names leads there");
}

static void find_route(void *state)
{
	struct preparation *preparation = state;
	const struct run *run = preparation->run;
	struct path *path = &preparation->path;
	union address destination;
	struct rdma_cm_id *id;

	look_up_peer(run, path);
	destination = has_peer_gid(run) ? gid_address(&run->peer_gid) : path->control;
	set_address_port(&destination, RDMA_PS_TCP, 0);
	id = resolve_peer(run, &destination);
	adopt_port(path, id);
	if (has_peer_gid(run)) {
		path->other.gid = destination;
		path->other.gid.ib.sib_pkey = path->own.gid.ib.sib_pkey;
		return;
	}
	path->other.ip = destination;
	if (path->port.is_infiniband)
		path->other.gid =
			native_address(&id->route.addr.addr.ibaddr.dgid, path->own.gid.ib.sib_pkey);
}

static void open_session(void *state)
{
	struct preparation *preparation = state;
	struct path *path = &preparation->path;
	struct request request = new_request();
	char cause[TEXT_SIZE];
	ssize_t size;

	memcpy(request.gid, &preparation->run->peer_gid, sizeof(request.gid));
	request.host = preparation->run->host;
	request.port = path->port.facts;
	connect_to_peer(path->session, path);

	attempt_step("start a session with the peer");
	send_record(path->session, &request, sizeof(request));
	size = recv(path->session, &request, sizeof(request), MSG_WAITALL);
	attempt_check(size < 0);
	if (size != sizeof(request) || !accept_request(&request))
		attempt_fail(EPROTO,
			     "what answers there is no rdma_selftest of a matching release");
	path->token = request.token;
	path->peer_host = request.host;
	path->peer_port = request.port;
	if (request.refusal[0]) {
		snprintf(cause, sizeof(cause), "the peer %s", request.refusal);
		attempt_fail(ECONNREFUSED, cause);
	}
}

/* The list still starts with @port_count paths from a port to itself. Keeps the unused ports. */
static void drop_used_ports(struct run *run, size_t port_count)
{
	for (size_t i = port_count; i--;) {
		struct path *own = &run->paths[i];
		bool is_used = false;

		for (size_t j = i + 1; j < run->path_count; j++)
			is_used |= !strcmp(run->paths[j].port.facts.text[PORT_NAME],
					   own->port.facts.text[PORT_NAME]);
		if (is_used)
			memmove(own, own + 1, (--run->path_count - i) * sizeof(*own));
		else if (!own->setup.outcome)
			set_result(&own->setup, OUTCOME_SKIPPED, "no peer is reached by this port");
	}
}

void greet_peers(struct run *run, char **names, size_t count)
{
	const size_t port_count = run->path_count;

	for (size_t i = 0; i < count; i++) {
		struct path *path = add_path(run);

		path->has_peer = true;
		set_fact(path->peer_name, "%s", names[i]);
	}
	prepare_paths(run, port_count, find_route, ms_until(run, PATHS_FOUND));
	for (size_t i = port_count; i < run->path_count; i++) {
		struct path *path = &run->paths[i];

		if (path->setup.outcome)
			continue;
		path->session = open_tcp_socket(path->control.any.sa_family);
		if (path->session < 0)
			set_result(&path->setup, OUTCOME_FAILED, "cannot create a socket: %s",
				   strerror(errno));
	}
	prepare_paths(run, port_count, open_session, ms_until(run, PEERS_GREETED));
	drop_used_ports(run, port_count);
}

void leave_peers(struct run *run)
{
	for (const struct path *path = run->paths; path < run->paths + run->path_count; path++) {
		if (path->session >= 0)
			send_message(path->session, MESSAGE_VERDICT,
				     has_failure(path) ? OUTCOME_FAILED : OUTCOME_PASSED, "");
	}
}
