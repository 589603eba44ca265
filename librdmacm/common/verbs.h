/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The provider of Soft-iWARP takes one mmap offset for a mark of failure, yet the kernel hands it
 * out like any other. A queue that lands there cannot be created, and nor can those after it.
 */
#ifndef COMMON_SIW_OFFSET_H
#define COMMON_SIW_OFFSET_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

enum {
	SIW_VENDOR_ID = 0x626d74
};

/* After a creation has failed. True if that was the cause, and the offset is now taken for good. */
bool siw_offset_take(struct ibv_context *verbs);

/* Evaluates `creation`, a verb that makes a CQ, QP or SRQ; and again if that offset was at fault.
 */
#define create_queue(verbs, creation)                       \
	__extension__({                                     \
		__typeof__(creation) queue;                 \
                                                            \
		do {                                        \
			errno = 0;                          \
			queue = (creation);                 \
		} while (!queue && siw_offset_take(verbs)); \
		queue;                                      \
	})

#endif
