// SPDX-License-Identifier: BSD-2-Clause
/* Control commands that name ports and change their state. */
#include "sim/daemon/control.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

enum {
	LAST_UNICAST_LID = 0xbfff,
};

bool slot_next(struct sim_topology *topology, struct port_slot *slot)
{
	slot->number++;
	slot->on_host++;
	if (slot->device && ++slot->port < slot->device->ports + slot->device->port_count)
		return true;
	slot->device = slot->device ? slot->device + 1 : topology->devices;
	if (slot->device == topology->devices + topology->device_count)
		return false;
	if (slot->device != topology->devices && slot->device->host != slot->device[-1].host)
		slot->on_host = 1;
	slot->port = slot->device->ports;
	return true;
}

/* What follows the device's name in `word`, or NULL if the word does not start with that name. */
static const char *after_name(const struct script *script, const struct sim_device *device,
			      const char *word)
{
	char host[sizeof("host255/")];

	snprintf(host, sizeof(host), "host%u/", device->host);
	if (text_starts_with(word, host))
		word += strlen(host);
	else if (device->host != script->host)
		return NULL;
	return text_starts_with(word, device->name) ? word + strlen(device->name) : NULL;
}

struct sim_device *ports_find_device(const struct script *script, const char *name)
{
	for (uint32_t i = 0; i < script->topology->device_count; i++) {
		const char *rest = after_name(script, &script->topology->devices[i], name);

		if (rest && !*rest)
			return &script->topology->devices[i];
	}
	return NULL;
}

static bool is_called(const struct script *script, struct port_slot slot)
{
	const char *rest = after_name(script, slot.device, script->word);
	char suffix[sizeof(":255")];
	uint32_t number;

	snprintf(suffix, sizeof(suffix), ":%u", sim_port_number(slot_port_ref(slot)));
	return word_to_number(script->word, slot.number, slot.number, &number) ||
	       (rest && (!*rest || !strcmp(rest, suffix)));
}

int ports_take(struct script *script, struct port_slot *slot)
{
	const int ret = script_take(script, "a port");

	*slot = (struct port_slot){ 0 };
	if (ret)
		return ret;
	while (slot_next(script->topology, slot))
		if (is_called(script, *slot))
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
