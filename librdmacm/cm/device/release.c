// SPDX-License-Identifier: BSD-2-Clause
#include "cm/device/entry.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/api.h"
#include "common/clock.h"
#include "common/fork.h"
#include "common/macros.h"

/* How often an idle device whose driver would wait for it is checked for removal. */
#define CHECK_INTERVAL NS_PER_S
/* How long a removed device stays open after its last id, for the program's own verbs objects. */
#define GRACE_TIME	     (2 * NS_PER_S)
#define GRACE_CHECK_INTERVAL (20 * NS_PER_MS)

static void free_defaults(struct entry *entry)
{
	if (entry->xrcd)
		ibv_close_xrcd(entry->xrcd);
	if (entry->device.pd)
		ibv_dealloc_pd(entry->device.pd);
	entry->xrcd = NULL;
	entry->device.pd = NULL;
}

/* Lets go of a vanished device. The program may hold the context pointer for ever. */
static void retire(struct entry *entry)
{
	list_remove(&devices.entries, &entry->node);
	if (!entry->was_opened) {
		free(entry);
		return;
	}
	list_append(&devices.retired, &entry->node);
	if (!entry->device.verbs)
		return;
	trace_info(NULL, "%s is gone", ibv_get_device_name(entry->ibv));
	free_defaults(entry);
	context_close_descriptors(&entry->context, entry->device.verbs);
	entry->must_unmap =
		!context_unmap(&entry->context) && context_delays_removal(&entry->context);
}

static void close_entry(struct entry *entry)
{
	free_defaults(entry);
	ibv_close_device(entry->device.verbs);
	entry->device.verbs = NULL;
	entry->ibv = entry->scanned;
}

static int count_objects(const struct entry *entry, enum uverbs_object type)
{
	return uverbs_count(entry->device.verbs, entry->context.driver, type);
}

/* Every other kind of object, a QP for one, needs one of these. A doubt counts as an object. */
static bool has_only_defaults(const struct entry *entry)
{
	static const enum uverbs_object others[] = {
		OBJECT_COMP_CHANNEL, OBJECT_CQ, OBJECT_MR, OBJECT_SRQ,
		OBJECT_AH,	     OBJECT_MW, OBJECT_DM
	};

	if (count_objects(entry, OBJECT_PD) != (entry->device.pd != NULL))
		return false;
	/* The kernel does not know the kinds of object that the driver lacks. */
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (count_objects(entry, others[i]) > 0)
			return false;
	return count_objects(entry, OBJECT_XRCD) <= (entry->xrcd != NULL);
}

/* Whether the program has had its chance to free the verbs objects of a removed device. */
static bool has_waited_enough(struct entry *entry, int64_t now)
{
	if (context_delays_removal(&entry->context) ? has_only_defaults(entry) : !entry->shown)
		return true;
	if (!entry->retire_at)
		entry->retire_at = now + GRACE_TIME;
	/* An open completion channel delays the removal anyway, and could never be closed later. */
	return now >= entry->retire_at && count_objects(entry, OBJECT_COMP_CHANNEL) <= 0;
}

int64_t entry_release(struct entry *entry, int64_t now)
{
	if (!entry->device.verbs) {
		if (!entry->listed)
			retire(entry);
		return NEVER;
	}
	if (entry->given_up || (entry->removed && has_waited_enough(entry, now))) {
		retire(entry);
		return NEVER;
	}
	if (entry->removed)
		return now + (now < entry->retire_at ? GRACE_CHECK_INTERVAL : CHECK_INTERVAL);
	if (!context_delays_removal(&entry->context))
		return NEVER;
	if (entry->shown || !entry->listed || !has_only_defaults(entry))
		return entry->context.has_sysfs ? now + CHECK_INTERVAL : NEVER;
	close_entry(entry);
	return NEVER;
}

static int64_t release_all(void)
{
	const int64_t now = clock_now_ns();
	struct entry *entry, *next;
	int64_t due = NEVER;

	list_for_each_safe(entry, next, &devices.entries, node) {
		const int64_t again = entry->references ? NEVER : entry_release(entry, now);

		due = MIN(due, again);
	}
	list_for_each(entry, &devices.retired, node)
		if (entry->must_unmap)
			due = MIN(due, now + CHECK_INTERVAL);
	return due;
}

static void mark_removed(struct entry *entry)
{
	forget_shortcuts();
	entry->listed = false;
	entry->removed = true;
}

/* A driver that waits for a context tells the context nothing, so sysfs is polled. */
static int64_t check_idle_entries(void)
{
	struct entry *entry;

	list_for_each(entry, &devices.entries, node)
		if (entry->device.verbs && !entry->references &&
		    context_is_removed(&entry->context, entry->device.verbs))
			mark_removed(entry);
	list_for_each(entry, &devices.retired, node)
		entry->must_unmap = entry->must_unmap && !context_unmap(&entry->context);
	return release_all();
}

void devices_release_and_unlock(void)
{
	watch_by(release_all(), &devices.lock, check_idle_entries);
	lock_release(&devices.lock);
}

void device_note_removal(struct device *device)
{
	lock_acquire(&devices.lock);
	mark_removed(container_of(device, struct entry, device));
	lock_release(&devices.lock);
}

/* A child inherits the contexts, whose mutexes libibverbs takes whenever a CQ comes or goes. */
static void lock_contexts(void)
{
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		if (entry->device.verbs)
			pthread_mutex_lock(&entry->device.verbs->mutex);
}

static void unlock_contexts(void)
{
	for (struct entry *entry = first_entry(); entry; entry = next_entry(entry))
		if (entry->device.verbs)
			pthread_mutex_unlock(&entry->device.verbs->mutex);
}

/* Takes an open entry off the list, so that the next scan makes a new one for its device. */
static void abandon(struct entry *entry)
{
	forget_shortcuts();
	context_close_descriptors(&entry->context, entry->device.verbs);
	list_remove(&devices.entries, &entry->node);
	list_append(&devices.retired, &entry->node);
}

/*
 * A child opens contexts of its own, so that its verbs objects end with it. It shares those that
 * the program may hold.
 */
static void forget_unshown_in_child(void)
{
	for (struct entry *entry = first_entry(), *next; entry; entry = next) {
		next = next_entry(entry);
		if (entry->device.verbs && !entry->shown)
			abandon(entry);
	}
	watch_forget_in_child();
	devices.is_new_child = true;
}

/*
 * Before Linux 5.0 every verb is a write(), so a change of user makes a context unusable. The
 * kernel says so even for an empty command.
 */
void devices_forget_former_users(void)
{
	for (struct entry *entry = first_entry(), *next; entry; entry = next) {
		const struct ibv_context *verbs = entry->device.verbs;

		next = next_entry(entry);
		if (verbs && !entry->context.driver && !entry->shown && !entry->references &&
		    write(verbs->cmd_fd, "", 0) && errno == EACCES)
			abandon(entry);
	}
}

FORK_GUARD(.lock = &devices.lock, .before = lock_contexts, .after = unlock_contexts,
	   .in_child = forget_unshown_in_child)
