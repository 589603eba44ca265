/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of devices, which device.c and release.c share. Each function needs its lock. */
#ifndef CM_DEVICE_ENTRY_H
#define CM_DEVICE_ENTRY_H

#include "cm/device/context.h"
#include "cm/device/device.h"
#include "common/list.h"

enum {
	SHORTCUTS = 16
};

struct entry {
	struct device device;
	struct list_node node;
	struct ibv_device *ibv;	    /* valid while listed or open */
	struct ibv_device *scanned; /* the latest scan's, which can be another */
	struct context context;
	struct ibv_xrcd *xrcd;
	__be64 guid;
	_Atomic uint32_t index;
	atomic_size_t references; /* leaves or reaches 0 only under the lock */
	bool listed;		  /* found by the latest scan */
	bool removed;		  /* known to be gone for good */
	bool given_up; /* not listed, and to be retired as soon as it has no references */
	bool was_opened;
	bool must_unmap;   /* retired, but its pages still delay the removal */
	atomic_bool shown; /* the program may hold the context */
	int64_t retire_at; /* the end of GRACE_TIME, or 0 before its start */
};

struct devices {
	struct lock lock;
	struct list entries;	  /* in the kernel's order */
	struct list retired;	  /* entries whose contexts the program may still hold */
	struct ibv_device **scan; /* keeps the ibv_device of unopened entries alive */
	/* Listed entries by index, read without the lock. One that was opened is never freed. */
	struct entry *_Atomic shortcuts[SHORTCUTS];
	atomic_bool ready;
	atomic_bool is_new_child; /* the thread that watched the parent's devices is missing */
	atomic_bool shown;	  /* the program makes ids of its own */
};

extern struct devices devices;

static inline struct entry *first_entry(void)
{
	return list_entry(devices.entries.first, struct entry, node);
}

static inline struct entry *next_entry(const struct entry *entry)
{
	return list_entry(entry->node.next, struct entry, node);
}

static inline void forget_shortcuts(void)
{
	for (size_t i = 0; i < SHORTCUTS; i++)
		atomic_store(&devices.shortcuts[i], NULL);
}

/* release.c: lets go of contexts: when they are idle, when their device goes, and after a fork. */

/* Closes or retires an entry without references, if it can. Returns when to try again. */
int64_t entry_release(struct entry *entry, int64_t now);

/* Ends each stretch under the lock that may have left an entry without references. */
void devices_release_and_unlock(void);

/* Drops the idle contexts that a change of user has made unusable, unless they are shown. */
void devices_forget_former_users(void);

#endif
