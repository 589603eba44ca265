// SPDX-License-Identifier: GPL-2.0
/* Multicast groups. The first join makes one, and it ends with its last member. */
#include <linux/bitfield.h>

#include "sa.h"

#define MGID_PREFIX	       0xff
#define MGID_TRANSIENT_ON_LINK 0x12
#define MGID_SCOPE	       GENMASK(3, 0)
#define SIGNATURE_IPV4	       0x401b
#define SIGNATURE_ASSIGNED     0xa01b
#define IPOIB_QKEY	       0x0b1b
#define IPV4_BROADCAST	       0xffffffff

union mgid {
	union ib_gid gid;
	struct {
		u8 prefix;
		u8 flags_scope;
		__be16 signature;
		__be16 pkey;
		u8 reserved[6];
		__be32 id;
	};
};

struct group {
	struct list_head link;
	union mgid mgid;
	struct sa_group_settings settings;
	u8 join_states[MEMIB_PORTS];
};

static LIST_HEAD(groups);
static DECLARE_BITMAP(used_mlids, MEMIB_MAX_GROUPS);

static struct group *find_group(const union ib_gid *mgid)
{
	struct group *group;

	list_for_each_entry(group, &groups, link) {
		if (!memcmp(&group->mgid, mgid, sizeof(*mgid)))
			return group;
	}
	return NULL;
}

static union mgid assign_mgid(void)
{
	static u32 last;

	return (union mgid){
		.prefix = MGID_PREFIX,
		.flags_scope = MGID_TRANSIENT_ON_LINK,
		.signature = cpu_to_be16(SIGNATURE_ASSIGNED),
		.id = cpu_to_be32(++last),
	};
}

/* IPoIB expects the subnet manager to have made these groups, and brings no settings for them. */
static bool is_broadcast(const union mgid *mgid)
{
	return be16_to_cpu(mgid->signature) == SIGNATURE_IPV4 &&
	       be32_to_cpu(mgid->id) == IPV4_BROADCAST;
}

static enum sa_status create_group(const struct sa_member *member, ib_sa_comp_mask given,
				   struct group **created)
{
	unsigned int index = find_first_zero_bit(used_mlids, MEMIB_MAX_GROUPS);
	struct sa_group_settings settings = member->group;
	union mgid mgid = { .gid = member->mgid };
	struct group *group;

	if (!memchr_inv(&mgid, 0, sizeof(mgid)))
		mgid = assign_mgid();
	if (is_broadcast(&mgid)) {
		settings.qkey = cpu_to_be32(IPOIB_QKEY);
		settings.pkey = mgid.pkey;
	} else if (!(given & IB_SA_MCMEMBER_REC_QKEY)) {
		return SA_INSUFFICIENT_COMPONENTS;
	}
	if (mgid.prefix != MGID_PREFIX || memib_pkey_index(be16_to_cpu(settings.pkey)) < 0)
		return SA_INVALID;
	group = index < MEMIB_MAX_GROUPS ? kzalloc(sizeof(*group), GFP_ATOMIC) : NULL;
	if (!group)
		return SA_NO_RESOURCES;

	__set_bit(index, used_mlids);
	settings.mlid = cpu_to_be16(be16_to_cpu(IB_MULTICAST_LID_BASE) + index);
	settings.mtu =
		SA_EXACTLY(given & IB_SA_MCMEMBER_REC_MTU ? SA_VALUE(settings.mtu) : MEMIB_MTU);
	settings.rate =
		SA_EXACTLY(given & IB_SA_MCMEMBER_REC_RATE ? SA_VALUE(settings.rate) : MEMIB_RATE);
	settings.packet_life = SA_EXACTLY(MEMIB_PACKET_LIFE);
	group->mgid = mgid;
	group->settings = settings;
	list_add(&group->link, &groups);
	*created = group;
	return SA_OK;
}

static void drop_member(struct group *group, const struct memib_port *port, u8 join_state)
{
	group->join_states[port - memib_ports] &= ~join_state;
	if (memchr_inv(group->join_states, 0, sizeof(group->join_states)))
		return;
	__clear_bit(be16_to_cpu(group->settings.mlid) - be16_to_cpu(IB_MULTICAST_LID_BASE),
		    used_mlids);
	list_del(&group->link);
	kfree(group);
}

enum sa_status memib_sa_join(struct sa_member *member, ib_sa_comp_mask given,
			     const struct memib_port *asker)
{
	u8 join_state = member->scope_join_state & SA_MEMBER_JOIN_STATE;
	struct group *group = find_group(&member->mgid);

	memib_counters[MEMIB_MULTICAST_JOINS]++;
	if (!join_state)
		return SA_INVALID;
	if (!group) {
		enum sa_status status = create_group(member, given, &group);

		if (status)
			return status;
	} else if ((given & IB_SA_MCMEMBER_REC_QKEY) &&
		   member->group.qkey != group->settings.qkey) {
		return SA_INVALID;
	}
	group->join_states[asker - memib_ports] |= join_state;
	member->mgid = group->mgid.gid;
	member->group = group->settings;
	member->scope_join_state =
		FIELD_PREP(SA_MEMBER_SCOPE, group->mgid.flags_scope & MGID_SCOPE) | join_state;
	return SA_OK;
}

enum sa_status memib_sa_leave(struct sa_member *member, const struct memib_port *asker)
{
	struct group *group = find_group(&member->mgid);

	if (!group)
		return SA_INVALID;
	member->group = group->settings;
	drop_member(group, asker, member->scope_join_state & SA_MEMBER_JOIN_STATE);
	return SA_OK;
}

void memib_sa_forget_port(const struct memib_port *port)
{
	struct group *group, *next;

	list_for_each_entry_safe(group, next, &groups, link)
		drop_member(group, port, SA_MEMBER_JOIN_STATE);
}

/* In how many partitions IPoIB is ready on the port. */
unsigned int memib_sa_broadcast_groups(const struct memib_port *port)
{
	const struct group *group;
	unsigned int count = 0;

	list_for_each_entry(group, &groups, link)
		count += is_broadcast(&group->mgid) && group->join_states[port - memib_ports];
	return count;
}
