// SPDX-License-Identifier: BSD-2-Clause
#include "copy.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

size_t progress_next(const struct progress *progress, size_t limit)
{
	return (size_t)MIN(progress->size - progress->done, limit);
}

void progress_add(struct progress *progress, size_t bytes)
{
	unsigned int percent;
	bool in_place;

	progress->done += bytes;
	percent = (unsigned int)((double)progress->done / (double)progress->size * 100);
	if (percent == progress->percent_shown)
		return;
	in_place = isatty(STDOUT_FILENO);
	if (!in_place && percent / 10 == progress->percent_shown / 10)
		return;
	progress->percent_shown = percent;
	printf("%3u%%  %" PRIu64 " of %" PRIu64 " bytes%c", percent, progress->done, progress->size,
	       in_place && percent < 100 ? '\r' : '\n');
	fflush(stdout);
}
