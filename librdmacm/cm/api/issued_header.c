// SPDX-License-Identifier: BSD-2-Clause
/*
 * The IP headers of the AF_IB entries that programs hold. Many programs resolve the first entry's
 * address whatever its family, and know nothing of ai_connect. An entry is known by the place of
 * its destination in memory, since an equal address may be meant for a native listener.
 */
#include "cm/api/operations.h"

#include <search.h>
#include <string.h>

#include "common/fork.h"
#include "common/macros.h"

struct issued {
	const struct sockaddr *place; /* first, as the tree's key */
	struct sockaddr_ib dst;	      /* in case the program has changed or freed it */
	struct ip_header header;
};

static struct lock lock;
static void *tree;

FORK_GUARD(.lock = &lock)

static int compare(const void *one, const void *other)
{
	const uintptr_t a = (uintptr_t) * (const struct sockaddr *const *)one;
	const uintptr_t b = (uintptr_t) * (const struct sockaddr *const *)other;

	return (a > b) - (a < b);
}

static struct issued *find(const struct sockaddr *place)
{
	struct issued *const *node = tfind(&place, &tree, compare);

	return node ? *node : NULL;
}

static void forget(const struct sockaddr *place)
{
	struct issued *issued = find(place);

	if (!issued)
		return;
	tdelete(issued, &tree, compare);
	free(issued);
}

int issued_header_add(const struct rdma_addrinfo *list)
{
	struct issued *issued;
	bool is_added;

	if (list->ai_connect_len != sizeof(issued->header))
		return 0;
	issued = malloc(sizeof(*issued));
	if (!issued)
		return -ENOMEM;
	issued->place = list->ai_dst_addr;
	memcpy(&issued->dst, list->ai_dst_addr, sizeof(issued->dst));
	memcpy(&issued->header, list->ai_connect, sizeof(issued->header));
	lock_acquire(&lock);
	forget(issued->place);
	is_added = tsearch(issued, &tree, compare);
	lock_release(&lock);
	if (is_added)
		return 0;
	free(issued);
	return -ENOMEM;
}

void issued_header_remove(const struct rdma_addrinfo *list)
{
	lock_acquire(&lock);
	for (const struct rdma_addrinfo *info = list; info && tree; info = info->ai_next)
		forget(info->ai_dst_addr);
	lock_release(&lock);
}

bool issued_header_find(const struct sockaddr *dst, struct ip_header *header)
{
	const struct sockaddr_ib *native = (const void *)dst;
	const struct issued *issued;
	bool is_found;

	lock_acquire(&lock);
	issued = find(dst);
	/* A program may set the port after the lookup. */
	is_found = issued &&
		   !memcmp(&issued->dst.sib_addr, &native->sib_addr, sizeof(native->sib_addr));
	if (is_found)
		*header = issued->header;
	lock_release(&lock);
	return is_found;
}
