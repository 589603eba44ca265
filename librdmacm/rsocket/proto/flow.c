// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/proto/flow.h"

#include <endian.h>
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
		.window = peer->window,
		.granted = own->credits,
		.offered = own->buffer.length,
		.ring = { memory.ring, own->buffer },
		.buffers[1] = { memory.ring, 0, own->buffer.length },
		.offers_second_half = true,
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
	const char *fault;

	if (flow_receive_data(flow, size))
		return NULL;
	fault = spend_credit(flow);
	return fault ? fault : "it announced more bytes than the buffer holds";
}

static const char *receive_credit(struct flow *flow, uint32_t value)
{
	const uint16_t limit = (uint16_t)value;
	const uint16_t before = (uint16_t)(flow->limit - flow->sent);
	const uint16_t after = (uint16_t)(limit - flow->sent);

	if (after < before || after > flow->peer.credits)
		return "it took credits back, or granted more than it has";
	flow->limit = limit;
	flow->window = (value >> 16) * WIRE_WINDOW_UNIT;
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

/* The window takes the buffers' place, so that what the peer has promised does not shrink. */
static void give_buffers_up(struct flow *flow)
{
	flow->given_up += !!flow->target.length + !!flow->next_target.length;
	flow->window = (uint32_t)MIN(flow_send_window(flow), WIRE_MAX_WINDOW);
	flow->target.length = flow->next_target.length = 0;
}

/* Ends the first buffer that is not full at its last byte. Returns false if there is none. */
static bool cut_buffer(struct flow *flow)
{
	const bool is_older = flow->received < flow->buffers[0].end;
	const uint64_t cut = flow->buffers[!is_older].end - flow->received;

	flow->buffers[0].end -= is_older ? cut : 0;
	flow->buffers[1].start -= is_older ? cut : 0;
	flow->buffers[1].end -= cut;
	flow->offered -= cut;
	return cut;
}

static const char *receive_extension(struct flow *flow, uint32_t value)
{
	flow->is_exiting |= value == WIRE_EXITING;
	if (value == WIRE_WITHDRAW)
		give_buffers_up(flow);
	if (value != WIRE_GAVE_UP_ONE && value != WIRE_GAVE_UP_TWO)
		return NULL;
	if (!cut_buffer(flow) || (value == WIRE_GAVE_UP_TWO && !cut_buffer(flow)))
		return "it gave up a buffer that it did not have";
	return NULL;
}

/* Unknown values are left for later versions. */
static const char *receive_control(struct flow *flow, uint32_t value)
{
	if (value == WIRE_RESET && !flow->closed)
		flow->aborted = true;
	if (value == WIRE_DISCONNECT)
		flow->closed = true;
	if (value == WIRE_SHUTDOWN || (value == WIRE_DISCONNECT && !flow->aborted))
		flow->finished = true;
	return flow->peer.is_extended ? receive_extension(flow, value) : NULL;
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
		flow->fault = receive_credit(flow, value);
		break;
	case WIRE_IOMAP:
		flow->fault = receive_iomap(flow, value);
		break;
	case WIRE_CONTROL:
		flow->fault = receive_control(flow, value);
		break;
	default:
		/* Upstream ignores type 2, and would count the odd types as data. */
		if (wire_type_of(word) % 2)
			flow->fault = "it sent a message of an unknown type";
	}
}

static struct control_message make_urgent(enum wire_control value)
{
	return (struct control_message){ .word = wire_word(WIRE_CONTROL, value),
					 .is_urgent = true };
}

static void offer_half(struct flow *flow, struct control_message *message)
{
	struct remote_sge half = flow->ring.half;
	const uint32_t offset = flow->offers_second_half ? half.length : 0;

	half.addr += offset;
	message->payload.sge = remote_sge_for(&flow->peer, half);
	message->size = sizeof(half);
	message->addr = flow->peer.table.addr + (uint64_t)flow->next_peer_slot * sizeof(half);
	message->key = flow->peer.table.key;
	flow->buffers[0] = flow->buffers[1];
	flow->buffers[1] = (struct flow_buffer){ flow->ring.bytes + offset, flow->offered,
						 flow->offered + half.length };
	flow->offered += half.length;
	flow->offers_second_half = !flow->offers_second_half;
	flow->next_peer_slot = (flow->next_peer_slot + 1) % flow->peer.table.length;
}

struct control_message flow_make_update(struct flow *flow, uint32_t window)
{
	const uint32_t given_up = MIN(flow->given_up, 2);
	struct control_message message = { 0 };

	if (given_up) {
		flow->given_up -= given_up;
		return make_urgent(given_up == 1 ? WIRE_GAVE_UP_ONE : WIRE_GAVE_UP_TWO);
	}
	if (flow->withdrawal_is_due) {
		flow->withdrawal_is_due = false;
		return make_urgent(WIRE_WITHDRAW);
	}
	if (flow_can_offer(flow)) {
		offer_half(flow, &message);
		window -= MIN(window, flow->ring.half.length);
	}
	window = flow->peer.is_extended ? MIN(window, WIRE_MAX_WINDOW) / WIRE_WINDOW_UNIT : 0;
	flow->granted = (uint16_t)(flow->taken + flow->own.credits);
	message.word = wire_word(WIRE_CREDIT, window << 16 | flow->granted);
	return message;
}

void flow_withdraw_ring(struct flow *flow, struct flow_ring ring)
{
	flow->ring = ring;
	flow->withdrawal_is_due = flow->peer.is_extended;
}

static bool lies_in(const uint8_t *place, const uint8_t *bytes, size_t size)
{
	return (uintptr_t)place - (uintptr_t)bytes < size;
}

bool flow_uses(const struct flow *flow, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < 2; i++) {
		const struct flow_buffer *buffer = &flow->buffers[i];
		const uint64_t end =
			flow->finished ? MIN(buffer->end, flow->received) : buffer->end;

		if (end > MAX(flow->consumed, buffer->start) && lies_in(buffer->bytes, bytes, size))
			return true;
	}
	return lies_in(flow->ring.bytes, bytes, size);
}

struct control_message flow_make_summary(const struct flow *flow, uint64_t read_position,
					 bool is_streaming)
{
	return (struct control_message){
		.is_silent = true,
		.size = sizeof(struct wire_summary),
		.addr = flow->peer.table.addr - sizeof(struct wire_summary),
		.key = flow->peer.table.key,
		.payload.summary = { .read_position = htobe64(read_position),
				     .is_streaming = is_streaming },
	};
}

bool flow_peer_is_streaming(const struct flow *flow)
{
	return flow->memory.summary->is_streaming;
}

bool flow_peer_has_read_all(const struct flow *flow)
{
	return be64toh(flow->memory.summary->read_position) == flow->bytes_sent;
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
