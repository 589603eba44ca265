/* SPDX-License-Identifier: BSD-2-Clause */
/* Event channels, and the per-process accounts that keep one process from exhausting the daemon. */
#ifndef SIM_DAEMON_CM_CHANNEL_H
#define SIM_DAEMON_CM_CHANNEL_H

#include <errno.h>
#include <stdint.h>

#include "common/list.h"
#include "sim/daemon/daemon.h"
#include "sim/daemon/loop.h"

/* Limits for each process. Its channels may also use at most half of the daemon's descriptors. */
enum {
	CM_MAX_IDS = 1 << 18,
	CM_MAX_MEMBERSHIPS = 1 << 16,
	CM_MAX_UNREAD_EVENTS = 1 << 19,
};

struct cm_account {
	struct list_node node;
	uint32_t session;
	pid_t pid;
	unsigned int host;
	uint32_t channels;
	uint32_t ids;
	uint32_t memberships;
	uint32_t events;
};

struct cm_channel {
	struct source source;
	struct cm_account *account;
	struct list ids;
	struct list events;
	uint32_t number;
	uint32_t event_count;
	uint8_t tokens; /* bytes in the caller's socket that it has not been told to read */
};

/* Returns the caller's end of the socket. `hung_up` is called when its last copy is closed. */
int channel_open(const char *fabric, const struct call *call,
		 void (*hung_up)(struct source *source, bool hung_up));

/* The channel must have no ids left. */
void channel_free(struct cm_channel *channel);

/* -EACCES if the channel belongs to another process. */
int channel_find(const struct call *call, uint32_t number, struct cm_channel **found);

void channel_renumber_account(uint32_t former, uint32_t session);

/* These two update the channel's event list, and wake one reader for each event. */
void channel_add_event(struct cm_channel *channel, struct list_node *event);
void channel_remove_event(struct cm_channel *channel, struct list_node *event);

/* How many tokens no longer stand for an event. The caller must now read that many. */
uint8_t channel_spent_tokens(struct cm_channel *channel);

/* cause.c */

/* Sets the buffer for the current command's cause. `text` has SIM_CM_CAUSE_SIZE bytes. */
void cause_collect_in(char *text);

__attribute__((format(printf, 1, 2))) void cause_set(const char *format, ...);

/* Records why the command fails, and evaluates to the negative errno. */
#define deny(error, ...) (cause_set(__VA_ARGS__), -(error))

/* handles.c */

/* All zeros is an empty table. */
struct handles {
	void **objects; /* NULL for a vacant handle */
	uint32_t room;
	uint32_t limit;	       /* every handle is below this */
	uint32_t first_vacant; /* no handle below this is vacant */
};

int handles_add(struct handles *table, void *object, uint32_t *handle);
void handles_remove(struct handles *table, uint32_t handle);

/* NULL for a number that is not in use. */
void *handles_find(const struct handles *table, uint32_t handle);

#endif
