// SPDX-License-Identifier: BSD-2-Clause
/* Declaring devices, and hot-plugging them. */
#include "sim/daemon/control.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "sim/common/topology.h"
#include "sim/daemon/daemon.h"

#define FIRST_GUID	  UINT64_C(0x0002000000000000)
#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

static int take_name(struct script *script, struct sim_device *device)
{
	const struct sim_topology *topology = script->topology;
	unsigned int of_its_kind = 0;

	for (uint32_t i = 0; i < topology->device_count; i++)
		of_its_kind += topology->devices[i].host == device->host &&
			       topology->devices[i].is_infiniband == device->is_infiniband;
	snprintf(script->word, sizeof(script->word), "sim%s%u",
		 device->is_infiniband ? "ib" : "roce", of_its_kind);
	if (script_accept(script, "name") && script_take(script, "a device's name"))
		return -EINVAL;
	/* A name that starts with a digit could be mistaken for a port number. */
	if (!sim_name_is_valid(script->word, SIM_NAME_SIZE - 1) ||
	    !isalpha((unsigned char)script->word[0]))
		return script_fail(script, "a device is named by up to %d %s, a letter first",
				   SIM_NAME_SIZE - 1, SIM_NAME_RULE);
	if (ports_find_device(script, script->word))
		return script_fail(script, "two devices are named %s", script->word);
	snprintf(device->name, sizeof(device->name), "%.*s", SIM_NAME_SIZE - 1, script->word);
	return 0;
}

/* Adds a port to `device`, which is the one declared last. */
static int take_port(struct script *script, struct sim_device *device)
{
	struct port_slot slot = { 0 };
	struct sim_port *port;
	int ret;

	if (device->port_count == SIM_MAX_PORTS)
		return script_fail(script, "a device has at most %d ports", SIM_MAX_PORTS);
	port = &device->ports[device->port_count++];
	while (slot_next(script->topology, &slot) && slot.port != port)
		continue;
	port->gid.global.subnet_prefix = htobe64(LINK_LOCAL_PREFIX);
	port->gid.global.interface_id = htobe64(be64toh(device->guid) + device->port_count);
	port->lid = device->is_infiniband ? (uint16_t)(SIM_SM_LID + slot.number) : 0;
	port->active = true;

	if (script->topology->host_count > 1)
		return script_accept(script, "address")
			       ? script_fail(script, "with --hosts, each port gets its addresses "
						     "by itself; 'address add' gives it more")
			       : addresses_add_for_host(script, slot);
	if (!script_accept(script, "address"))
		return addresses_add_loopback(script, slot);
	do
		ret = addresses_take(script, slot);
	while (!ret && script_accept(script, "address"));
	return ret;
}

static void set_present(struct script *script, struct sim_device *device, bool present)
{
	const struct sim_topology *topology = script->topology;
	uint32_t index = 0;

	/* The first device has index 0, and one that is added again gets an unused index. */
	for (uint32_t i = 0; i < topology->device_count; i++)
		index = MAX(index, topology->devices[i].index + 1);
	script_begin_change(script);
	if (present)
		device->index = index;
	device->present = present;
	script_end_change(script,
			  &(struct change){ present ? CHANGE_DEVICE_ADDED : CHANGE_DEVICE_REMOVED,
					    { device, device->ports },
					    NULL });
}

int devices_declare(struct script *script)
{
	struct sim_topology *topology = script->topology;
	struct sim_device *device = topology->devices + topology->device_count;
	int ret;

	if (!script->host && ++topology->host_devices > SIM_MAX_DEVICES)
		return script_fail(script, "a host has at most %d devices", SIM_MAX_DEVICES);
	if (topology->device_count == SIM_DEVICE_SLOTS)
		return script_fail(script,
				   "all hosts together, with host0, have at most %d devices",
				   SIM_DEVICE_SLOTS);
	device->host = (uint8_t)script->host;
	if (script->is_dry_run && !topology->device_count)
		host_read();
	device->is_infiniband = script_accept(script, "ib");
	if (!device->is_infiniband && !script_accept(script, "roce"))
		return script_expected(script, "ib or roce");
	ret = take_name(script, device);
	if (ret)
		return ret;
	device->index = UINT32_MAX; /* none yet */
	device->guid = htobe64(FIRST_GUID | (uint64_t)++topology->device_count << 16);
	do
		ret = take_port(script, device);
	while (!ret && script_accept(script, "port"));
	if (ret)
		return ret;
	if (!script_at_end(script))
		return script_expected(script, "address or port");
	set_present(script, device, true);
	return 0;
}

int devices_command(struct script *script)
{
	const bool present = script_accept(script, "add");
	struct sim_device *device;

	if (!present && !script_accept(script, "remove"))
		return script_expected(script, "add or remove");
	if (script_take(script, "a device's name"))
		return -EINVAL;
	device = ports_find_device(script, script->word);
	if (!device)
		return script_fail(script, "there is no device '%s'", script->word);
	if (device->present == present)
		return script_fail(script, "%s is %s already", device->name,
				   present ? "present" : "removed");
	set_present(script, device, present);
	return 0;
}
