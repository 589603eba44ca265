// SPDX-License-Identifier: BSD-2-Clause
/* Parses the input as each kind of datagram, and as the messages and writes of a stream's peer. */
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <sys/param.h>

#include "rsocket/proto/dgram_wire.h"
#include "rsocket/proto/flow.h"
#include "target.h"

unsigned long accepted_datagrams;
unsigned long accepted_hellos;
unsigned long accepted_messages;

static void try_udp(const uint8_t *data, size_t size, int family)
{
	enum udp_operation operation;
	uint32_t qp_num;
	const int length = udp_header_parse(data, size, family, &operation, &qp_num);
	const union sockaddr_any src = sockaddr_from_host(family, &in6addr_any);
	struct udp_header rebuilt;

	if (length == -EPROTO)
		return;
	accepted_datagrams++;
	rebuilt = udp_header_build(&src, operation, qp_num);
	assert(length == rebuilt.length && (size_t)length <= size);
	assert(size - length <= dgram_max_payload(family) && qp_num < 1 << 24);
	assert(operation == UDP_DATA || operation == UDP_ANSWER);
	assert(!memcmp(&rebuilt, data, 7));
	assert(data[7] == 1 ? !qp_num : !memcmp((uint8_t *)&rebuilt + 9, data + 9, 3));
}

static void try_ud(const uint8_t *data, size_t size)
{
	union sockaddr_any src;
	const int length = ud_header_parse(data, size, &src);
	struct ud_header rebuilt;
	size_t host;

	if (length == -EPROTO)
		return;
	accepted_datagrams++;
	rebuilt = ud_header_build(&src);
	host = src.sa.sa_family == AF_INET ? 4 : 8;
	assert(length == rebuilt.length && (size_t)length <= size);
	assert(size - length <= dgram_max_payload(src.sa.sa_family));
	assert(!memcmp(&rebuilt, data, 4) &&
	       !memcmp((uint8_t *)&rebuilt + host, data + host, length - host));
}

/* Separate objects, so that ASan sees any access beyond one. */
static uint8_t ring[2 * FUZZ_HALF];
static struct remote_sge slots[WIRE_SLOTS];
static struct wire_iomap table[FUZZ_IOMAPS];
static struct wire_iomap regions[FUZZ_IOMAPS];
static const struct wire_summary summary;

static void check_message(const struct flow *flow, struct control_message message)
{
	const struct hello *peer = &flow->peer;
	const uint64_t room = 16 * (uint64_t)peer->table.length + 24 * peer->iomaps;

	assert(!message.size ||
	       (message.key == peer->table.key && message.addr >= peer->table.addr &&
		message.addr - peer->table.addr + message.size <= room));
}

static void read_some(struct flow *flow, uint32_t wanted)
{
	const uint32_t size = MIN(wanted, flow_unread(flow));

	for (uint32_t done = 0; done < size;) {
		const uint8_t *bytes;
		const uint32_t together = flow_peek(flow, done, &bytes);

		assert(together && bytes >= ring && bytes + together <= ring + sizeof(ring));
		done += together;
	}
	flow_consume(flow, size);
}

static void send_updates(struct flow *flow)
{
	const uint32_t most = WIRE_SLOTS + flow->given_up;

	for (uint32_t count = 0; flow_update_is_due(flow); count++) {
		assert(count < most);
		check_message(flow, flow_make_update(flow, UINT32_MAX));
	}
}

static void take_step(struct flow *flow, const struct fuzz_step *step)
{
	const uint32_t room = flow_send_room(flow);
	struct remote_sge sge = { 0 };

	switch (step->action % FUZZ_ACTIONS) {
	case FUZZ_MESSAGE:
		flow_receive(flow, step->value);
		accepted_messages += !flow->fault;
		break;
	case FUZZ_WRITE_SLOT:
		slots[step->value % WIRE_SLOTS] = step->entry.sge;
		break;
	case FUZZ_WRITE_IOMAP:
		table[step->value % FUZZ_IOMAPS] = step->entry;
		break;
	case FUZZ_READ:
		read_some(flow, step->value);
		send_updates(flow);
		break;
	case FUZZ_SEND:
		if (room)
			sge = flow_make_data(flow, 1 + step->value % room);
		break;
	case FUZZ_MAP:
		if (flow_has_credit(flow) && step->value < flow->peer.iomaps)
			check_message(flow, flow_make_iomap(flow, step->value, step->entry));
		break;
	default:
		sge = flow_find_region(flow, step->entry.offset);
	}
	assert(sge.addr + sge.length >= sge.addr);
}

static void check_flow(const struct flow *flow)
{
	assert(flow->consumed <= flow->received && flow->received <= flow->offered);
	assert(flow->offered - flow->consumed <= sizeof(ring));
	assert((uint16_t)(flow->granted - flow->taken) <= flow->own.credits);
	assert((uint16_t)(flow->limit - flow->sent) <= flow->peer.credits);
}

static void converse(const struct hello *peer, const uint8_t *data, size_t size)
{
	const struct hello own = { .credits = 4,
				   .iomaps = FUZZ_IOMAPS,
				   .buffer = { 0x1000, 1, FUZZ_HALF } };
	struct fuzz_step step;
	struct flow flow;

	memset(slots, 0, sizeof(slots));
	memset(table, 0, sizeof(table));
	memset(regions, 0, sizeof(regions));
	flow_start(&flow, &own, peer, (struct flow_memory){ ring, &summary, slots, table },
		   regions);
	for (; size >= sizeof(step); data += sizeof(step), size -= sizeof(step)) {
		const struct flow before = flow;

		memcpy(&step, data, sizeof(step));
		take_step(&flow, &step);
		check_flow(&flow);
		assert(!before.fault || flow.fault == before.fault);
		assert((!before.fault && !before.finished) || flow.received == before.received);
	}
}

static void try_stream(const uint8_t *data, size_t size)
{
	struct wire_hello rebuilt;
	struct hello peer;
	const int ret = wire_hello_parse(data, size, &peer);

	assert(!ret || ret == -EPROTO || ret == -EOPNOTSUPP);
	if (ret)
		return;
	accepted_hellos++;
	rebuilt = wire_hello_build(&peer);
	assert(data[0] == rebuilt.version && !memcmp(&rebuilt.credits, data + 2, 2));
	assert(!memcmp((uint8_t *)&rebuilt + 8, data + 8, sizeof(rebuilt) - 8));
	assert(peer.iomaps <= WIRE_MAX_IOMAPS);
	converse(&peer, data + sizeof(rebuilt), size - sizeof(rebuilt));
}

void try_rsocket(const uint8_t *data, size_t size)
{
	try_udp(data, size, AF_INET);
	try_udp(data, size, AF_INET6);
	try_ud(data, size);
	try_stream(data, size);
}
