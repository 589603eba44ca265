/* SPDX-License-Identifier: BSD-2-Clause */
/* What a file of scenarios needs. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "expect.h"
#include "fixture.h"

/* The function runs in a new process for each variant from 0 to variants - 1. */
struct scenario {
	const char *name;
	void (*run)(int variant);
	int variants;
	enum devices devices;
};

#define COUNT(array)	  ((int)(sizeof(array) / sizeof((array)[0])))
#define NAME_OF(function) #function
#define SCENARIO(function, variants, devices)                  \
	{                                                      \
		NAME_OF(function), function, variants, devices \
	}
#define UNUSED __attribute__((unused))

/* Each list ends with an entry that has no name. */
extern const struct scenario completion_scenarios[];
extern const struct scenario datagram_scenarios[];
extern const struct scenario fault_scenarios[];
extern const struct scenario object_scenarios[];
extern const struct scenario peer_scenarios[];
extern const struct scenario protection_scenarios[];
extern const struct scenario queue_scenarios[];
extern const struct scenario rogue_scenarios[];
extern const struct scenario state_scenarios[];
extern const struct scenario transfer_scenarios[];
extern const struct scenario unreliable_scenarios[];
extern const struct scenario waiting_scenarios[];
extern const struct scenario extended_scenarios[];
extern const struct scenario mistake_scenarios[];
extern const struct scenario region_scenarios[];
extern const struct scenario window_scenarios[];
extern const struct scenario xrc_scenarios[];

#endif
