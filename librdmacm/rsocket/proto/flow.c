// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/proto/flow.h"

#include <sys/param.h>

void flow_start(struct flow *flow, const struct hello *own, const struct hello *peer,
		struct flow_memory memory, struct wire_iomap *regions)
{
	*flow = (struct flow){
		.own = *own,
		.peer = *peer,
		.memory = memory,
		.regions = regions,
		.limit = peer->credits,
		.target = peer->buffer,
		.next_slot = 1,
		.granted = own->credits,
		.offered = own->buffer.length,
		.next_peer_slot = 1,
	};
}

void flow_spare_credits(struct flow *flow)
{
	/*
	 * Two buffer offers, two credit grants and three close messages take no credit. Fewer than
	 * half are kept, since the peer grants credits only once half are used.
	 */
	flow->spared = (uint16_t)MIN(7, (flow->peer.credits - 1) / 2);
}

/* The peer can write to its tables at any time, so only a copy is checked and used. */
static struct remote_sge load_sge(const volatile struct remote_sge *shared)
{
	/* The length is the last to be written. */
	struct remote_sge sge = { .length = __atomic_load_n(&shared->length, __ATOMIC_ACQUIRE) };

	sge.addr = shared->addr;
	sge.key = shared->key;
	return sge;
}

/*
 * Slots are read only when a message arrives. A sender that polled its slots could go on without
 * receiving those messages, until the peer's next one found no receive, which on iWARP is fatal.
 */
static void take_offer(struct flow *flow, struct remote_sge *place)
{
	volatile struct remote_sge *slot = &flow->memory.slots[flow->next_slot];
	struct remote_sge sge;

	if (place->length)
		return;
	sge = load_sge(slot);
	if (!sge.length)
		return;
	if (!remote_sge_is_valid(&sge)) {
		flow->fault = "it offered a buffer that wraps around";
		return;
	}
	slot->length = 0;
	*place = sge;
	flow->next_slot = (flow->next_slot + 1) % WIRE_SLOTS;
}

static const char *spend_credit(struct flow *flow)
{
	if (flow->finished)
		return "it sent more after its end of file";
	if (flow->taken == flow->granted)
		return "it sent a message without a credit";
	flow->taken++;
	return NULL;
}

static const char *receive_data(struct flow *flow, uint32_t size)
{
	const uint32_t half = flow->own.buffer.length;
	const uint64_t offered = flow->offered - flow->received;
	const char *fault = spend_credit(flow);

	if (fault)
		return fault;
	/* Of two buffers on offer, a message can only use the first. */
	if (size > (offered > half ? offered - half : offered))
		return "it announced more bytes than the buffer holds";
	flow->received += size;
	return NULL;
}

static const char *receive_credit(struct flow *flow, uint16_t limit)
{
	const uint16_t before = (uint16_t)(flow->limit - flow->sent);
	const uint16_t after = (uint16_t)(limit - flow->sent);

	if (after < before || after > flow->peer.credits)
		return "it took credits back, or granted more than it has";
	flow->limit = limit;
	take_offer(flow, &flow->target);
	if (flow->target.length)
		take_offer(flow, &flow->next_target);
	return flow->fault;
}

static const char *receive_iomap(struct flow *flow, uint32_t index)
{
	const char *fault = spend_credit(flow);
	const volatile struct wire_iomap *shared;
	struct wire_iomap entry;

	if (fault)
		return fault;
	if (index >= flow->own.iomaps)
		return "it named an entry beyond the iomap table";
	shared = &flow->memory.table[index];
	entry.sge = load_sge(&shared->sge);
	entry.offset = shared->offset;
	if (!remote_sge_is_valid(&entry.sge) || entry.offset > UINT64_MAX - entry.sge.length)
		return "it mapped a region that wraps around";
	flow->regions[index] = entry;
	return NULL;
}

/* Unknown values are left for later versions. */
static void receive_control(struct flow *flow, uint32_t value)
{
	if (value == WIRE_RESET && !flow->closed)
		flow->aborted = true;
	if (value == WIRE_DISCONNECT)
		flow->closed = true;
	if (value == WIRE_SHUTDOWN || (value == WIRE_DISCONNECT && !flow->aborted))
		flow->finished = true;
}

void flow_receive(struct flow *flow, uint32_t word)
{
	const uint32_t value = wire_value_of(word);

	if (flow->fault)
		return;
	switch (wire_type_of(word)) {
	case WIRE_DATA:
		flow->fault = receive_data(flow, value);
		break;
	case WIRE_CREDIT:
		flow->fault = receive_credit(flow, (uint16_t)value);
		break;
	case WIRE_IOMAP:
		flow->fault = receive_iomap(flow, value);
		break;
	case WIRE_CONTROL:
		receive_control(flow, value);
		break;
	default:
		/* Upstream ignores type 2, and would count the odd types as data. */
		if (wire_type_of(word) % 2)
			flow->fault = "it sent a message of an unknown type";
	}
}

static uint32_t ring_size(const struct flow *flow)
{
	return 2 * flow->own.buffer.length;
}

uint32_t flow_peek(const struct flow *flow, uint32_t skip, const uint8_t **bytes)
{
	const uint32_t start = (uint32_t)((flow->consumed + skip) % ring_size(flow));

	*bytes = flow->memory.ring + start;
	return MIN(flow_unread(flow) - skip, ring_size(flow) - start);
}

static bool can_offer(const struct flow *flow)
{
	return flow->offered - flow->consumed <= flow->own.buffer.length;
}

bool flow_update_is_due(const struct flow *flow)
{
	const uint16_t left = (uint16_t)(flow->granted - flow->taken);

	return !flow->finished && (can_offer(flow) || left <= flow->own.credits / 2);
}

struct control_message flow_make_update(struct flow *flow)
{
	struct control_message message = { 0 };
	struct remote_sge half = flow->own.buffer;

	flow->granted = (uint16_t)(flow->taken + flow->own.credits);
	message.word = wire_word(WIRE_CREDIT, flow->granted);
	if (!can_offer(flow))
		return message;

	half.addr += flow->offered % ring_size(flow);
	message.payload.sge = remote_sge_for(&flow->peer, half);
	message.size = sizeof(half);
	message.addr = flow->peer.table.addr + (uint64_t)flow->next_peer_slot * sizeof(half);
	message.key = flow->peer.table.key;
	flow->offered += half.length;
	flow->next_peer_slot = (flow->next_peer_slot + 1) % flow->peer.table.length;
	return message;
}

struct remote_sge flow_make_data(struct flow *flow, uint32_t size)
{
	const struct remote_sge sge = { flow->target.addr, flow->target.key, size };

	flow->sent++;
	flow->target.addr += size;
	flow->target.length -= size;
	if (!flow->target.length) {
		flow->target = flow->next_target;
		flow->next_target.length = 0;
	}
	return sge;
}

struct control_message flow_make_iomap(struct flow *flow, uint32_t index, struct wire_iomap iomap)
{
	const struct remote_sge *table = &flow->peer.table;

	flow->sent++;
	return (struct control_message){
		.word = wire_word(WIRE_IOMAP, index),
		.size = sizeof(iomap),
		.addr = table->addr + (uint64_t)table->length * sizeof(struct remote_sge) +
			(uint64_t)index * sizeof(iomap),
		.key = table->key,
		.payload.iomap = wire_iomap_for(&flow->peer, iomap),
	};
}

struct remote_sge flow_find_region(const struct flow *flow, uint64_t offset)
{
	for (uint32_t i = 0; i < flow->own.iomaps; i++) {
		const struct wire_iomap *region = &flow->regions[i];
		const uint64_t skip = offset - region->offset;

		if (offset >= region->offset && skip < region->sge.length)
			return (struct remote_sge){ region->sge.addr + skip, region->sge.key,
						    region->sge.length - (uint32_t)skip };
	}
	return (struct remote_sge){ 0 };
}
