/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Events that the library raises itself. Only the kernel can make a channel readable, so a hidden
 * id is told to resolve the wildcard, and its event is swapped for ours when it is read.
 * All need the lock of the id that the notice is for.
 */
#ifndef NOTICE_H
#define NOTICE_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

struct notice {
	struct notice *next;
	void *owner;
	enum rdma_cm_event_type type;
	int status;
	uint32_t handle;
	bool destroyed;
	/* The hidden id has a second event if its device is removed. */
	uint32_t events_read;
	uint32_t events_taken;
};

int notice_post(struct notice **list, int fd, void *owner, enum rdma_cm_event_type type,
		int status);

/* The notice that an event's cookie names, or NULL if it names something else. */
struct notice *notice_from_cookie(uint64_t cookie);

/* Accounts for an event that was read, and may free the notice. Returns whether to deliver it. */
bool notice_take(struct notice **list, int fd, struct notice *notice);

void notices_migrate(struct notice *list, int fd, int new_fd);

/* Those whose events another thread has just read stay on the list until it takes them. */
void notices_cancel(struct notice **list, int fd);

#endif
