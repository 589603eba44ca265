// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/proto/wire.h"

#include <assert.h>
#include <byteswap.h>
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

static_assert(sizeof(struct wire_hello) == 40, "wire layout");
static_assert(offsetof(struct wire_hello, table_addr) == 8, "wire layout");
static_assert(offsetof(struct wire_hello, buffer_addr) == 24, "wire layout");
static_assert(sizeof(struct wire_summary) == 16, "wire layout");
static_assert(sizeof(struct remote_sge) == 16, "wire layout");
static_assert(sizeof(struct wire_iomap) == 24, "wire layout");

enum {
	VERSION = 1,
	FLAG_BIG_ENDIAN = 1,
	FLAG_IOMAP = 2,
	FLAG_EXTENDED = 0x40, /* upstream ignores it */
	OWN_ORDER = __BYTE_ORDER == __BIG_ENDIAN ? FLAG_BIG_ENDIAN : 0,
	/* Table sizes beyond EXACT_IOMAPS are sent in units of IOMAP_UNIT. */
	EXACT_IOMAPS = 128,
	IOMAP_UNIT = 256,
};

static uint8_t encode_iomaps(uint32_t count)
{
	if (count < IOMAP_UNIT)
		return (uint8_t)(count < EXACT_IOMAPS ? count : EXACT_IOMAPS);
	return (uint8_t)(EXACT_IOMAPS +
			 (count < WIRE_MAX_IOMAPS ? count : WIRE_MAX_IOMAPS) / IOMAP_UNIT);
}

static uint32_t decode_iomaps(uint8_t code)
{
	return code <= EXACT_IOMAPS ? code : (uint32_t)(code - EXACT_IOMAPS) * IOMAP_UNIT;
}

uint32_t wire_round_iomaps(uint32_t wanted)
{
	return decode_iomaps(encode_iomaps(wanted));
}

struct wire_hello wire_hello_build(const struct hello *hello)
{
	return (struct wire_hello){
		.version = VERSION,
		.flags = FLAG_IOMAP | OWN_ORDER | (hello->is_extended ? FLAG_EXTENDED : 0),
		.credits = htobe16(hello->credits),
		.window =
			htobe16((uint16_t)(MIN(hello->window, WIRE_MAX_WINDOW) / WIRE_WINDOW_UNIT)),
		.iomaps = encode_iomaps(hello->iomaps),
		.table_addr = htobe64(hello->table.addr),
		.table_key = htobe32(hello->table.key),
		.table_slots = htobe32(hello->table.length),
		.buffer_addr = htobe64(hello->buffer.addr),
		.buffer_key = htobe32(hello->buffer.key),
		.buffer_length = htobe32(hello->buffer.length),
	};
}

static bool tables_are_valid(const struct hello *hello)
{
	const uint64_t size = (uint64_t)hello->table.length * sizeof(struct remote_sge) +
			      (uint64_t)hello->iomaps * sizeof(struct wire_iomap);

	if (hello->is_extended && hello->table.addr < sizeof(struct wire_summary))
		return false;
	return hello->table.length >= WIRE_SLOTS && hello->table.addr <= UINT64_MAX - size;
}

int wire_hello_parse(const void *data, size_t size, struct hello *hello)
{
	struct wire_hello wire;

	if (size < sizeof(wire))
		return -EPROTO;
	memcpy(&wire, data, sizeof(wire));
	if (wire.version != VERSION)
		return -EOPNOTSUPP;

	*hello = (struct hello){
		.swapped = (wire.flags & FLAG_BIG_ENDIAN) != OWN_ORDER,
		.is_extended = wire.flags & FLAG_EXTENDED,
		.window = wire.flags & FLAG_EXTENDED ? be16toh(wire.window) * WIRE_WINDOW_UNIT : 0,
		.credits = be16toh(wire.credits),
		.iomaps = wire.flags & FLAG_IOMAP ? decode_iomaps(wire.iomaps) : 0,
		.table = { be64toh(wire.table_addr), be32toh(wire.table_key),
			   be32toh(wire.table_slots) },
		.buffer = { be64toh(wire.buffer_addr), be32toh(wire.buffer_key),
			    be32toh(wire.buffer_length) },
	};
	if (!hello->credits || !hello->buffer.length || !remote_sge_is_valid(&hello->buffer) ||
	    !tables_are_valid(hello))
		return -EPROTO;
	return 0;
}

bool remote_sge_is_valid(const struct remote_sge *sge)
{
	return sge->addr <= UINT64_MAX - sge->length;
}

struct remote_sge remote_sge_for(const struct hello *peer, struct remote_sge sge)
{
	if (!peer->swapped)
		return sge;
	return (struct remote_sge){ bswap_64(sge.addr), bswap_32(sge.key), bswap_32(sge.length) };
}

struct wire_iomap wire_iomap_for(const struct hello *peer, struct wire_iomap iomap)
{
	return (struct wire_iomap){ peer->swapped ? bswap_64(iomap.offset) : iomap.offset,
				    remote_sge_for(peer, iomap.sge) };
}
