/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's verbs state: owners of QP numbers, multicast attachments and device watchers. */
#include "sim/daemon/daemon.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/macros.h"
#include "sim/common/protocol.h"
#include "sim/common/random.h"
#include "sim/daemon/loop.h"

struct watch {
	struct source source;
	struct list_node node;
	uint32_t session;
	uint32_t device_index;
};

struct attachment {
	struct list_node node;
	uint32_t session;
	struct sim_attachment what;
};

struct claim {
	struct list_node node;
	uint32_t session;
	uint32_t block;
};

static struct list watches;
static struct list attachments;
static struct list claims;

/* Round robin delays the reuse of a dead process's QP numbers. Block 0 has the special QPs. */
static int find_free_block(void)
{
	static uint32_t last;
	uint64_t seed = topology_page->seed;

	if (!last)
		last = 1 + (uint32_t)(random_next(&seed) % 256);
	for (uint32_t i = 1; i < SIM_QP_BLOCKS; i++) {
		last = last % (SIM_QP_BLOCKS - 1) + 1;
		if (!topology_page->qp_owners[last])
			return (int)last;
	}
	return -ENOMEM;
}

static int claim_qps(uint32_t session)
{
	unsigned int owned = 0;
	struct claim *claim;
	int block;

	list_for_each(claim, &claims, node)
		owned += claim->session == session;
	block = owned < SIM_MAX_QP_BLOCKS ? find_free_block() : -ENOMEM;
	claim = block < 0 ? NULL : malloc(sizeof(*claim));
	if (!claim)
		return -ENOMEM;
	*claim = (struct claim){ .session = session, .block = (uint32_t)block };
	list_prepend(&claims, &claim->node);
	topology_page->qp_owners[block] = session;
	return block;
}

static void drop_watch(struct watch *watch)
{
	list_remove(&watches, &watch->node);
	loop_remove(&watch->source);
	free(watch);
}

/* A watcher never writes to its socket, so it has closed it or is misbehaving. */
static void watch_ready(struct source *source, bool hung_up)
{
	(void)hung_up;
	drop_watch(container_of(source, struct watch, source));
}

static void notify_watchers(const struct change *change)
{
	struct sim_device_event event = { .port = sim_port_number(change->place) };
	const struct watch *watch;

	switch (change->kind) {
	case CHANGE_DEVICE_REMOVED:
		event = (struct sim_device_event){ .type = IBV_EVENT_DEVICE_FATAL };
		break;
	case CHANGE_PORT_UP:
		event.type = IBV_EVENT_PORT_ACTIVE;
		break;
	case CHANGE_PORT_DOWN:
		event.type = IBV_EVENT_PORT_ERR;
		break;
	case CHANGE_LID:
		event.type = IBV_EVENT_LID_CHANGE;
		break;
	case CHANGE_ADDRESS_ADDED:
	case CHANGE_ADDRESS_REMOVED:
		if (change->place.device->is_infiniband)
			return;
		event.type = IBV_EVENT_GID_CHANGE;
		break;
	default:
		return;
	}
	list_for_each(watch, &watches, node)
		if (watch->device_index == change->place.device->index ||
		    watch->device_index == SIM_EVERY_DEVICE)
			send(watch->source.fd, &event, sizeof(event), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int watch_device(struct call *call)
{
	static struct observer observer;
	const struct sim_watch *request = call->request;
	unsigned int owned = 0;
	struct watch *watch;
	int ret;

	if (call->request_fd < 0)
		return -EBADF;
	if (!observer.changed) {
		observer.changed = notify_watchers;
		topology_observe(&observer);
	}
	list_for_each(watch, &watches, node)
		owned += watch->session == call->session;
	watch = owned < SIM_MAX_WATCHES ? malloc(sizeof(*watch)) : NULL;
	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){ .source = { call->request_fd, watch_ready },
				 .session = call->session,
				 .device_index = request->device_index };
	ret = loop_add(&watch->source);
	if (ret) {
		free(watch);
		return ret;
	}
	call->request_fd = -1;
	list_prepend(&watches, &watch->node);
	return 0;
}

static bool is_in(const struct attachment *attachment, const struct sim_group *group)
{
	return !memcmp(&attachment->what.group, group, sizeof(*group));
}

static struct attachment *find_attachment(const struct call *call)
{
	struct attachment *each;

	list_for_each(each, &attachments, node)
		if (each->session == call->session &&
		    !memcmp(&each->what, call->request, sizeof(each->what)))
			return each;
	return NULL;
}

static int attach(const struct call *call)
{
	const struct sim_attachment *request = call->request;
	const uint32_t block = request->member.qp_number / SIM_QPS_PER_BLOCK;
	struct attachment *attachment;
	unsigned int members = 0;
	unsigned int owned = 0;

	if (block >= SIM_QP_BLOCKS || topology_page->qp_owners[block] != call->session)
		return -EINVAL;
	if (find_attachment(call))
		return 0;
	list_for_each(attachment, &attachments, node) {
		members += is_in(attachment, &request->group);
		owned += attachment->session == call->session;
	}
	if (members >= SIM_MAX_MEMBERS || owned >= SIM_MAX_ATTACHMENTS)
		return -ENOMEM;
	attachment = malloc(sizeof(*attachment));
	if (!attachment)
		return -ENOMEM;
	*attachment = (struct attachment){ .session = call->session, .what = *request };
	list_append(&attachments, &attachment->node);
	topology_page->groups_sequence++;
	return 0;
}

static int detach(struct attachment *attachment)
{
	if (!attachment)
		return -EINVAL;
	list_remove(&attachments, &attachment->node);
	free(attachment);
	topology_page->groups_sequence++;
	return 0;
}

static int list_group(struct call *call)
{
	struct sim_member *members = call->reply;
	const struct attachment *each;
	size_t count = 0;

	list_for_each(each, &attachments, node)
		if (is_in(each, call->request))
			members[count++] = each->what.member;
	call->reply_size = count * sizeof(*members);
	return 0;
}

int registry_answer(enum sim_call number, struct call *call)
{
	switch (number) {
	case SIM_CALL_CLAIM_QPS:
		return claim_qps(call->session);
	case SIM_CALL_WATCH_DEVICE:
		return watch_device(call);
	case SIM_CALL_ATTACH:
		return attach(call);
	case SIM_CALL_DETACH:
		return detach(find_attachment(call));
	case SIM_CALL_LIST_GROUP:
		return list_group(call);
	default:
		return -ENOSYS;
	}
}

void registry_renumber(uint32_t former, uint32_t session)
{
	struct attachment *attachment;
	struct watch *watch;
	struct claim *claim;

	list_for_each(watch, &watches, node)
		if (watch->session == former)
			watch->session = session;
	list_for_each(attachment, &attachments, node)
		if (attachment->session == former)
			attachment->session = session;
	list_for_each(claim, &claims, node)
		if (claim->session == former)
			topology_page->qp_owners[claim->block] = claim->session = session;
}

void registry_end_session(uint32_t session)
{
	struct attachment *attachment, *next_attachment;
	struct watch *watch, *next_watch;
	struct claim *claim, *next_claim;

	list_for_each_safe(watch, next_watch, &watches, node)
		if (watch->session == session)
			drop_watch(watch);
	list_for_each_safe(attachment, next_attachment, &attachments, node)
		if (attachment->session == session)
			detach(attachment);
	list_for_each_safe(claim, next_claim, &claims, node) {
		if (claim->session != session)
			continue;
		topology_page->qp_owners[claim->block] = 0;
		list_remove(&claims, &claim->node);
		free(claim);
	}
}
