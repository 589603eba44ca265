// SPDX-License-Identifier: BSD-2-Clause
/* Integer handles for objects. As in the kernel, a freed handle is reused at once. */
#include "sim/daemon/cm/channel.h"

#include <errno.h>
#include <stdlib.h>

static int extend(struct handles *table)
{
	if (table->limit == table->room) {
		const uint32_t room = 2 * table->room + 64;
		struct handle_slot *slots =
			room > table->room ? reallocarray(table->slots, room, sizeof(*slots))
					   : NULL;

		if (!slots)
			return -ENOMEM;
		table->slots = slots;
		table->room = room;
	}
	table->slots[table->limit].next_vacant = table->limit + 1;
	table->limit++;
	return 0;
}

int handles_add(struct handles *table, void *object, uint32_t *handle)
{
	if (table->first_vacant == table->limit && extend(table))
		return -ENOMEM;
	*handle = table->first_vacant;
	table->slots[*handle].object = object;
	table->first_vacant = table->slots[*handle].next_vacant;
	return 0;
}

void handles_remove(struct handles *table, uint32_t handle)
{
	table->slots[handle] = (struct handle_slot){ .next_vacant = table->first_vacant };
	table->first_vacant = handle;
}

void *handles_find(const struct handles *table, uint32_t handle)
{
	return handle < table->limit ? table->slots[handle].object : NULL;
}
