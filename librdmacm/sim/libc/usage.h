/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writing this process's usage page. The caller serializes all of these calls. Only usage_add() can
 * make system calls.
 */
#ifndef SIM_LIBC_USAGE_H
#define SIM_LIBC_USAGE_H

#include "sim/common/usage.h"

/* An object's place in the page. A zeroed entry, or one inherited through fork(), has none. */
struct usage_entry {
	uint32_t index;
	unsigned int generation;
};

/* Lists an object. Fails only for lack of memory or descriptors, or without a daemon. */
int usage_add(struct usage_entry *entry, const struct sim_resource *resource);

/* The object's record, to be changed in place before the next usage_add(). Never NULL. */
struct sim_resource *usage_edit(const struct usage_entry *entry);

void usage_remove(struct usage_entry *entry);

/* A private dummy until the first usage_add(). */
extern __attribute__((visibility("hidden"))) struct sim_usage_page *usage_page;

static inline void usage_increase(_Atomic uint64_t *counter, uint64_t amount)
{
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
			      memory_order_relaxed);
}

/* Counts one message on the port with that topology_port_slot(), which may be a peer's. */
static inline void usage_count(unsigned int port_slot, enum sim_direction direction, uint32_t bytes,
			       enum ibv_mtu mtu, bool is_multicast)
{
	_Atomic uint64_t *counters = usage_page->counters[port_slot][direction];

	usage_increase(&counters[SIM_MESSAGES], 1);
	usage_increase(&counters[SIM_BYTES], bytes);
	usage_increase(&counters[SIM_PACKETS], (bytes ? (bytes - 1) >> (7 + mtu) : 0) + 1);
	if (is_multicast)
		usage_increase(&counters[SIM_MULTICASTS], 1);
}

#endif
