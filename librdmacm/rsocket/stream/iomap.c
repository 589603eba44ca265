// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <stdlib.h>

#include "common/trace.h"

#define NO_INDEX UINT32_MAX

struct mapping {
	struct list_node node;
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
	const unsigned int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
	struct list_node *previous = NULL;
	struct mapping *mapping;
	uint32_t index = 0;
	int ret;

	/* A registered buffer takes the lowest free index. The others go to the end. */
	list_for_each(mapping, &maps->mappings, node) {
		if (pd && mapping->index != index)
			break;
		previous = &mapping->node;
		index++;
	}
	if (pd && index >= room)
		return refuse(NULL, ENOMEM, "the peer's RDMA_IOMAPSIZE allows %u regions", room);
	mapping = malloc(sizeof(*mapping));
	if (!mapping)
		return -ENOMEM;
	*mapping = (struct mapping){ .buffer = buffer, .size = size, .offset = offset };
	mapping->index = pd ? index : NO_INDEX;
	mapping->unannounced = pd;
	ret = pd ? region_register(pd, buffer, size, access, &mapping->mr) : 0;
	if (ret) {
		free(mapping);
		return ret;
	}
	list_insert_after(&maps->mappings, previous, &mapping->node);
	maps->unannounced += mapping->unannounced;
	maps->pinned += pd ? size : 0;
	return 0;
}

static void free_mapping(struct iomaps *maps, struct mapping *mapping)
{
	maps->unannounced -= mapping->unannounced;
	if (mapping->mr) {
		maps->pinned -= mapping->size;
		ibv_dereg_mr(mapping->mr);
	}
	free(mapping);
}

int iomaps_remove(struct iomaps *maps, const void *buffer, size_t size)
{
	struct mapping *mapping;

	list_for_each(mapping, &maps->mappings, node)
		if (mapping->buffer == buffer && mapping->size == size) {
			list_remove(&maps->mappings, &mapping->node);
			free_mapping(maps, mapping);
			return 0;
		}
	return refuse(NULL, EINVAL, "no buffer of that address and size is mapped");
}

void iomaps_clear(struct iomaps *maps)
{
	while (!list_is_empty(&maps->mappings))
		free_mapping(maps, list_entry(list_pop(&maps->mappings), struct mapping, node));
}

static void announce(const struct mapping *mapping, struct stream_qp *qp, struct flow *flow)
{
	const struct wire_iomap entry = {
		mapping->offset,
		{ (uintptr_t)mapping->buffer, mapping->mr->rkey, (uint32_t)mapping->size },
	};
	const struct control_message message = flow_make_iomap(flow, mapping->index, entry);

	stream_qp_send_control(qp, &message, flow_send_room(flow) ? 0 : POST_SOLICITED);
}

bool iomaps_announce(struct iomaps *maps, struct stream_qp *qp, struct flow *flow)
{
	struct mapping *mapping;

	list_for_each(mapping, &maps->mappings, node) {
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
