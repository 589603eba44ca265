/* SPDX-License-Identifier: BSD-2-Clause */
/* Who has which QP numbers, which QPs are in which groups, and who hears of device events. */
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
	struct watch *next;
	uint32_t session;
	uint32_t device_index;
};

struct attachment {
	struct attachment *next;
	uint32_t session;
	struct sim_attachment what;
};

struct claim {
	struct claim *next;
	uint32_t session;
	uint32_t block;
};

static struct watch *watches;
static struct attachment *attachments;
static struct claim *claims;

/* In turn, so that a dead process's numbers stay unused for long. Block 0 has the special QPs. */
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

	for (claim = claims; claim; claim = claim->next)
		owned += claim->session == session;
	block = owned < SIM_MAX_QP_BLOCKS ? find_free_block() : -ENOMEM;
	claim = block < 0 ? NULL : malloc(sizeof(*claim));
	if (!claim)
		return -ENOMEM;
	*claim = (struct claim){ claims, session, (uint32_t)block };
	claims = claim;
	topology_page->qp_owners[block] = session;
	return block;
}

static void drop_watch(struct watch **place)
{
	struct watch *watch = *place;

	*place = watch->next;
	loop_remove(&watch->source);
	free(watch);
}

/* Nothing is ever sent this way, so the watcher has gone or is broken. */
static void watch_ready(struct source *source, bool hung_up)
{
	struct watch **place = &watches;

	(void)hung_up;
	while (&(*place)->source != source)
		place = &(*place)->next;
	drop_watch(place);
}

static void notify_watchers(const struct change *change)
{
	struct sim_device_event event = { .port = sim_port_number(change->place) };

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
	for (const struct watch *watch = watches; watch; watch = watch->next)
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
	for (watch = watches; watch; watch = watch->next)
		owned += watch->session == call->session;
	watch = owned < SIM_MAX_WATCHES ? malloc(sizeof(*watch)) : NULL;
	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){
		{ call->request_fd, watch_ready }, watches, call->session, request->device_index
	};
	ret = loop_add(&watch->source);
	if (ret) {
		free(watch);
		return ret;
	}
	call->request_fd = -1;
	watches = watch;
	return 0;
}

static bool is_in(const struct attachment *attachment, const struct sim_group *group)
{
	return !memcmp(&attachment->what.group, group, sizeof(*group));
}

/* The list's end if it is not there. */
static struct attachment **find_attachment(const struct call *call)
{
	struct attachment **place = &attachments;

	while (*place && ((*place)->session != call->session ||
			  memcmp(&(*place)->what, call->request, sizeof((*place)->what)) != 0))
		place = &(*place)->next;
	return place;
}

static int attach(const struct call *call)
{
	const struct sim_attachment *request = call->request;
	const uint32_t block = request->member.qp_number / SIM_QPS_PER_BLOCK;
	struct attachment **place = find_attachment(call);
	unsigned int members = 0;
	unsigned int owned = 0;

	if (block >= SIM_QP_BLOCKS || topology_page->qp_owners[block] != call->session)
		return -EINVAL;
	if (*place)
		return 0;
	for (const struct attachment *each = attachments; each; each = each->next) {
		members += is_in(each, &request->group);
		owned += each->session == call->session;
	}
	if (members < SIM_MAX_MEMBERS && owned < SIM_MAX_ATTACHMENTS)
		*place = malloc(sizeof(**place));
	if (!*place)
		return -ENOMEM;
	**place = (struct attachment){ NULL, call->session, *request };
	topology_page->groups_sequence++;
	return 0;
}

static int detach(struct attachment **place)
{
	struct attachment *attachment = *place;

	if (!attachment)
		return -EINVAL;
	*place = attachment->next;
	free(attachment);
	topology_page->groups_sequence++;
	return 0;
}

static int list_group(struct call *call)
{
	struct sim_member *members = call->reply;
	size_t count = 0;

	for (const struct attachment *each = attachments; each; each = each->next)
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
	for (struct watch *watch = watches; watch; watch = watch->next)
		if (watch->session == former)
			watch->session = session;
	for (struct attachment *each = attachments; each; each = each->next)
		if (each->session == former)
			each->session = session;
	for (struct claim *claim = claims; claim; claim = claim->next)
		if (claim->session == former)
			topology_page->qp_owners[claim->block] = claim->session = session;
}

void registry_end_session(uint32_t session)
{
	for (struct watch **place = &watches; *place;)
		if ((*place)->session == session)
			drop_watch(place);
		else
			place = &(*place)->next;
	for (struct attachment **place = &attachments; *place;)
		if ((*place)->session == session)
			detach(place);
		else
			place = &(*place)->next;
	for (struct claim **place = &claims; *place;) {
		struct claim *claim = *place;

		if (claim->session != session) {
			place = &claim->next;
			continue;
		}
		topology_page->qp_owners[claim->block] = 0;
		*place = claim->next;
		free(claim);
	}
}
