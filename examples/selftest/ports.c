// SPDX-License-Identifier: BSD-2-Clause
/* This host's ports and their addresses. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdlib.h>
#include <string.h>

#include "../address.h"
#include "../measure.h"
#include "selftest.h"

#define MAX_PORTS	1024
#define FULL_MEMBERSHIP 0x8000

struct port_list {
	uint32_t count;
	struct port ports[MAX_PORTS];
};

struct path *add_path(struct run *run)
{
	run->paths = reallocarray(run->paths, run->path_count + 1, sizeof(*run->paths));
	if (!run->paths)
		errx(EXIT_FAILURE, "out of memory");
	run->paths[run->path_count] = (struct path){ .session = -1 };
	return &run->paths[run->path_count++];
}

static void append_port(void *state, struct ibv_context *verbs, uint8_t number)
{
	struct port_list *list = state;
	struct port *port = &list->ports[list->count];

	if (list->count == MAX_PORTS)
		attempt_fail(E2BIG, "there are too many ports");
	describe_port(port, verbs, number);
	port->index = ++list->count;
}

static void fill_list(void *list)
{
	attempt_step("list the devices");
	attempt_for_each_port(append_port, list);
}

static bool is_chosen(const struct run *run, const struct port *port)
{
	return !run->device || (!strcmp(run->device, port->device) &&
				(!run->port_number || run->port_number == port->number));
}

void list_ports(struct run *run)
{
	static struct port_list list;
	const struct attempt attempt =
		attempt_run(fill_list, &list, sizeof(list), ms_until(run, PORTS_LISTED));

	if (attempt.error && attempt.error != ENODEV) {
		set_result(&run->setup, OUTCOME_FAILED, "cannot %s: %s", attempt.step,
			   attempt.cause);
		return;
	}
	for (uint32_t i = 0; i < list.count; i++) {
		const struct port *port = &list.ports[i];
		struct path *path;

		if (!is_chosen(run, port))
			continue;
		path = add_path(run);
		path->port = *port;
		if (!port->is_active)
			set_result(&path->setup, OUTCOME_SKIPPED, "the port is not active");
	}
	if (!list.count)
		set_result(&run->setup, OUTCOME_SKIPPED,
			   "there is no usable RDMA device; rdma_doctor says why");
	else if (!run->path_count)
		set_result(&run->setup, OUTCOME_FAILED,
			   "--device matches no port; rdma_doctor lists them");
}

void prepare_paths(struct run *run, size_t first, void (*job)(void *preparation), int timeout_ms)
{
	const double deadline = now() + timeout_ms / 1e3;
	struct job *jobs = calloc(run->path_count + 1, sizeof(*jobs));
	struct preparation state = { .run = run };

	if (!jobs)
		errx(EXIT_FAILURE, "out of memory");
	for (size_t i = first; i < run->path_count; i++) {
		state.path = run->paths[i];
		if (!state.path.setup.outcome)
			jobs[i] = attempt_start(job, &state, sizeof(state));
	}
	for (size_t i = first; i < run->path_count; i++) {
		struct attempt attempt;

		if (!jobs[i].process)
			continue;
		attempt = attempt_finish(&jobs[i], &state, ms_before(deadline));
		if (attempt.error)
			set_result(&state.path.setup, OUTCOME_FAILED, "cannot %s: %s", attempt.step,
				   attempt.cause);
		run->paths[i] = state.path;
	}
	free(jobs);
}

static union address own_address(struct rdma_cm_id *id)
{
	union address address;

	memcpy(&address, rdma_get_local_addr(id), sizeof(address));
	set_address_port(&address, RDMA_PS_TCP, 0);
	return address;
}

/* The library refuses a loopback address if the port has no address of that family. */
bool find_port_address(const struct port *port, int family, union address *address)
{
	union address loopback = loopback_address(port->index, family);
	struct rdma_cm_id *id = attempt_open_id();
	int failed;

	attempt_step("find the port's address");
	failed = rdma_resolve_addr(id, NULL, &loopback.any, RESOLVE_TIMEOUT_MS);
	if (failed && (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT))
		return false;
	attempt_check(failed);
	attempt_expect(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	*address = own_address(id);
	return true;
}

union address native_address(const union ibv_gid *gid, __be16 pkey)
{
	struct in6_addr bytes;
	union address address;

	memcpy(&bytes, gid, sizeof(bytes));
	address = gid_address(&bytes);
	address.ib.sib_pkey = pkey;
	return address;
}

void adopt_port(struct path *path, struct rdma_cm_id *id)
{
	const struct rdma_ib_addr *native = &id->route.addr.addr.ibaddr;
	struct port_facts *facts = &path->port.facts;
	const union address own = own_address(id);

	if (!id->verbs)
		attempt_fail(ENODEV, "it is not the address of an RDMA port");
	describe_port(&path->port, id->verbs, id->port_num);
	if (own.any.sa_family == AF_IB) {
		path->own.gid = own;
	} else {
		path->own.ip = own;
		set_fact(facts->text[PORT_ADDRESS], "%s", address_host(&own.any).text);
		if (path->port.is_infiniband)
			path->own.gid = native_address(&native->sgid, native->pkey);
	}
	if (path->port.is_infiniband)
		set_fact(facts->text[PORT_GID], "%s, pkey %#x",
			 address_host(&path->own.gid.any).text, be16toh(path->own.gid.ib.sib_pkey));
}

/* A partition's limited members cannot talk to each other, and so not to themselves. */
static bool is_limited_member(struct rdma_cm_id *id, __be16 pkey)
{
	const uint16_t full = be16toh(pkey) | FULL_MEMBERSHIP;
	struct ibv_port_attr attr;
	bool is_limited = false;

	attempt_check(rdma_seterrno(ibv_query_port(id->verbs, id->port_num, &attr)));
	for (int i = 0; i < attr.pkey_tbl_len && !ibv_query_pkey(id->verbs, id->port_num, i, &pkey);
	     i++) {
		if (be16toh(pkey) == full)
			return false;
		is_limited |= (be16toh(pkey) | FULL_MEMBERSHIP) == full;
	}
	return is_limited;
}

void find_own_addresses(void *preparation)
{
	struct path *path = &((struct preparation *)preparation)->path;
	union address ipv4, ipv6, chosen;
	struct rdma_cm_id *id;

	path->has_ipv4 = find_port_address(&path->port, AF_INET, &ipv4);
	path->has_ipv6 = find_port_address(&path->port, AF_INET6, &ipv6);
	/* Only a simulated port has a loopback address as its own, and no id can be bound to it. */
	if (path->has_ipv4 && be32toh(ipv4.ipv4.sin_addr.s_addr) >> 24 != IN_LOOPBACKNET) {
		chosen = ipv4;
	} else if (path->has_ipv6 && !IN6_IS_ADDR_LOOPBACK(&ipv6.ipv6.sin6_addr)) {
		chosen = ipv6;
	} else if (!path->port.is_infiniband || !find_port_address(&path->port, AF_IB, &chosen)) {
		set_result(&path->setup, OUTCOME_SKIPPED,
			   "the port has no interface that is up and has an IP address");
		return;
	}

	id = attempt_open_id();
	attempt_step("bind to the port's address");
	attempt_check(rdma_bind_addr(id, &chosen.any));
	if (!is_on_port(id, &path->port))
		attempt_fail(EXDEV, "it leads to another port");
	adopt_port(path, id);
	path->other = path->own;
	if (path->port.is_infiniband && is_limited_member(id, path->own.gid.ib.sib_pkey))
		set_result(&path->setup, OUTCOME_SKIPPED,
			   "a limited member of a partition cannot reach itself; use two hosts");
}

bool is_on_port(const struct rdma_cm_id *id, const struct port *port)
{
	return id->verbs && id->port_num == port->number &&
	       !strcmp(ibv_get_device_name(id->verbs->device), port->device);
}
