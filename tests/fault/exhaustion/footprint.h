/* SPDX-License-Identifier: BSD-2-Clause */
/* Everything that could leak. */
#ifndef EXHAUSTION_FOOTPRINT_H
#define EXHAUSTION_FOOTPRINT_H

struct footprint {
	long heap_blocks;
	long descriptors;
	long kernel_ids;
	long kernel_resources;
};

/* Waits for the library's threads to end first. */
struct footprint take_footprint(void);
/* The occasion is for the message of a failure. */
void assert_same_footprint(struct footprint now, struct footprint expected, const char *occasion);
#define assert_footprint(expected, occasion) \
	assert_same_footprint(take_footprint(), expected, occasion)

/* A field of /proc/self/status, such as "VmRSS". Sizes are in KiB. */
long process_status(const char *field);

#endif
