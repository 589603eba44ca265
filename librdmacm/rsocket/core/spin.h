/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How long a wait polls before it sleeps. Waking takes longer than `polling_time`, so once one end
 * of a busy connection has slept, the other falls asleep too, and they keep each other slow. So
 * each wait in quick succession earns a little extra time, which later waits may spend. A
 * connection whose waits are long does not poll at all.
 */
#ifndef RSOCKET_CORE_SPIN_H
#define RSOCKET_CORE_SPIN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

/* All in multiples of `polling_time`, apart from the share that each wait earns. */
enum {
	SPIN_EARNED_SHARE = 5,
	SPIN_LEAST_EXTRA = 5,
	SPIN_MOST_EXTRA = 40,
	SPIN_QUICK_SUCCESSION = 10,
	SPIN_LONG_WAIT = 20,
};

struct spin {
	int64_t began_at; /* the latest wait */
	int64_t extra;
	int64_t shortest;	 /* of the recent waits */
	unsigned int long_waits; /* in a row */
	/* A fast path has begun the wait, and the general path polls on until this time. */
	int64_t resumes_until;
};

/* Returns the time until which the new wait polls. */
static inline int64_t spin_begin(struct spin *spin, int64_t usual, int64_t now)
{
	const int64_t until = spin->resumes_until;

	spin->resumes_until = 0;
	if (until)
		return until;
	if (now - spin->began_at < SPIN_QUICK_SUCCESSION * usual) {
		spin->extra = MIN(spin->extra + usual / SPIN_EARNED_SHARE, SPIN_MOST_EXTRA * usual);
		spin->long_waits = 0;
	}
	spin->began_at = now;
	if (spin->long_waits >= 2)
		return now;
	return now + usual + (spin->extra >= SPIN_LEAST_EXTRA * usual ? spin->extra : 0);
}

/* Call while the wait polls. */
static inline void spin_spend(struct spin *spin, int64_t usual, int64_t until, int64_t now)
{
	if (until > spin->began_at + usual)
		spin->extra = MAX(MIN(spin->extra, until - now), 0);
}

/*
 * Polls that come sooner than any recent answer only disturb the core's other thread, and the cache
 * lines that the device is about to write. Returns the time of the first poll that is worth making.
 */
static inline int64_t spin_first_poll(const struct spin *spin)
{
	return spin->began_at + spin->shortest * 3 / 4;
}

/* A wait that its first poll ends shortens the next pause. A longer one adds a little to it. */
static inline void spin_note_success(struct spin *spin, int64_t usual, int64_t polled_at)
{
	const int64_t longer = MIN(spin->shortest + spin->shortest / 32 + 1, usual / 4);

	spin->shortest = MIN(polled_at - spin->began_at, longer);
}

static inline void spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static inline void spin_note_wake_up(struct spin *spin, int64_t usual, int64_t now)
{
	const bool was_long = now - spin->began_at > SPIN_LONG_WAIT * usual;

	spin->long_waits = was_long ? MIN(spin->long_waits + 1, 2) : 0;
}

#endif
