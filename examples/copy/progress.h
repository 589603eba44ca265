/* SPDX-License-Identifier: BSD-2-Clause */
/* Shows how far a copy is: on a terminal in one changing line, elsewhere in a line per tenth. */
#ifndef EXAMPLES_COPY_PROGRESS_H
#define EXAMPLES_COPY_PROGRESS_H

#include <stddef.h>
#include <stdint.h>

struct progress {
	uint64_t size, done;
	unsigned int percent_shown;
};

/* The size of the next piece; 0 at the end. */
size_t progress_next(const struct progress *progress, size_t limit);
void progress_add(struct progress *progress, size_t bytes);

#endif
