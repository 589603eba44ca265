// SPDX-License-Identifier: BSD-2-Clause
/* Runs the fuzz target on damaged copies of sound inputs, the same ones every time. */
#include <stdio.h>
#include <stdlib.h>

#include "common/acm_wire.h"
#include "rsocket/proto/dgram_wire.h"
#include "target.h"

#define ROUNDS 100000
#define ENOUGH 5000
#define STEPS  20

static unsigned int seed = 1;

static size_t below(size_t limit)
{
	return (size_t)rand_r(&seed) % limit;
}

static size_t make_reply(struct acm_message *reply)
{
	static const uint16_t types[] = { 1, 2, 3, 0x10 };
	const size_t count = below(ACM_MAX_ENTRIES + 1);

	reply->header = (struct acm_header){ .version = 1, .opcode = 1, .length = 16 + 72 * count };
	for (size_t i = 0; i < count; i++) {
		reply->entries[i].type = types[below(4)];
		reply->entries[i].flags = below(64);
	}
	return reply->header.length;
}

static size_t make_header(uint8_t *header)
{
	header[0] = 0;
	header[1] = below(2) ? 0x40 : 0x60;
	return 36;
}

static size_t make_datagram(uint8_t *bytes)
{
	const union sockaddr_any src = sockaddr_from_host(below(2) ? AF_INET : AF_INET6, bytes);
	const struct udp_header udp = udp_header_build(&src, below(2) ? UDP_DATA : UDP_ANSWER, 77);
	const struct ud_header ud = ud_header_build(&src);

	if (below(2))
		memcpy(bytes, &udp, udp.length);
	else
		memcpy(bytes, &ud, ud.length);
	return 1 + below(100);
}

/* Most words follow the protocol, since the first violation ends the stream. */
static uint32_t make_word(uint32_t any)
{
	switch (below(16)) {
	case 0:
		return any;
	case 1:
		return wire_word(WIRE_CONTROL, below(2) ? below(3) : WIRE_WITHDRAW + below(3));
	case 2:
	case 3:
		return wire_word(WIRE_IOMAP, below(FUZZ_IOMAPS + 1));
	case 4:
	case 5:
	case 6:
		return wire_word(WIRE_CREDIT, 8 + below(2));
	default:
		return below(below(4) ? FUZZ_HALF / 4 : FUZZ_HALF + 2);
	}
}

static uint64_t make_address(void)
{
	return below(8) ? below(100) : UINT64_MAX - below(100);
}

struct conversation {
	struct wire_hello hello;
	struct fuzz_step steps[STEPS];
};

static size_t make_conversation(struct conversation *conversation)
{
	struct hello hello = { .credits = 8, .table.length = WIRE_SLOTS, .buffer.length = 10 };

	hello.is_extended = below(2);
	hello.iomaps = below(300);
	hello.table.addr = make_address();
	hello.buffer.addr = make_address();
	conversation->hello = wire_hello_build(&hello);
	for (struct fuzz_step *step = conversation->steps; step < conversation->steps + STEPS;
	     step++) {
		step->action = below(3) ? below(FUZZ_ACTIONS) : FUZZ_MESSAGE;
		step->value = step->action == FUZZ_MESSAGE ? make_word(step->value) : below(200);
		step->entry.offset = make_address();
		step->entry.sge.addr = make_address();
		step->entry.sge.length = below(100);
	}
	return sizeof(*conversation);
}

union input {
	struct acm_message reply;
	struct conversation conversation;
	uint8_t bytes[sizeof(struct acm_message) + 100];
};

static size_t make_input(union input *input)
{
	switch (below(8)) {
	case 0:
	case 1:
		return make_conversation(&input->conversation);
	case 2:
		return make_datagram(input->bytes);
	case 3:
		return make_header(input->bytes);
	default:
		return make_reply(&input->reply);
	}
}

static void run_once(void)
{
	union input input;
	uint8_t *exact;
	size_t size;

	for (size_t i = 0; i < sizeof(input.bytes); i++)
		input.bytes[i] = below(256);
	size = make_input(&input);
	for (size_t flips = below(4); flips; flips--)
		input.bytes[below(below(2) ? 16 : size)] ^= 1 << below(8);
	if (!below(4))
		size = 1 + below(sizeof(input.bytes));

	/* The input gets a block of its exact size, so that ASan sees any read beyond it. */
	exact = malloc(size);
	if (!exact)
		abort();
	LLVMFuzzerTestOneInput(memcpy(exact, input.bytes, size), size);
	free(exact);
}

int main(void)
{
	for (int i = 0; i < ROUNDS; i++)
		run_once();
	printf("%d inputs: %lu accepted as replies, %lu as IP headers\n", ROUNDS, accepted_replies,
	       accepted_headers);
	printf("%lu as datagrams, %lu as hellos, with %lu messages\n", accepted_datagrams,
	       accepted_hellos, accepted_messages);
	/* Inputs that all fail the first check would prove nothing. */
	return accepted_replies < ENOUGH || accepted_headers < ENOUGH ||
	       accepted_datagrams < ENOUGH || accepted_hellos < ENOUGH ||
	       accepted_messages < ENOUGH;
}
