// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/path_cache.h"

#include <assert.h>

#include "cm/wire/wire.h"
#include "common/fork.h"
#include "common/sockaddr.h"

static_assert(sizeof(struct path_key) == 64, "keys are compared and hashed as bytes");

/* The cache is direct-mapped. Keys that collide cost SA queries, as with no cache. */
enum {
	SLOTS = 1024
};

struct answer {
	struct path_key key; /* all zeros in an empty slot */
	struct ibv_path_data path;
	int64_t arrived_at;
};

static struct lock lock;
static struct answer answers[SLOTS];

FORK_GUARD(.lock = &lock)

struct path_key path_key_of(const struct rdma_cm_id *id, uint8_t type_of_service,
			    const struct ibv_port_attr *port)
{
	const struct rdma_addr *addr = &id->route.addr;
	const union sockaddr_any src = sockaddr_load(&addr->src_addr);
	union sockaddr_any dst = sockaddr_load(&addr->dst_addr);
	struct path_key key = {
		.sgid = addr->addr.ibaddr.sgid,
		.dgid = addr->addr.ibaddr.dgid,
		.pkey = addr->addr.ibaddr.pkey,
		.family = src.sa.sa_family,
		.lid = port->lid,
		.sm_lid = port->sm_lid,
		.type_of_service = type_of_service,
		.lmc = port->lmc,
		.mtu = (uint8_t)port->active_mtu,
		.width = port->active_width,
		.speed = port->active_speed,
	};

	if (key.family == AF_IB) {
		key.flowinfo = src.ib.sib_flowinfo;
	} else {
		if (key.family == AF_INET6)
			key.flowinfo = src.in6.sin6_flowinfo;
		sockaddr_ib_set_service(&dst.ib, (uint16_t)id->ps, sockaddr_port(&addr->dst_addr));
	}
	key.service_id = dst.ib.sib_sid;
	return key;
}

bool path_key_equals(const struct path_key *a, const struct path_key *b)
{
	return !memcmp((const char *)a, (const char *)b, sizeof(*a));
}

/* Ports' GIDs differ in a few bits, which the shifts and the odd factor spread over the hash. */
uint32_t path_key_hash(const struct path_key *key)
{
	uint64_t words[sizeof(*key) / sizeof(uint64_t)];
	uint64_t hash = 0;

	memcpy(words, key, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++) {
		hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	return (uint32_t)hash;
}

static struct answer *slot_of(const struct path_key *key)
{
	return &answers[path_key_hash(key) % SLOTS];
}

bool path_cache_find(const struct path_key *key, int64_t since, struct ibv_path_data *path)
{
	const struct answer *answer = slot_of(key);
	bool found;

	lock_acquire(&lock);
	found = answer->arrived_at > since && path_key_equals(&answer->key, key);
	if (found)
		*path = answer->path;
	lock_release(&lock);
	return found;
}

void path_cache_keep(const struct path_key *key, const struct ibv_path_data *path,
		     int64_t arrived_at)
{
	const struct rdma_ib_addr ends = { key->sgid, key->dgid, key->pkey };
	const struct answer answer = { *key, *path, arrived_at };

	if (!path_joins(&path->path, &ends))
		return;
	lock_acquire(&lock);
	*slot_of(key) = answer;
	lock_release(&lock);
}

void path_cache_drop(const struct path_key *key)
{
	struct answer *answer = slot_of(key);

	lock_acquire(&lock);
	if (path_key_equals(&answer->key, key))
		memset(answer, 0, sizeof(*answer));
	lock_release(&lock);
}
