/* SPDX-License-Identifier: BSD-2-Clause */
/* What this process holds and has spent. */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

#define CHANNEL_NODE "/dev/infiniband/rdma_cm"
#define VERBS_NODES  "/dev/infiniband/uverbs"

/* Reads as much as fits, and ends it with a NUL. False if the file cannot be read. */
bool read_text_file(const char *path, char *text, size_t size);

/* Counts the open descriptors whose path starts with this; "" counts all. */
int count_descriptors(const char *path_prefix);
/* Counts those that an exec would leave open. */
int count_inheritable_descriptors(void);
int count_threads(void);
void await_single_thread(void);
/* Each command to the kernel's connection manager is one write. Check's assertions write too. */
long count_writes(void);

#endif
