// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/dgram/dgram.h"

#include <stdlib.h>

enum {
	/* What a datagram counts beyond its size. The kernel counts more. */
	OVERHEAD = 256
};

struct copy {
	struct list_node node;
	struct datagram datagram;
	uint8_t bytes[];
};

void dgram_overflow_fill(struct dgram_overflow *overflow, struct dgram_qp *qp, size_t limit)
{
	while (qp->unread > qp->receives / 2) {
		const struct datagram *oldest = dgram_qp_peek(qp);
		const size_t charge = oldest->size + OVERHEAD;
		struct copy *copy = overflow->charge + charge <= limit
					    ? malloc(sizeof(*copy) + oldest->size)
					    : NULL;

		if (!copy)
			return;
		copy->datagram = *oldest;
		copy->datagram.bytes = memcpy(copy->bytes, oldest->bytes, oldest->size);
		list_append(&overflow->copies, &copy->node);
		overflow->charge += charge;
		overflow->size += oldest->size;
		dgram_qp_consume(qp);
	}
}

const struct datagram *dgram_overflow_peek(const struct dgram_overflow *overflow)
{
	const struct copy *first = list_entry(overflow->copies.first, struct copy, node);

	return first ? &first->datagram : NULL;
}

void dgram_overflow_consume(struct dgram_overflow *overflow)
{
	struct copy *first = container_of(list_pop(&overflow->copies), struct copy, node);

	overflow->charge -= first->datagram.size + OVERHEAD;
	overflow->size -= first->datagram.size;
	free(first);
}
