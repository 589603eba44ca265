// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/silent_hosts.h"

#include "common/clock.h"
#include "common/macros.h"

enum {
	MEMORY_SECONDS = 30
};

/* The hash is FNV-1a. */
static uint32_t hash_of(const union sockaddr_any *addr)
{
	const union ibv_gid host = sockaddr_gid(addr);
	uint32_t hash = 2166136261U;

	for (size_t i = 0; i < sizeof(host.raw); i++)
		hash = (hash ^ host.raw[i]) * 16777619U;
	return hash;
}

static _Atomic uint64_t *entry_for(struct silent_hosts *hosts, uint32_t hash)
{
	return &hosts->entries[hash % ARRAY_SIZE(hosts->entries)];
}

static uint32_t now_in_seconds(void)
{
	return (uint32_t)(clock_now_ns() / NS_PER_S);
}

void silent_hosts_add(struct silent_hosts *hosts, const union sockaddr_any *addr)
{
	const uint32_t hash = hash_of(addr);

	*entry_for(hosts, hash) = (uint64_t)hash << 32 | (now_in_seconds() + MEMORY_SECONDS);
}

void silent_hosts_remove(struct silent_hosts *hosts, const union sockaddr_any *addr)
{
	*entry_for(hosts, hash_of(addr)) = 0;
}

bool silent_hosts_has(struct silent_hosts *hosts, const union sockaddr_any *addr)
{
	const uint32_t hash = hash_of(addr);
	const uint64_t entry = *entry_for(hosts, hash);

	return entry >> 32 == hash && (uint32_t)entry > now_in_seconds();
}
