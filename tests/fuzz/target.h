/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

#include "rsocket/proto/wire.h"

/* The sizes of the stream under test. */
enum {
	FUZZ_HALF = 100,
	FUZZ_IOMAPS = 3,
};

enum fuzz_action {
	/* What the peer does. */
	FUZZ_MESSAGE,
	FUZZ_WRITE_SLOT,
	FUZZ_WRITE_IOMAP,
	/* What the application does. */
	FUZZ_READ,
	FUZZ_SEND,
	FUZZ_MAP,
	FUZZ_FIND_REGION,
	FUZZ_ACTIONS,
};

/* A stream's input is a hello, and then any number of these. */
struct fuzz_step {
	uint32_t action;
	uint32_t value;
	struct wire_iomap entry;
};

/* Aborts if a parser breaks one of its promises. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void try_rsocket(const uint8_t *data, size_t size);

/* How many inputs each parser has accepted. */
extern unsigned long accepted_replies;
extern unsigned long accepted_headers;
extern unsigned long accepted_datagrams;
extern unsigned long accepted_hellos;
extern unsigned long accepted_messages;

#endif
