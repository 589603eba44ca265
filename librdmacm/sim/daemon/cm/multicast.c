// SPDX-License-Identifier: BSD-2-Clause
/* An id's multicast memberships. Attaching QPs to groups is left to verbs. */
#include "sim/daemon/cm/internal.h"

#include <stdlib.h>
#include <string.h>

#include "common/macros.h"
#include "sim/daemon/cm/channel.h"

enum {
	MULTICAST_QP_NUM = 0xffffff,
};

struct membership {
	struct list_node node;
	struct cm_id *id;
	struct cm_group *group; /* NULL on RoCE, and if the join was refused */
	struct cm_event *event; /* the join's event; freed once `events_read` is 1 */
	uint32_t handle;
	uint32_t events_read;
};

static struct handles memberships;

static bool is_assigned_mgid(const union ibv_gid *gid)
{
	return gid->raw[0] == 0xff && gid->raw[1] >> 4 == 1 && gid->raw[2] == 0xa0 &&
	       gid->raw[3] == 0x1b;
}

/* RFC 4391's mapping. RDMA_PS_UDP has a signature of its own, which keeps it apart from IPoIB. */
static union ibv_gid infiniband_mgid(const struct cm_id *id, const union sockaddr_any *addr)
{
	union ibv_gid mgid = sockaddr_gid(addr);

	if (!sockaddr_is_specific(addr))
		return (union ibv_gid){ 0 };
	if (addr->sa.sa_family == AF_IB || is_assigned_mgid(&mgid))
		return mgid;
	if (addr->sa.sa_family == AF_INET) {
		memset(mgid.raw, 0, 12);
		mgid.raw[12] &= 0x0f;
	}
	mgid.raw[0] = 0xff;
	mgid.raw[1] = 0x12;
	mgid.raw[2] = addr->sa.sa_family == AF_INET ? 0x40 : 0x60;
	mgid.raw[3] = id->port_space == RDMA_PS_UDP ? 0x01 : 0x1b;
	mgid.raw[4] = (uint8_t)(id->pkey >> 8);
	mgid.raw[5] = (uint8_t)id->pkey;
	return mgid;
}

static int check(const struct cm_id *id, const union sockaddr_any *addr)
{
	if (id->stage != STAGE_BOUND && id->stage != STAGE_HAS_ADDRESS)
		return id_deny_stage(id, "joining needs an id that is bound and has no route");
	if (!id_is_datagram(id))
		return deny(EINVAL, "only a UD id can join a group");
	if (id->place.device->is_infiniband) {
		if (!id->interface || !network_port_works(id->place))
			return deny(EADDRNOTAVAIL, "joining needs an IPoIB interface that is up");
		return 0;
	}
	if (sockaddr_is_wildcard(addr))
		return deny(EINVAL, "on RoCE nobody assigns group addresses");
	if (!id->interface)
		return deny(ENODEV, "joining on RoCE needs an IP address of the port");
	if (addr->sa.sa_family != AF_INET)
		return deny(KERNEL_ENOTSUPP, "RoCE v2 has only IPv4 groups");
	return 0;
}

/* Returns why the join is refused, or NULL. */
static const char *enter_group(struct membership *membership, const union sockaddr_any *addr,
			       struct ib_uverbs_ah_attr *handle)
{
	const struct cm_id *id = membership->id;
	const int gid_index = topology_gid_index(id->place, &id->sgid);
	union ibv_gid mgid = sockaddr_gid(addr);
	const char *cause = NULL;

	if (gid_index < 0)
		return "the port has lost the id's address";
	if (id->place.device->is_infiniband) {
		mgid = infiniband_mgid(id, addr);
		if (mgid.raw[0] != 0xff && sockaddr_is_specific(addr))
			return "the GID is not a multicast one";
		membership->group = groups_join(&mgid, id->qkey, &cause);
		if (!membership->group)
			return cause;
		mgid = membership->group->mgid;
		handle->dlid = membership->group->lid;
		handle->static_rate = SIM_RATE;
	} else {
		handle->grh.hop_limit = ROCE_HOP_LIMIT;
	}
	memcpy(handle->grh.dgid, mgid.raw, sizeof(mgid.raw));
	handle->grh.sgid_index = (uint8_t)gid_index;
	handle->is_global = 1;
	handle->port_num = sim_port_number(id->place);
	return NULL;
}

static void raise_event(struct membership *membership, const union sockaddr_any *addr, uint64_t uid)
{
	struct ucma_abi_ud_param param = { .qp_num = MULTICAST_QP_NUM,
					   .qkey = membership->id->qkey };
	const char *cause = enter_group(membership, addr, &param.ah_attr);
	struct cm_event *event =
		event_raise(membership->id,
			    cause ? RDMA_CM_EVENT_MULTICAST_ERROR : RDMA_CM_EVENT_MULTICAST_JOIN,
			    cause ? -EINVAL : 0, cause);

	if (!event)
		return;
	membership->event = event;
	event->membership_count = &membership->events_read;
	event->content.uid = uid;
	event->content.id = membership->handle;
	if (!cause)
		event->content.param.ud = param;
}

int multicast_join(struct cm_id *id, const union sockaddr_any *addr, uint64_t uid, uint32_t *handle)
{
	struct cm_account *account = id->channel->account;
	struct membership *membership;
	int ret = check(id, addr);

	if (ret)
		return ret;
	if (!id->qkey)
		ret = sidr_reset_qkey(id);
	if (ret)
		return ret;
	if (account->memberships >= CM_MAX_MEMBERSHIPS)
		return deny(ENOMEM, "a process can join %d times", CM_MAX_MEMBERSHIPS);
	membership = calloc(1, sizeof(*membership));
	if (!membership || handles_add(&memberships, membership, &membership->handle)) {
		free(membership);
		return -ENOMEM;
	}
	membership->id = id;
	list_append(&id->memberships, &membership->node);
	account->memberships++;
	raise_event(membership, addr, uid);
	*handle = membership->handle;
	return 0;
}

static void leave(struct membership *membership)
{
	if (membership->event && !membership->events_read)
		event_discard(membership->event);
	if (membership->group)
		groups_leave(membership->group);
	membership->id->channel->account->memberships--;
	list_remove(&membership->id->memberships, &membership->node);
	handles_remove(&memberships, membership->handle);
	free(membership);
}

int multicast_leave(const struct cm_channel *channel, uint32_t handle, uint32_t *events_read)
{
	struct membership *membership = handles_find(&memberships, handle);

	if (!membership)
		return deny(ENOENT, "there is no such membership");
	if (membership->id->channel != channel)
		return deny(EINVAL, "the membership is on another channel");
	if (membership->id->stage == STAGE_REMOVED)
		return deny(ENXIO, "the id has lost its device");
	*events_read = membership->events_read;
	leave(membership);
	return 0;
}

void multicast_leave_all(struct cm_id *id)
{
	struct membership *membership, *next;

	list_for_each_safe(membership, next, &id->memberships, node)
		leave(membership);
}
