/* SPDX-License-Identifier: BSD-2-Clause */
/* Address vectors and handles, and the ports that they lead to. */
#include "sim/verbs/objects.h"

#include "sim/verbs/link.h"

enum {
	FIRST_MULTICAST_LID = 0xc000
};

bool gid_is_multicast(const union ibv_gid *gid)
{
	return gid->raw[0] == 0xff || (gid_is_ipv4(gid) && gid->raw[12] >> 4 == 0xe);
}

int vector_make(struct ibv_context *context, const struct ibv_ah_attr *attr,
		struct address_vector *vector)
{
	const union ibv_gid *gid = &attr->grh.dgid;
	struct sim_port_ref place;
	const int ret = context_port(context, attr->port_num, &place);

	*vector = (struct address_vector){ .attr = *attr };
	if (ret)
		return ret;
	if (!attr->is_global) {
		vector->attr.grh = (struct ibv_global_route){ 0 };
		return place.device->is_infiniband
			       ? 0
			       : verbs_refuse(EINVAL, "a RoCE address needs is_global and a GID");
	}
	if (attr->grh.sgid_index >= topology_gid_count(place.device))
		return verbs_refuse(EINVAL, "GID index %u is beyond the table",
				    attr->grh.sgid_index);
	if (!topology_gid(place, attr->grh.sgid_index, &vector->source))
		return verbs_refuse(ENODATA, "GID index %u is empty", attr->grh.sgid_index);
	if (place.device->is_infiniband)
		return 0;
	if (!gid->global.subnet_prefix && !gid->global.interface_id)
		return verbs_refuse(EINVAL, "the destination GID is zero");
	if (!gid_is_multicast(gid) && gid_is_ipv4(gid) != gid_is_ipv4(&vector->source))
		return verbs_refuse(EINVAL, "one GID is an IPv4 address and the other is not");
	return 0;
}

static const char *find_end(struct sim_port_ref from, const struct ibv_ah_attr *attr,
			    struct sim_port_ref *to, const struct sim_topology *topology)
{
	if (from.device->is_infiniband) {
		*to = topology_find_lid(topology, attr->dlid);
		if (!to->port)
			return "no port has the destination LID";
		if (attr->is_global && topology_gid_index(*to, &attr->grh.dgid) < 0)
			return "the port with the destination LID lacks the destination GID";
	} else {
		*to = topology_gid_index(from, &attr->grh.dgid) >= 0
			      ? from
			      : topology_find_gid(topology, from.device->host, &attr->grh.dgid,
						  false);
		if (!to->port)
			return "no port has the destination GID";
	}
	return to->port->active ? NULL : "the destination port is down";
}

struct route route_find(struct ibv_context *context, unsigned int port,
			const struct address_vector *vector)
{
	const struct sim_topology *topology = current_topology();
	const struct sim_device *device =
		topology_device(topology, context_of(context)->device_index);
	const struct ibv_ah_attr *attr = &vector->attr;
	struct route route = { 0 };
	struct sim_port_ref from;
	struct sim_port_ref to = { 0 };

	if (!device || !port || port > device->port_count)
		return (struct route){ .drop_reason = "the device has been removed" };
	from = (struct sim_port_ref){ device, &device->ports[port - 1] };
	route.from = port_id(device->index, port);
	route.from_slot = (uint16_t)topology_port_slot(topology, from);
	route.source_lid = from.port->lid;
	route.is_multicast = attr->is_global && gid_is_multicast(&attr->grh.dgid) &&
			     (!device->is_infiniband || attr->dlid >= FIRST_MULTICAST_LID);
	if (!from.port->active) {
		route.drop_reason = "the local port is down";
	} else if (!route.is_multicast) {
		route.drop_reason = find_end(from, attr, &to, topology);
		if (to.port) {
			route.to = port_id(to.device->index, sim_port_number(to));
			route.to_slot = (uint16_t)topology_port_slot(topology, to);
		}
	}
	link_examine(&route, device, to.device);
	return route;
}
