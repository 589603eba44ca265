// SPDX-License-Identifier: BSD-2-Clause
/* Integer handles for objects. As in the kernel, a new one is the lowest that is vacant. */
#include "sim/daemon/cm/channel.h"

#include <errno.h>
#include <stdlib.h>

static int extend(struct handles *table)
{
	if (table->limit == table->room) {
		const uint32_t room = 2 * table->room + 64;
		void **objects = room > table->room
					 ? reallocarray(table->objects, room, sizeof(*objects))
					 : NULL;

		if (!objects)
			return -ENOMEM;
		table->objects = objects;
		table->room = room;
	}
	table->limit++;
	return 0;
}

int handles_add(struct handles *table, void *object, uint32_t *handle)
{
	while (table->first_vacant < table->limit && table->objects[table->first_vacant])
		table->first_vacant++;
	if (table->first_vacant == table->limit && extend(table))
		return -ENOMEM;
	*handle = table->first_vacant++;
	table->objects[*handle] = object;
	return 0;
}

void handles_remove(struct handles *table, uint32_t handle)
{
	table->objects[handle] = NULL;
	if (handle < table->first_vacant)
		table->first_vacant = handle;
}

void *handles_find(const struct handles *table, uint32_t handle)
{
	return handle < table->limit ? table->objects[handle] : NULL;
}
