// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/counts.h"

#include <sys/param.h>

void stream_count_add(struct stream_count *count, struct cursor *cursor, size_t size)
{
	const uint64_t before = count->bytes;
	const size_t kept = before < FIRST_BYTES ? MIN(size, FIRST_BYTES - (size_t)before) : 0;

	if (kept)
		cursor_gather(cursor, count->first + before, kept);
	cursor_skip(cursor, size - kept);
	count->bytes += size;
}

/* The finaliser of SplitMix64, so that each part of the digest depends on every byte. */
static uint64_t mix(uint64_t digest, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		digest += bytes[i] + UINT64_C(0x9e3779b97f4a7c15);
		digest = (digest ^ digest >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
		digest = (digest ^ digest >> 27) * UINT64_C(0x94d049bb133111eb);
		digest ^= digest >> 31;
	}
	return digest;
}

uint64_t stream_count_digest(const struct stream_count *paused, uint64_t pause,
			     const struct stream_count *other)
{
	const uint64_t digest = mix(0, paused->first, (size_t)MIN(pause, FIRST_BYTES));

	return other ? mix(digest, other->first, FIRST_BYTES) : digest;
}
