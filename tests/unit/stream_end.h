/* SPDX-License-Identifier: BSD-2-Clause */
/* One end of a simulated stream. It follows either struct flow or a model of upstream's library. */
#ifndef TEST_STREAM_END_H
#define TEST_STREAM_END_H

#include "rsocket/proto/flow.h"

enum {
	END_IOMAPS = 4,
	END_MAX_CREDITS = 512,
};

/* The model's state. */
struct upstream {
	uint16_t sent;
	uint16_t limit;
	uint32_t slot;

	uint32_t sizes[END_MAX_CREDITS]; /* what is unread of each message */
	uint32_t arrived;
	uint32_t finished; /* messages that have been read completely */
	uint32_t reported;
	uint32_t published; /* buffers, the hello's included */
	uint64_t consumed;
};

struct end {
	const struct end_ops *ops;
	struct hello own;
	struct hello peer;
	uint8_t *ring;
	struct {
		struct remote_sge slots[WIRE_SLOTS];
		struct wire_iomap iomaps[END_IOMAPS];
	} tables;
	struct wire_iomap regions[END_IOMAPS];
	struct flow flow;
	struct upstream upstream;
};

/* Each does what the flow_ function of that name does. */
struct end_ops {
	void (*start)(struct end *end);
	void (*receive)(struct end *end, uint32_t word);
	uint32_t (*peek)(struct end *end, const uint8_t **bytes);
	void (*consume)(struct end *end, uint32_t size);
	uint32_t (*send_room)(struct end *end);
	struct remote_sge (*make_data)(struct end *end, uint32_t size);
	struct control_message (*make_iomap)(struct end *end, uint32_t index,
					     struct wire_iomap iomap);
	/* False if none is due. */
	bool (*make_update)(struct end *end, struct control_message *update);
};

extern const struct end_ops our_end;
extern const struct end_ops upstream_end;

#endif
