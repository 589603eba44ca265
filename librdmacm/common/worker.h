/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs blocking work on a few threads, which exist only while there is some. */
#ifndef COMMON_WORKER_H
#define COMMON_WORKER_H

struct task {
	struct task *next;
	void (*run)(struct task *task);
};

int worker_submit(struct task *task);

#endif
