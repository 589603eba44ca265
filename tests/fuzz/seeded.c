// SPDX-License-Identifier: BSD-2-Clause
/* Runs the fuzz target on damaged copies of sound inputs, the same ones every time. */
#include <stdio.h>
#include <stdlib.h>

#include "acm_wire.h"
#include "target.h"

#define ROUNDS 50000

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

static void run_once(void)
{
	union {
		struct acm_message reply;
		uint8_t bytes[sizeof(struct acm_message) + 100];
	} input;
	uint8_t *exact;
	size_t size;

	for (size_t i = 0; i < sizeof(input.bytes); i++)
		input.bytes[i] = below(256);
	size = below(4) ? make_reply(&input.reply) : make_header(input.bytes);
	for (size_t flips = below(4); flips; flips--)
		input.bytes[below(below(2) ? 16 : size)] ^= 1 << below(8);
	if (!below(4))
		size = 1 + below(sizeof(input.bytes));

	/* In a block of its own size, so that ASan sees any read beyond it. */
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
	/* Inputs that all fail the first check would prove nothing. */
	return accepted_replies < ROUNDS / 10 || accepted_headers < ROUNDS / 10;
}
