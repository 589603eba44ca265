/* SPDX-License-Identifier: BSD-2-Clause */
/* Reproducible pseudo-random numbers (SplitMix64). Not for secrets. */
#ifndef SIM_COMMON_RANDOM_H
#define SIM_COMMON_RANDOM_H

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

/* A random number that depends on nothing but its two arguments. */
static inline uint64_t random_mix(uint64_t seed, uint64_t value)
{
	uint64_t state = random_next(&seed) + value;

	return random_next(&state);
}

#endif
