/* SPDX-License-Identifier: BSD-2-Clause */
/* What a file of scenarios needs. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "describe.h"
#include "fixture.h"
#include "transcript.h"

enum transports {
	ON_ROCE = 1 << 0,
	ON_IWARP = 1 << 1,
	ON_INFINIBAND = 1 << 2,
	ON_IB_CM = ON_ROCE | ON_INFINIBAND,
	ON_ALL = ON_IB_CM | ON_IWARP,
	/* InfiniBand with the daemon running, where no other scenario runs. */
	WITH_IBACM = 1 << 3,
	/* A flag to combine with the others. docs/sim-differences.md lists each such scenario. */
	NOT_SIMULATED = 1 << 4,
};

/* The function runs in a new process for each variant from 0 to variants - 1. */
struct scenario {
	const char *name;
	void (*run)(int variant);
	int variants;
	enum transports transports;
};

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define SCENARIO(function, variants, transports)          \
	{                                                 \
#function, function, variants, transports \
	}
#define UNUSED __attribute__((unused))

/* Each list ends with an entry that has no name. */
extern const struct scenario acm_scenarios[];
extern const struct scenario address_scenarios[];
extern const struct scenario addrinfo_scenarios[];
extern const struct scenario connection_scenarios[];
extern const struct scenario datagram_scenarios[];
extern const struct scenario deliberate_scenarios[];
extern const struct scenario loopback_scenarios[];
extern const struct scenario misuse_scenarios[];
extern const struct scenario native_scenarios[];
extern const struct scenario queue_scenarios[];
extern const struct scenario synchronous_scenarios[];

#endif
