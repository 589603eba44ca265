/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing the fabric's traffic to a pcapng file. */
#ifndef SIM_DAEMON_CAPTURE_H
#define SIM_DAEMON_CAPTURE_H

#include "sim/common/capture.h"
#include "sim/daemon/daemon.h"

/* capture.c */

/* Answers the capture calls of protocol.h. */
int capture_answer(enum sim_call number, struct call *call);

/* Writes the packets of a part of a message, whose fields must be in range. */
void capture_write(const struct wire_message *message, const uint8_t *payload, uint32_t size);

/* frame.c */

enum {
	MAX_FRAME = SIM_CAPTURE_PART + 128,
};

/* Encodes the packet at `message->offset` as RoCE v2 or InfiniBand, and returns its size. */
size_t frame_encode(uint8_t frame[MAX_FRAME], const struct wire_message *message,
		    const uint8_t *payload, uint32_t size);

/* These two append to a buffer, and move `*at` on. Numbers are big-endian. */
static inline void put_number(uint8_t **at, uint64_t value, unsigned int bytes)
{
	while (bytes--)
		*(*at)++ = (uint8_t)(value >> 8 * bytes);
}

/* NULL stands for zeros. */
static inline void put_bytes(uint8_t **at, const void *bytes, size_t size)
{
	if (bytes)
		memcpy(*at, bytes, size);
	else
		memset(*at, 0, size);
	*at += size;
}

#endif
