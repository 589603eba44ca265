// SPDX-License-Identifier: BSD-2-Clause
#include "sim/libc/usage.h"

#include <pthread.h>
#include <sys/mman.h>

#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/trace.h"
#include "sim/libc/session.h"

enum {
	FIRST_CAPACITY = 256,
};

static struct sim_usage_page dummy_page;
struct sim_usage_page *usage_page = &dummy_page;

/* Record 0 is never used. The free records form a list through their `parent`. */
static uint32_t capacity;
static uint32_t last_used;
static uint32_t first_free;
static int64_t sharing_session;

static void unmap_page(void)
{
	if (capacity)
		munmap(usage_page, sim_usage_size(capacity));
}

static void forget_in_child(void)
{
	unmap_page();
	usage_page = &dummy_page;
	capacity = last_used = first_free = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* The daemon keeps the old page's counts, so the new page starts with only the records. */
static int replace_page(int fd, uint32_t new_capacity)
{
	const size_t size = sim_usage_size(new_capacity);
	struct sim_usage_page *page;
	int ret;

	if (ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, SIM_USAGE_SEALS))
		return last_error();
	page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return creation_error();
	memcpy(page->resources, usage_page->resources, capacity * sizeof(page->resources[0]));
	ret = session_call(SIM_CALL_SHARE_USAGE, &(struct sim_exchange){ .request_fd = &fd });
	if (ret) {
		munmap(page, size);
		return ret;
	}
	unmap_page();
	usage_page = page;
	capacity = new_capacity;
	sharing_session = session_number();
	return 0;
}

static int renew_page(uint32_t new_capacity)
{
	const int fd = memfd_create("rdma-sim-usage", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int ret;

	if (fd < 0)
		return last_error();
	ret = replace_page(fd, new_capacity);
	fd_close(fd);
	return ret;
}

static int make_room(const struct sim_resource *resource)
{
	/* A program that has closed all descriptors has a new session, and needs a new context. */
	if (first_free || last_used + 1 < capacity)
		return resource->kind == SIM_RESOURCE_CONTEXT && session_number() != sharing_session
			       ? renew_page(capacity)
			       : 0;
	if (capacity == SIM_MAX_RESOURCES)
		return refuse(NULL, ENOMEM, "rdma-sim: a process has at most %d verbs objects",
			      SIM_MAX_RESOURCES - 1);
	return renew_page(capacity ? 2 * capacity : FIRST_CAPACITY);
}

int usage_add(struct usage_entry *entry, const struct sim_resource *resource)
{
	const int ret = make_room(resource);

	if (ret)
		return ret;
	*entry = (struct usage_entry){ first_free ? first_free : ++last_used, fork_generation() };
	if (first_free)
		first_free = usage_page->resources[first_free].parent;
	usage_page->resources[entry->index] = *resource;
	return 0;
}

static bool is_listed(const struct usage_entry *entry)
{
	return entry->index && entry->generation == fork_generation();
}

struct sim_resource *usage_edit(const struct usage_entry *entry)
{
	static struct sim_resource unlisted;

	return is_listed(entry) ? &usage_page->resources[entry->index] : &unlisted;
}

void usage_remove(struct usage_entry *entry)
{
	if (!is_listed(entry))
		return;
	usage_page->resources[entry->index] = (struct sim_resource){ .parent = first_free };
	first_free = entry->index;
	entry->index = 0;
}
