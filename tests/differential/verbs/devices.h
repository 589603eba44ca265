/* SPDX-License-Identifier: BSD-2-Clause */
/* What the scenarios run on, and where a software device departs from their expectations. */
#ifndef DEVICES_H
#define DEVICES_H

enum devices {
	SOFT_ROCE = 1 << 0,
	MEMIB = 1 << 1,
	SIMULATED_ROCE = 1 << 2,
	SIMULATED_IB = 1 << 3,
	GUEST = SOFT_ROCE | MEMIB,
	SIMULATOR = SIMULATED_ROCE | SIMULATED_IB,
	ROCE = SOFT_ROCE | SIMULATED_ROCE,
	INFINIBAND = MEMIB | SIMULATED_IB,
	NOT_MEMIB = SOFT_ROCE | SIMULATOR,
	ALL = GUEST | SIMULATOR,
};

/* Applies to each line that has this label and expects `strict`. */
struct difference {
	const char *scenarios; /* a pattern for fnmatch, with its extensions, of NAME/VARIANT */
	const char *label;
	const char *strict;
	enum devices devices;
	const char *instead;
	const char *reason;
};

extern const struct difference differences[];
extern const int difference_count;

#endif
