// SPDX-License-Identifier: BSD-2-Clause
/* The list of checks, where each applies, and which addresses it uses. */
#include <endian.h>
#include <string.h>

#include "protocol.h"
#include "side.h"

enum need {
	NEED_DATAGRAMS = 1 << 0,
	NEED_IP = 1 << 1,
	NEED_GID = 1 << 2, /* and use it, although the port has an IP address */
	NEED_GROUPS = 1 << 3,
	NEED_IBACM = 1 << 4,
	NEED_XRC = 1 << 5,
	NEED_ECE = 1 << 6,
};

static const struct check {
	char name[CHECK_NAME_SIZE];
	void (*run)(struct side *side);
	unsigned int needs;
	int loopback; /* the family of the loopback address to use, if any */
} checks[] = {
	{ "rc-send", check_sends, 0, 0 },
	{ "rc-write", check_writes, 0, 0 },
	{ "rc-read", check_reads, 0, 0 },
	{ "ud", check_datagrams, NEED_DATAGRAMS, 0 },
	{ "multicast", check_multicast, NEED_DATAGRAMS | NEED_IP | NEED_GROUPS, 0 },
	{ "loopback-ipv4", check_sends, 0, AF_INET },
	{ "loopback-ipv6", check_sends, 0, AF_INET6 },
	{ "loopback-gid", check_sends, NEED_GID, AF_IB },
	{ "af-ib", check_sends, NEED_GID, 0 },
	{ "qkey", check_qkey, NEED_GID, 0 },
	{ "ibacm", check_ibacm, NEED_IBACM, 0 },
	{ "xrc", check_xrc, NEED_XRC, 0 },
	{ "ece", check_ece, NEED_ECE, 0 },
	{ "rsocket-stream", check_stream_rsockets, 0, 0 },
	{ "rsocket-dgram", check_datagram_rsockets, NEED_DATAGRAMS | NEED_IP, 0 },
};

_Static_assert(sizeof(checks) / sizeof(*checks) == CHECK_COUNT, "CHECK_COUNT is out of date");

const char *check_name(unsigned int check)
{
	return checks[check].name;
}

int find_check(const char *name)
{
	for (int i = 0; i < CHECK_COUNT; i++) {
		if (!strcmp(checks[i].name, name))
			return i;
	}
	return -1;
}

bool check_may_be_skipped(unsigned int check)
{
	return checks[check].needs || checks[check].loopback;
}

const char *reason_to_skip(const struct run *run, const struct path *path, unsigned int check)
{
	const unsigned int needs = checks[check].needs;
	const int loopback = checks[check].loopback, family = path->own.ip.any.sa_family;
	const struct port *port = &path->port;

	if (loopback && path->has_peer)
		return "it is for one host";
	if (needs & (NEED_GID | NEED_IBACM) && !port->is_infiniband)
		return "only InfiniBand has it";
	if (needs & (NEED_DATAGRAMS | NEED_XRC | NEED_ECE) && port->is_iwarp)
		return "iWARP lacks it";
	if (loopback == AF_INET && !path->has_ipv4)
		return "the port has no IPv4 address";
	if (loopback == AF_INET6 && !path->has_ipv6)
		return "the port has no IPv6 address";
	if (needs & NEED_IP && !family)
		return "it needs an IP address";
	if (needs & NEED_GROUPS && family != AF_INET && !port->is_infiniband)
		return "on RoCE it needs an IPv4 address";
	if (needs & NEED_GROUPS && !port->has_multicast)
		return "the device has no multicast";
	if (needs & NEED_XRC && !port->has_xrc)
		return "the device has no XRC";
	if (needs & NEED_IBACM && run->ibacm.state == IBACM_ABSENT)
		return "ibacm is not running";
	if (needs & NEED_IBACM && run->ibacm.state == IBACM_DISABLED)
		return "RDMACM_ACM_TIMEOUT_MS is 0";
	return NULL;
}

static void choose_addresses(struct side *side, const struct check *check)
{
	const struct path *path = side->path;

	side->is_loopback = check->loopback;
	if (check->loopback) {
		side->own = side->other = loopback_address(path->port.index, check->loopback);
		if (check->loopback == AF_IB)
			side->own.ib.sib_pkey = side->other.ib.sib_pkey = path->own.gid.ib.sib_pkey;
	} else if (check->needs & NEED_GID || !path->own.ip.any.sa_family) {
		side->own = path->own.gid;
		side->other = path->other.gid;
	} else {
		side->own = path->own.ip;
		side->other = path->other.ip;
	}
}

static void request_check(const struct side *side)
{
	struct request request = new_request();

	memcpy(request.check, checks[side->check].name, sizeof(request.check));
	request.token = side->path->token;
	request.seed = htobe64(side->seed);
	request.timeout_ms = htobe64((uint64_t)side->timeout_ms);
	connect_to_peer(side->control, side->path);
	send_record(side->control, &request, sizeof(request));
}

void run_side(void *state)
{
	struct side *side = state;
	const char *reason = reason_to_skip(side->run, side->path, side->check);

	if (side->path->has_peer && !side->is_listener)
		request_check(side);
	if (reason)
		skip(side, reason);
	attempt_step("start together with the other side");
	await_other_side(side);

	side->space = RDMA_PS_TCP;
	side->qp_type = IBV_QPT_RC;
	choose_addresses(side, &checks[side->check]);
	checks[side->check].run(side);
}
