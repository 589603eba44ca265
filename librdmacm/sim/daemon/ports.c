// SPDX-License-Identifier: BSD-2-Clause
/* Control commands that name ports and change their state. */
#include "sim/daemon/control.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
	LAST_UNICAST_LID = 0xbfff,
};

bool slot_next(struct sim_topology *topology, struct port_slot *slot)
{
	slot->number++;
	if (slot->device && ++slot->port < slot->device->ports + slot->device->port_count)
		return true;
	slot->device = slot->device ? slot->device + 1 : topology->devices;
	if (slot->device == topology->devices + topology->device_count)
		return false;
	slot->port = slot->device->ports;
	return true;
}

struct sim_device *ports_find_device(struct sim_topology *topology, const char *name)
{
	for (uint32_t i = 0; i < topology->device_count; i++)
		if (!strcmp(topology->devices[i].name, name))
			return &topology->devices[i];
	return NULL;
}

static bool is_called(struct port_slot slot, const char *word)
{
	const uint8_t within = sim_port_number(slot_port_ref(slot));
	char name[SIM_NAME_SIZE + sizeof(":255")];
	uint32_t number;

	snprintf(name, sizeof(name), "%s:%u", slot.device->name, within);
	return word_to_number(word, slot.number, slot.number, &number) || !strcmp(word, name) ||
	       !strcmp(word, slot.device->name);
}

int ports_take(struct script *script, struct port_slot *slot)
{
	const int ret = script_take(script, "a port");

	*slot = (struct port_slot){ 0 };
	if (ret)
		return ret;
	while (slot_next(script->topology, slot))
		if (is_called(*slot, script->word))
			return 0;
	script_fail(script, "there is no port '%s'; give 1 to %u, DEVICE or DEVICE:N", script->word,
		    slot->number - 1);
	return -EINVAL;
}

int ports_command_port(struct script *script)
{
	const bool up = script_accept(script, "up");
	struct port_slot slot;
	int ret;

	if (!up && !script_accept(script, "down"))
		return script_expected(script, "up or down");
	ret = ports_take(script, &slot);
	if (ret || slot.port->active == up)
		return ret;
	script_begin_change(script);
	slot.port->active = up;
	slot.port->times_down += !up;
	script_end_change(script, &(struct change){ up ? CHANGE_PORT_UP : CHANGE_PORT_DOWN,
						    slot_port_ref(slot), NULL });
	return 0;
}

int ports_command_lid(struct script *script)
{
	struct port_slot slot;
	uint32_t lid = 0;

	if (ports_take(script, &slot) ||
	    script_take_number(script, "a LID", 0, LAST_UNICAST_LID, &lid))
		return -EINVAL;
	if (!slot.device->is_infiniband)
		return script_fail(script, "%s is a RoCE device, and has no LID",
				   slot.device->name);
	if (lid == slot.port->lid)
		return 0;
	if (lid == SIM_SM_LID)
		return script_fail(script, "LID %u is the subnet manager's", lid);
	for (struct port_slot other = { 0 }; lid && slot_next(script->topology, &other);)
		if (other.port->lid == lid)
			return script_fail(script, "port %u has LID %u already", other.number, lid);
	script_begin_change(script);
	slot.port->lid = (uint16_t)lid;
	script_end_change(script, &(struct change){ CHANGE_LID, slot_port_ref(slot), NULL });
	return 0;
}
