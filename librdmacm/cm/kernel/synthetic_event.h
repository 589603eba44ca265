/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Events that the library raises itself, where the kernel has no command for that. Only the kernel
 * can make a channel readable, so a hidden id is told to resolve an address, and its event is
 * swapped for ours when it is read. All need the lock of the id that the notice is for.
 */
#ifndef CM_KERNEL_SYNTHETIC_EVENT_H
#define CM_KERNEL_SYNTHETIC_EVENT_H

#include "cm/kernel/ucma.h"

/* What the kernel's own command would carry. */
struct posting {
	enum rdma_cm_event_type type;
	int status;
	uint64_t arg;
};

struct notice {
	struct notice *next;
	struct notice **link;
	void *owner;
	struct posting posting;
	struct ucma_handle hidden;
	bool retired; /* has nothing more to deliver */
	bool destroyed;
	/* The hidden id has a second event if its device is removed. */
	uint32_t events_read;
	uint32_t events_taken;
};

int notice_post(struct notice **list, int fd, void *owner, struct posting posting);

/* The notice that an event's cookie names, or NULL if it names something else. */
struct notice *notice_from_cookie(uint64_t cookie);

/* Accounts for an event that was read, and may free the notice. Returns whether to deliver it. */
bool notice_take(struct notice *notice);

/* Makes the threads that sleep on a channel look at it again, and leaves no event behind. */
void notice_wake_readers(struct notice **list, int fd, void *owner);

/* They keep their order, behind whatever is on the new channel. */
void notices_migrate(struct notice **list, int new_fd);

/* Those whose events another thread has just read stay on the list until it takes them. */
void notices_cancel(struct notice **list);

#endif
