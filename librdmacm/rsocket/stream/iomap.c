// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/iomap.h"

#include <stdlib.h>

#include "common/trace.h"

#define NO_INDEX UINT32_MAX

struct mapping {
	struct mapping *next;
	void *buffer;
	size_t size;
	uint64_t offset;
	uint32_t index;
	struct ibv_mr *mr;
	bool unannounced;
};

int iomaps_add(struct iomaps *maps, struct ibv_pd *pd, uint32_t room, void *buffer, size_t size,
	       uint64_t offset)
{
	struct mapping **place = &maps->first;
	struct mapping *mapping;
	uint32_t index = 0;
	int ret = 0;

	for (; *place && (!pd || (*place)->index == index); index++)
		place = &(*place)->next;
	if (pd && index >= room)
		return refuse(NULL, ENOMEM, "the peer's RDMA_IOMAPSIZE allows %u regions", room);
	mapping = malloc(sizeof(*mapping));
	if (!mapping)
		return -ENOMEM;
	*mapping =
		(struct mapping){ *place, buffer, size, offset, pd ? index : NO_INDEX, NULL, pd };
	if (pd)
		ret = region_register(pd, buffer, size,
				      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
				      &mapping->mr);
	if (ret) {
		free(mapping);
		return ret;
	}
	*place = mapping;
	maps->unannounced += mapping->unannounced;
	return 0;
}

static void drop(struct iomaps *maps, struct mapping **place)
{
	struct mapping *mapping = *place;

	*place = mapping->next;
	maps->unannounced -= mapping->unannounced;
	if (mapping->mr)
		ibv_dereg_mr(mapping->mr);
	free(mapping);
}

int iomaps_remove(struct iomaps *maps, const void *buffer, size_t size)
{
	for (struct mapping **place = &maps->first; *place; place = &(*place)->next)
		if ((*place)->buffer == buffer && (*place)->size == size) {
			drop(maps, place);
			return 0;
		}
	return refuse(NULL, EINVAL, "no buffer of that address and size is mapped");
}

void iomaps_clear(struct iomaps *maps)
{
	while (maps->first)
		drop(maps, &maps->first);
}

static void announce(const struct mapping *mapping, struct stream_qp *qp, struct flow *flow)
{
	const struct wire_iomap entry = {
		mapping->offset,
		{ (uintptr_t)mapping->buffer, mapping->mr->rkey, (uint32_t)mapping->size },
	};
	const struct control_message message = flow_make_iomap(flow, mapping->index, entry);

	stream_qp_send_control(qp, &message, false);
}

bool iomaps_announce(struct iomaps *maps, struct stream_qp *qp, struct flow *flow)
{
	for (struct mapping *mapping = maps->first; maps->unannounced; mapping = mapping->next) {
		if (!mapping->unannounced)
			continue;
		if (!flow_has_credit(flow) || !stream_qp_write_room(qp))
			return false;
		announce(mapping, qp, flow);
		mapping->unannounced = false;
		maps->unannounced--;
	}
	return true;
}
