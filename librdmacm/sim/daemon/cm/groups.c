// SPDX-License-Identifier: BSD-2-Clause
/* The SA's multicast groups. The first join creates a group, and the last leave deletes it. */
#include "sim/daemon/cm/internal.h"

#include <stdlib.h>
#include <string.h>

#include "sim/daemon/cm/channel.h"

enum {
	FIRST_LID = 0xc000,
	MAX_GROUPS = 0xffff - FIRST_LID,
	BUCKETS = 1024,
};

static struct handles lids;
static struct list buckets[BUCKETS];
static uint32_t group_count;
static uint64_t join_count;

uint64_t groups_join_count(void)
{
	return join_count;
}

static struct list *bucket_of(const union ibv_gid *mgid)
{
	return &buckets[be64toh(mgid->global.interface_id) % BUCKETS];
}

static struct cm_group *find(const union ibv_gid *mgid)
{
	struct cm_group *group;

	list_for_each(group, bucket_of(mgid), node)
		if (!memcmp(group->mgid.raw, mgid->raw, sizeof(mgid->raw)))
			return group;
	return NULL;
}

static union ibv_gid assign_mgid(void)
{
	static uint64_t last;
	union ibv_gid mgid = { .raw = { 0xff, 0x12, 0xa0, 0x1b } };

	do
		mgid.global.interface_id = htobe64(++last);
	while (find(&mgid));
	return mgid;
}

static struct cm_group *make(const union ibv_gid *mgid, uint32_t qkey)
{
	struct cm_group *group = group_count < MAX_GROUPS ? malloc(sizeof(*group)) : NULL;
	uint32_t index;

	if (!group || handles_add(&lids, group, &index)) {
		free(group);
		return NULL;
	}
	*group = (struct cm_group){ .mgid = *mgid,
				    .lid = (uint16_t)(FIRST_LID + index),
				    .qkey = qkey };
	list_append(bucket_of(mgid), &group->node);
	group_count++;
	return group;
}

struct cm_group *groups_join(const union ibv_gid *mgid, uint32_t qkey, const char **cause)
{
	const union ibv_gid name =
		mgid->global.subnet_prefix || mgid->global.interface_id ? *mgid : assign_mgid();
	struct cm_group *group = find(&name);

	join_count++;
	if (!group)
		group = make(&name, qkey);
	if (!group || group->qkey != qkey) {
		*cause = group ? "the group has another qkey" : "all multicast LIDs are taken";
		return NULL;
	}
	group->members++;
	return group;
}

void groups_leave(struct cm_group *group)
{
	if (--group->members)
		return;
	list_remove(bucket_of(&group->mgid), &group->node);
	handles_remove(&lids, group->lid - FIRST_LID);
	group_count--;
	free(group);
}
