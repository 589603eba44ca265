/* SPDX-License-Identifier: BSD-2-Clause */
/* Small numbers for objects. As in the kernel, one that is given up is used again at once. */
#ifndef SIM_DAEMON_CM_HANDLES_H
#define SIM_DAEMON_CM_HANDLES_H

#include <stdint.h>

struct handle_slot {
	void *object;
	uint32_t next_vacant;
};

/* All zeros is an empty table. */
struct handles {
	struct handle_slot *slots;
	uint32_t room;
	uint32_t limit;	       /* every handle is below it */
	uint32_t first_vacant; /* equal to the limit if there is none */
};

int handles_add(struct handles *table, void *object, uint32_t *handle);
void handles_remove(struct handles *table, uint32_t handle);

/* NULL for a number that is not in use. */
void *handles_find(const struct handles *table, uint32_t handle);

#endif
