/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of this process's verbs objects, and the report of those that the program leaves. */
#include "sim/verbs/objects.h"

#include <dlfcn.h>
#include <stdalign.h>
#include <stdio.h>

#include "common/fork.h"

/* Precedes each object. */
struct header {
	alignas(max_align_t) struct list_node node;
	struct ibv_context *context; /* NULL once it is closed */
	const void *creator;
	struct usage_entry usage;
	enum object_kind kind;
	unsigned int generation;
};

static const struct {
	const char *name;
	enum sim_resource_kind resource;
} kinds[OBJECT_KINDS] = {
	[OBJECT_QP] = { "QP", SIM_RESOURCE_QP },
	[OBJECT_SRQ] = { "SRQ", SIM_RESOURCE_SRQ },
	[OBJECT_CQ] = { "CQ", SIM_RESOURCE_CQ },
	[OBJECT_CHANNEL] = { "completion channel", SIM_RESOURCE_NONE },
	[OBJECT_AH] = { "AH", SIM_RESOURCE_NONE },
	[OBJECT_MW] = { "MW", SIM_RESOURCE_NONE },
	[OBJECT_MR] = { "MR", SIM_RESOURCE_MR },
	[OBJECT_DM] = { "DM", SIM_RESOURCE_NONE },
	[OBJECT_XRCD] = { "XRC domain", SIM_RESOURCE_NONE },
	[OBJECT_TD] = { "thread domain", SIM_RESOURCE_NONE },
	[OBJECT_PD] = { "PD", SIM_RESOURCE_PD },
	[OBJECT_CONTEXT] = { "context", SIM_RESOURCE_CONTEXT },
};

static struct list objects[OBJECT_KINDS];

static struct header *header_of(void *object)
{
	return (struct header *)object - 1;
}

static void *allocate(enum object_kind kind, uint32_t device_index, size_t size, int *ret)
{
	const struct sim_resource resource = { .kind = (uint8_t)kinds[kind].resource,
					       .device_index = device_index };
	struct header *header = calloc(1, sizeof(*header) + size);

	*ret = header ? 0 : -ENOMEM;
	if (header && resource.kind)
		*ret = usage_add(&header->usage, &resource);
	if (!header || *ret) {
		free(header);
		return NULL;
	}
	header->kind = kind;
	header->generation = fork_generation();
	list_append(&objects[kind], &header->node);
	return header + 1;
}

struct context *object_new_context(uint32_t device_index, int *ret)
{
	return allocate(OBJECT_CONTEXT, device_index, sizeof(struct context), ret);
}

void *object_new(struct ibv_context *context, enum object_kind kind, size_t size, int *ret)
{
	struct context *own = context_of(context);
	void *object;

	*ret = context_check(context);
	if (*ret)
		return NULL;
	*ret = event_queue_adopt(&own->events);
	if (*ret)
		return NULL;
	if (own->counts[kind] == MAX_OBJECTS) {
		*ret = verbs_refuse(ENOMEM, "a context holds at most %d objects of a kind",
				    MAX_OBJECTS);
		return NULL;
	}
	object = allocate(kind, own->device_index, size, ret);
	if (!object)
		return NULL;
	header_of(object)->context = context;
	object_set_parent(object, own);
	own->counts[kind]++;
	return object;
}

static void unlist(struct header *header)
{
	if (header->generation == fork_generation())
		list_remove(&objects[header->kind], &header->node);
	usage_remove(&header->usage);
}

void object_free(void *object)
{
	struct header *header = header_of(object);

	if (header->context)
		context_of(header->context)->counts[header->kind]--;
	if (header->context || header->kind == OBJECT_CONTEXT)
		unlist(header);
	free(header);
}

void object_set_creator(void *object, const void *return_address)
{
	header_of(object)->creator = return_address;
}

struct sim_resource *object_record(void *object)
{
	return usage_edit(&header_of(object)->usage);
}

void object_set_parent(void *object, void *parent)
{
	const struct header *header = header_of(parent);

	object_record(object)->parent =
		header->generation == fork_generation() ? header->usage.index : 0;
}

void *object_next(enum object_kind kind, void *last)
{
	struct list_node *node = last ? header_of(last)->node.next : objects[kind].first;

	return node ? container_of(node, struct header, node) + 1 : NULL;
}

struct summary {
	char text[400];
	size_t length;
};

static void summarize(struct summary *summary, enum object_kind kind, unsigned int count)
{
	if (count)
		summary->length += (size_t)snprintf(summary->text + summary->length,
						    sizeof(summary->text) - summary->length,
						    "%s%u %s%s", summary->length ? ", " : "", count,
						    kinds[kind].name, count > 1 ? "s" : "");
}

void objects_abandon(struct ibv_context *context)
{
	struct summary summary = { 0 };

	for (enum object_kind kind = 0; kind < OBJECT_CONTEXT; kind++) {
		struct header *header, *next;
		unsigned int count = 0;

		if (!context_of(context)->counts[kind])
			continue;
		list_for_each_safe(header, next, &objects[kind], node) {
			if (header->context != context)
				continue;
			unlist(header);
			header->context = NULL;
			count++;
		}
		summarize(&summary, kind, count);
	}
	if (summary.length)
		verbs_trace("%s is closed with objects left: %s", context->device->name,
			    summary.text);
}

void objects_forget(void)
{
	memset(objects, 0, sizeof(objects));
}

static bool is_kept_by_librdmacm(const struct header *header)
{
	Dl_info info;

	return header->creator && dladdr(header->creator, &info) && info.dli_fname &&
	       strstr(info.dli_fname, "librdmacm");
}

/* This runs after the destructors of the program, and of every library that links libibverbs. */
__attribute__((destructor)) static void report_at_exit(void)
{
	struct summary summary = { 0 };

	/* exit() may have been called by a signal handler that interrupted a verb. */
	if (!trace_enabled(TRACE_ERROR) || !lock_try(&verbs_lock))
		return;
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		const struct header *header;
		unsigned int count = 0;

		list_for_each(header, &objects[kind], node)
			count += !is_kept_by_librdmacm(header);
		summarize(&summary, kind, count);
	}
	verbs_leave(0);
	if (summary.length)
		verbs_trace("the process exits with objects left: %s", summary.text);
}
