// SPDX-License-Identifier: BSD-2-Clause
#include "pattern.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

static char two_periods[2 * PATTERN_PERIOD];

static void generate(void)
{
	uint32_t state = 1;

	for (size_t i = 0; i < PATTERN_PERIOD; i++) {
		state = state * 1664525 + 1013904223;
		two_periods[i] = (char)(state >> 24 | 1);
	}
	memcpy(two_periods + PATTERN_PERIOD, two_periods, PATTERN_PERIOD);
}

const char *pattern_at(size_t offset)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, generate);
	return two_periods + offset % PATTERN_PERIOD;
}

size_t pattern_match(const char *bytes, size_t offset, size_t size)
{
	const char *expected = pattern_at(offset);
	size_t same = 0;

	if (!memcmp(bytes, expected, size))
		return size;
	while (bytes[same] == expected[same])
		same++;
	return same;
}
