/* SPDX-License-Identifier: BSD-2-Clause */
/* Threads for work that blocks. They exist only while there are tasks. */
#ifndef COMMON_WORKER_H
#define COMMON_WORKER_H

#include "common/list.h"

/* Each kind has threads of its own, so that it never waits for the other. */
enum task_kind {
	/* Each needs a descriptor while it runs, so the descriptor limit bounds their number. */
	TASK_LOOKUP,
	/* Each gets a thread at once. */
	TASK_CONNECTION,
};

/* `run` is cancelled if the program's last thread ends. */
struct task {
	struct list_node node;
	void (*run)(struct task *task);
};

/* If no thread can be started, the task waits for one that is running. Fails if there is none. */
int worker_submit(enum task_kind kind, struct task *task);

#endif
