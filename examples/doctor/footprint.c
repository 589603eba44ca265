// SPDX-License-Identifier: BSD-2-Clause
/* Measures the memory that a connection pins, since most adapters pin their queues as well. */
#include <errno.h>
#include <rdma/rsocket.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "checks.h"
#include "preload/tcp/rings.h"

struct state {
	union address address;
	int timeout_ms;
	struct footprint footprint;
};

/* The kernel compares this figure with the limit. */
static uint64_t pinned_bytes(void)
{
	static const char label[] = "VmPin:";
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	attempt_check(!status);
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, label, strlen(label))) {
			fclose(status);
			return strtoull(line + strlen(label), NULL, 10) << 10;
		}
	}
	attempt_fail(ENODATA, "the kernel does not show it");
}

/* A moved connection has queues of these sizes, and registers its two rings and its messages. */
static void measure_moved(struct state *state)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	const size_t messages = (MOVE_CREDITS + SEND_QUEUE) * sizeof(struct move_message);
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC,
					 .cap = { SEND_QUEUE, MOVE_CREDITS, 1, 1, 0 } };
	struct rdma_cm_id *id = attempt_open_id();
	uint64_t before;

	attempt_resolve_address(id, &state->address, state->timeout_ms);
	before = pinned_bytes();
	attr.send_cq = ibv_create_cq(id->verbs, SEND_QUEUE + MOVE_CREDITS, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	attempt_check(!attr.send_cq || rdma_create_qp(id, NULL, &attr));
	state->footprint.moved =
		pinned_bytes() - before + roundup(2 * (size_t)LARGE_RING + messages, page);
}

static void measure_rsocket(struct state *state)
{
	union address *address = &state->address;
	socklen_t size = address_size(address);
	const int listener = rsocket(address->any.sa_family, SOCK_STREAM, 0);
	const int client = rsocket(address->any.sa_family, SOCK_STREAM, 0);
	union address bound;
	uint64_t before;

	attempt_check(listener < 0 || client < 0 || rbind(listener, &address->any, size) ||
		      rlisten(listener, 1) || rgetsockname(listener, &bound.any, &size));
	set_address_port(address, RDMA_PS_TCP, address_port(&bound.any));
	before = pinned_bytes();
	attempt_check(rconnect(client, &address->any, size) || raccept(listener, NULL, NULL) < 0);
	state->footprint.rsocket = (pinned_bytes() - before) / 2;
}

static void measure(void *state)
{
	struct rlimit limit;

	/* The soft limit may be too low for these few connections. */
	attempt_check(getrlimit(RLIMIT_MEMLOCK, &limit));
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
	measure_moved(state);
	measure_rsocket(state);
}

struct footprint measure_footprint(const struct port *port, int timeout_ms)
{
	const int family = strchr(port->address.text, ':') ? AF_INET6 : AF_INET;
	struct state state = { loopback_address(port->index, family), .timeout_ms = timeout_ms };

	attempt_run(measure, &state, sizeof(state), timeout_ms);
	return state.footprint;
}
