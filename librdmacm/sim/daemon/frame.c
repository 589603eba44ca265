// SPDX-License-Identifier: BSD-2-Clause
/* Packets as they would be on a wire, in the formats of InfiniBand and of RoCE v2. */
#include "sim/daemon/capture.h"

enum {
	LRH_SIZE = 8,
	GRH_SIZE = 40, /* also an IPv6 header's */
	IPV4_SIZE = 20,
	UDP_SIZE = 8,
	BTH_SIZE = 12,
	ICRC_SIZE = 4,
	VCRC_SIZE = 2,
	NEXT_HEADER_BTH = 0x1b,
	LRH_NEXT_BTH = 2,
	LRH_NEXT_GRH = 3,
	ROCE_UDP_PORT = 4791,
	FIRST_SOURCE_PORT = 0xc000,
	DONT_FRAGMENT = 0x4000,
	MASK_24_BITS = 0xffffff,
};

/* The headers that follow the BTH. */
enum {
	RETH = 1 << 0,
	ATOMIC_ETH = 1 << 1,
	AETH = 1 << 2,
	ATOMIC_ACK_ETH = 1 << 3,
	IMMEDIATE = 1 << 4,
};

enum position {
	FIRST,
	MIDDLE,
	LAST,
	ONLY,
	POSITIONS
};

static const struct format {
	uint8_t opcodes[POSITIONS];
	uint8_t first_headers;
	uint8_t last_headers;
	bool has_payload;
} formats[WIRE_OPERATIONS] = {
	[WIRE_SEND] = { { 0x00, 0x01, 0x02, 0x04 }, 0, 0, true },
	[WIRE_SEND_IMMEDIATE] = { { 0x00, 0x01, 0x03, 0x05 }, 0, IMMEDIATE, true },
	[WIRE_SEND_INVALIDATE] = { { 0x00, 0x01, 0x16, 0x17 }, 0, IMMEDIATE, true },
	[WIRE_WRITE] = { { 0x06, 0x07, 0x08, 0x0a }, RETH, 0, true },
	[WIRE_WRITE_IMMEDIATE] = { { 0x06, 0x07, 0x09, 0x0b }, RETH, IMMEDIATE, true },
	[WIRE_ATOMIC_WRITE] = { { [ONLY] = 0x1d }, RETH, 0, true },
	[WIRE_READ] = { { [ONLY] = 0x0c }, RETH, 0, false },
	[WIRE_COMPARE_SWAP] = { { [ONLY] = 0x13 }, ATOMIC_ETH, 0, false },
	[WIRE_FETCH_ADD] = { { [ONLY] = 0x14 }, ATOMIC_ETH, 0, false },
	[WIRE_READ_RESPONSE] = { { 0x0d, 0x0e, 0x0f, 0x10 }, AETH, AETH, true },
	[WIRE_ACK] = { { [ONLY] = 0x11 }, AETH, 0, false },
	[WIRE_ATOMIC_ACK] = { { [ONLY] = 0x12 }, AETH | ATOMIC_ACK_ETH, 0, false },
};

static void put_extended_headers(uint8_t **at, const struct wire_message *message,
				 unsigned int headers)
{
	const bool swaps = message->operation == WIRE_COMPARE_SWAP;

	if (message->transport == WIRE_UD) {
		put_number(at, message->key, 4);
		put_number(at, message->from.qp_number & MASK_24_BITS, 4);
	} else if (message->transport == WIRE_XRC && message->operation < WIRE_READ_RESPONSE) {
		put_number(at, message->srq_number & MASK_24_BITS, 4);
	}
	if (headers & (RETH | ATOMIC_ETH)) {
		put_number(at, message->address, 8);
		put_number(at, message->key, 4);
	}
	if (headers & RETH)
		put_number(at, message->length, 4);
	if (headers & ATOMIC_ETH) {
		put_number(at, message->operands[swaps], 8);
		put_number(at, swaps ? message->operands[0] : 0, 8);
	}
	if (headers & AETH) {
		put_number(at, message->syndrome, 1);
		put_number(at, message->msn, 3);
	}
	if (headers & ATOMIC_ACK_ETH)
		put_number(at, message->operands[0], 8);
	if (headers & IMMEDIATE)
		put_number(at, message->immediate, 4);
}

static void put_transport(uint8_t **at, const struct wire_message *message, const uint8_t *payload,
			  uint32_t size)
{
	static const enum position positions[2][2] = { { MIDDLE, LAST }, { FIRST, ONLY } };
	const struct format *format = &formats[message->operation];
	const bool is_first = !format->has_payload || !message->offset;
	const bool is_last = !format->has_payload || message->offset + size >= message->length;
	const bool wants_ack = is_last && message->operation < WIRE_READ_RESPONSE &&
			       (message->transport == WIRE_RC || message->transport == WIRE_XRC);
	const unsigned int padding = -size % 4;

	put_number(at, message->transport | format->opcodes[positions[is_first][is_last]], 1);
	put_number(at, (is_last && message->is_solicited ? 0x80 : 0) | padding << 4, 1);
	put_number(at, message->pkey, 2);
	put_number(at, message->to.qp_number & MASK_24_BITS, 4);
	put_number(at, wants_ack ? 0x80 : 0, 1);
	put_number(at, message->psn + (message->offset >> (7 + message->mtu)), 3);
	put_extended_headers(at, message,
			     (is_first ? format->first_headers : 0) |
				     (is_last ? format->last_headers : 0));
	put_bytes(at, payload, size);
	put_bytes(at, NULL, padding);
}

static void put_grh(uint8_t **at, const struct wire_message *message, size_t payload_size)
{
	put_number(at, 6U << 28 | message->traffic_class << 20 | (message->flow_label & 0xfffff),
		   4);
	put_number(at, payload_size, 2);
	put_number(at, message->on_infiniband ? NEXT_HEADER_BTH : IPPROTO_UDP, 1);
	put_number(at, message->hop_limit, 1);
	put_bytes(at, &message->from.gid, sizeof(message->from.gid));
	put_bytes(at, &message->to.gid, sizeof(message->to.gid));
}

static void put_ipv4(uint8_t **at, const struct wire_message *message, size_t payload_size)
{
	const uint8_t *header = *at;
	uint8_t *checksum;
	uint32_t sum = 0;

	put_number(at, 4 << 4 | IPV4_SIZE / 4, 1);
	put_number(at, message->traffic_class, 1);
	put_number(at, IPV4_SIZE + payload_size, 2);
	put_number(at, DONT_FRAGMENT, 4);
	put_number(at, message->hop_limit, 1);
	put_number(at, IPPROTO_UDP, 1);
	checksum = *at;
	put_number(at, 0, 2);
	put_bytes(at, &message->from.gid.raw[12], 4);
	put_bytes(at, &message->to.gid.raw[12], 4);
	for (size_t i = 0; i < IPV4_SIZE; i += 2)
		sum += (uint32_t)(header[i] << 8 | header[i + 1]);
	sum = (sum & 0xffff) + (sum >> 16);
	put_number(&checksum, ~(sum + (sum >> 16)), 2);
}

static bool is_ipv4(const struct wire_message *message)
{
	struct in6_addr address;

	memcpy(&address, &message->to.gid, sizeof(address));
	return !message->on_infiniband && IN6_IS_ADDR_V4MAPPED(&address);
}

static void put_destination_mac(uint8_t **at, const struct wire_message *message)
{
	const uint8_t *gid = message->to.gid.raw;

	if (gid[0] == 0xff) {
		put_number(at, 0x3333, 2);
		put_bytes(at, &gid[12], 4);
	} else if (is_ipv4(message) && gid[12] >> 4 == 0xe) {
		put_number(at, 0x01005e00 | (gid[13] & 0x7f), 4);
		put_bytes(at, &gid[14], 2);
	} else {
		put_bytes(at, message->to.mac, ETH_ALEN);
	}
}

/* In these two, `size` counts from the BTH to the end of the ICRC. */
static void put_roce_headers(uint8_t *at, const struct wire_message *message, size_t size)
{
	put_destination_mac(&at, message);
	put_bytes(&at, message->from.mac, ETH_ALEN);
	put_number(&at, is_ipv4(message) ? ETHERTYPE_IP : ETHERTYPE_IPV6, 2);
	(is_ipv4(message) ? put_ipv4 : put_grh)(&at, message, UDP_SIZE + size);
	put_number(&at, FIRST_SOURCE_PORT | message->from.qp_number, 2);
	put_number(&at, ROCE_UDP_PORT, 2);
	put_number(&at, UDP_SIZE + size, 2);
	put_number(&at, 0, 2);
}

static void put_infiniband_headers(uint8_t *at, const struct wire_message *message, size_t size)
{
	put_number(&at, 0, 1);
	put_number(&at,
		   message->service_level << 4 | (message->is_global ? LRH_NEXT_GRH : LRH_NEXT_BTH),
		   1);
	put_number(&at, message->to.lid, 2);
	put_number(&at, (LRH_SIZE + (message->is_global ? GRH_SIZE : 0) + size) / 4, 2);
	put_number(&at, message->from.lid, 2);
	if (message->is_global)
		put_grh(&at, message, size);
}

struct crc {
	uint32_t polynomial; /* with its bits reversed */
	uint32_t table[256];
};

static uint32_t crc_add(struct crc *crc, uint32_t sum, const uint8_t *bytes, size_t size)
{
	for (uint32_t i = crc->table[1] ? 256 : 0; i < 256; i++) {
		crc->table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			crc->table[i] =
				crc->table[i] >> 1 ^ (crc->table[i] & 1 ? crc->polynomial : 0);
	}
	for (size_t i = 0; i < size; i++)
		sum = sum >> 8 ^ crc->table[(sum ^ bytes[i]) & 0xff];
	return sum;
}

/* The ICRC covers ones in place of the fields that switches and routers may change. */
static uint32_t invariant_crc(const struct wire_message *message, const uint8_t *frame,
			      const uint8_t *bth, const uint8_t *end)
{
	static struct crc crc = { .polynomial = 0xedb88320 };
	const uint8_t *network = frame + (message->on_infiniband ? LRH_SIZE : ETH_HLEN);
	const size_t network_size = (size_t)(bth - network);
	uint8_t masked[LRH_SIZE + GRH_SIZE + UDP_SIZE + BTH_SIZE];
	uint8_t *header = masked + LRH_SIZE;
	uint32_t sum;

	memset(masked, 0xff, LRH_SIZE);
	memcpy(header, network, network_size + BTH_SIZE);
	if (!network_size) {
		memcpy(masked, frame, LRH_SIZE);
		masked[0] |= 0xf0;
	} else if (is_ipv4(message)) {
		header[1] = header[8] = header[10] = header[11] = 0xff;
	} else {
		header[0] |= 0x0f;
		header[1] = header[2] = header[3] = header[7] = 0xff;
	}
	if (!message->on_infiniband)
		header[network_size - 2] = header[network_size - 1] = 0xff;
	header[network_size + 4] = 0xff;
	sum = crc_add(&crc, UINT32_MAX, masked, LRH_SIZE + network_size + BTH_SIZE);
	return ~crc_add(&crc, sum, bth + BTH_SIZE, (size_t)(end - bth) - BTH_SIZE);
}

static void put_crc(uint8_t **at, uint32_t sum, size_t size)
{
	for (size_t i = 0; i < size; i++)
		put_number(at, sum >> 8 * i, 1);
}

static size_t bth_offset(const struct wire_message *message)
{
	if (message->on_infiniband)
		return LRH_SIZE + (message->is_global ? GRH_SIZE : 0);
	return ETH_HLEN + (is_ipv4(message) ? IPV4_SIZE : GRH_SIZE) + UDP_SIZE;
}

size_t frame_encode(uint8_t frame[MAX_FRAME], const struct wire_message *message,
		    const uint8_t *payload, uint32_t size)
{
	static struct crc variant = { .polynomial = 0xd008 };
	uint8_t *const bth = frame + bth_offset(message);
	uint8_t *at = bth;

	put_transport(&at, message, payload, size);
	if (message->on_infiniband)
		put_infiniband_headers(frame, message, (size_t)(at - bth) + ICRC_SIZE);
	else
		put_roce_headers(frame, message, (size_t)(at - bth) + ICRC_SIZE);
	put_crc(&at, invariant_crc(message, frame, bth, at), ICRC_SIZE);
	if (message->on_infiniband)
		put_crc(&at, ~crc_add(&variant, UINT16_MAX, frame, (size_t)(at - frame)),
			VCRC_SIZE);
	return (size_t)(at - frame);
}
