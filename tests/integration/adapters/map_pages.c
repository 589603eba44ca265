// SPDX-License-Identifier: BSD-2-Clause
/*
 * A library for LD_PRELOAD. It maps each context's page for as long as the context is open, as
 * cxgb4's provider does, because memib's provider maps nothing. Without the trait mapped_pages the
 * mapping fails, and nothing changes.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
	MOST_CONTEXTS = 256
};

/* No lock guards these, since tests fork at any moment. */
static struct ibv_context *_Atomic contexts[MOST_CONTEXTS];
static void *pages[MOST_CONTEXTS];

/* Returns the slot that held `old`, or -1. */
static int replace(struct ibv_context *old, struct ibv_context *new)
{
	for (int slot = 0; slot < MOST_CONTEXTS; slot++)
		if (atomic_compare_exchange_strong(&contexts[slot], &(struct ibv_context *){ old },
						   new))
			return slot;
	return -1;
}

static void map_page(struct ibv_context *context)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, context->cmd_fd, 0);
	int slot;

	if (page == MAP_FAILED)
		return;
	slot = replace(NULL, context);
	if (slot < 0)
		abort();
	pages[slot] = page;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	__typeof__(&ibv_open_device) real;
	struct ibv_context *context;
	int error;

	*(void **)&real = dlvsym(RTLD_NEXT, "ibv_open_device", "IBVERBS_1.1");
	context = real(device);
	error = errno;
	if (context && !strncmp(device->name, "memib", strlen("memib")))
		map_page(context);
	errno = error;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	const int slot = replace(context, context);
	__typeof__(&ibv_close_device) real;

	*(void **)&real = dlvsym(RTLD_NEXT, "ibv_close_device", "IBVERBS_1.1");
	if (slot >= 0) {
		munmap(pages[slot], 1);
		contexts[slot] = NULL;
	}
	return real(context);
}
