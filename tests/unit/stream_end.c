// SPDX-License-Identifier: BSD-2-Clause
#include "stream_end.h"

#include "unit.h"

static void our_start(struct end *end)
{
	const struct flow_memory memory = { end->ring, NULL, end->tables.slots,
					    end->tables.iomaps };

	flow_start(&end->flow, &end->own, &end->peer, memory, end->regions);
}

static void our_receive(struct end *end, uint32_t word)
{
	flow_receive(&end->flow, word);
	if (end->flow.fault)
		ck_abort_msg("a sound peer is accused: %s", end->flow.fault);
}

static uint32_t our_peek(struct end *end, const uint8_t **bytes)
{
	return flow_peek(&end->flow, 0, bytes);
}

static void our_consume(struct end *end, uint32_t size)
{
	flow_consume(&end->flow, size);
}

static uint32_t our_send_room(struct end *end)
{
	return flow_send_room(&end->flow);
}

static struct remote_sge our_make_data(struct end *end, uint32_t size)
{
	return flow_make_data(&end->flow, size);
}

static struct control_message our_make_iomap(struct end *end, uint32_t index,
					     struct wire_iomap iomap)
{
	return flow_make_iomap(&end->flow, index, iomap);
}

static bool our_make_update(struct end *end, struct control_message *update)
{
	if (!flow_update_is_due(&end->flow))
		return false;
	*update = flow_make_update(&end->flow, 0);
	return true;
}

const struct end_ops our_end = { our_start,	our_receive,   our_peek,       our_consume,
				 our_send_room, our_make_data, our_make_iomap, our_make_update };

static void model_start(struct end *end)
{
	end->upstream = (struct upstream){ .limit = end->peer.credits, .published = 1 };
	end->tables.slots[0] = end->peer.buffer;
}

/* The credit of an iomap message is never returned. */
static void model_receive(struct end *end, uint32_t word)
{
	struct upstream *model = &end->upstream;
	const uint32_t value = word & 0x1fffffff;

	if (word >> 29 == 4) {
		model->limit = (uint16_t)value;
	} else if (word >> 29 == 6) {
		end->regions[value] = end->tables.iomaps[value];
	} else {
		require(word >> 29 == 0 && model->arrived - model->finished < end->own.credits);
		model->sizes[model->arrived++ % END_MAX_CREDITS] = value;
	}
}

static uint32_t model_peek(struct end *end, const uint8_t **bytes)
{
	const struct upstream *model = &end->upstream;

	*bytes = end->ring + model->consumed % (2 * end->own.buffer.length);
	if (model->finished == model->arrived)
		return 0;
	return model->sizes[model->finished % END_MAX_CREDITS];
}

/* A credit comes back only when its message has been read to the end. */
static void model_consume(struct end *end, uint32_t size)
{
	struct upstream *model = &end->upstream;
	uint32_t *unread = &model->sizes[model->finished % END_MAX_CREDITS];

	model->consumed += size;
	*unread -= size;
	model->finished += !*unread;
}

/* A slot is used where it lies, even before its message has arrived. */
static uint32_t model_send_room(struct end *end)
{
	const struct upstream *model = &end->upstream;

	return model->sent == model->limit ? 0 : end->tables.slots[model->slot].length;
}

static struct remote_sge model_make_data(struct end *end, uint32_t size)
{
	struct upstream *model = &end->upstream;
	struct remote_sge *slot = &end->tables.slots[model->slot];
	const struct remote_sge sge = { slot->addr, slot->key, size };

	model->sent++;
	slot->addr += size;
	slot->length -= size;
	if (!slot->length)
		model->slot = !model->slot;
	return sge;
}

static struct control_message model_make_iomap(struct end *end, uint32_t index,
					       struct wire_iomap iomap)
{
	end->upstream.sent++;
	return (struct control_message){
		.word = 0xc0000000 + index,
		.size = 24,
		.addr = end->peer.table.addr + 16 * end->peer.table.length + 24 * index,
		.key = end->peer.table.key,
		.payload.iomap = wire_iomap_for(&end->peer, iomap),
	};
}

/* The limit is not cut to 16 bits. */
static bool model_make_update(struct end *end, struct control_message *update)
{
	struct upstream *model = &end->upstream;
	struct remote_sge half = end->own.buffer;
	const bool publishes = model->published < 2 + model->consumed / half.length;

	if (!publishes && model->finished - model->reported < end->own.credits / 2U)
		return false;
	model->reported = model->finished;
	*update = (struct control_message){ .word = 0x80000000 + (uint16_t)model->finished +
						    end->own.credits };
	if (!publishes)
		return true;
	half.addr += model->published % 2 * half.length;
	update->size = 16;
	update->addr = end->peer.table.addr + 16 * (model->published++ % end->peer.table.length);
	update->key = end->peer.table.key;
	update->payload.sge = remote_sge_for(&end->peer, half);
	return true;
}

const struct end_ops upstream_end = { model_start,	model_receive,	  model_peek,
				      model_consume,	model_send_room,  model_make_data,
				      model_make_iomap, model_make_update };
