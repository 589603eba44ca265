/* SPDX-License-Identifier: BSD-2-Clause */
/* A client that speaks to the fabric directly, and at random. It uses only the second device. */
#ifndef SIM_CM_FUZZ_H
#define SIM_CM_FUZZ_H

#include <stdint.h>

/*
 * Commands of which most make sense, so that ids get far, mixed with damaged ones and with faults.
 * Returns a bit for each type of event that came of them.
 */
uint32_t fuzz_commands(uint64_t seed, unsigned int steps);

/* Packets of any size and content, some with descriptors. Returns how many were answered. */
unsigned int fuzz_packets(uint64_t seed, unsigned int steps);

#endif
