/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A file that is being received. It has a temporary name until it is complete, and there is one at
 * a time. Functions return 0 or an errno value, which is for the client.
 */
#ifndef EXAMPLES_COPY_DRAFT_H
#define EXAMPLES_COPY_DRAFT_H

#include <stddef.h>
#include <sys/types.h>

/* Enters @folder, to which all files are confined, and makes signals remove the draft. */
int draft_set_up(const char *folder);

/* @name and @mode are the client's, and may be anything. */
int draft_open(const char *name, mode_t mode);
int draft_write(const void *bytes, size_t size);
/* Gives the file its name, once its data is on the disk. */
int draft_publish(void);
/* Removes the draft, if there is one. */
void draft_discard(void);

#endif
