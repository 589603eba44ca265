/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory regions, and copying through them. */
#ifndef SIM_VERBS_MEMORY_H
#define SIM_VERBS_MEMORY_H

#include "sim/verbs/context.h"

/* The address for a range, or NULL with `*why` set to the rule that forbids it. */
void *memory_reach(const struct ibv_pd *pd, uint32_t key, uint64_t address, uint64_t length,
		   unsigned int access, const char **why);

/* Part of a message, and the list that describes the whole. The part lies within the list. */
struct span {
	const struct ibv_pd *pd;
	const struct ibv_sge *list;
	uint32_t offset;
	uint32_t size;
};

/* These three return the rule that was broken, or NULL. */
const char *memory_check(struct span span, unsigned int access);
const char *memory_gather(struct span span, void *to);
const char *memory_scatter(struct span span, const void *from);

/* Copies so that the last bytes land last, for programs that watch them. */
void memory_place(void *to, const void *from, size_t size);

static inline uint64_t sge_total(const struct ibv_sge *list, int count)
{
	uint64_t total = 0;

	for (int i = 0; i < count; i++)
		total += list[i].length;
	return total;
}

#endif
