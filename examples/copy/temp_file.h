/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A file that is being received. It has a temporary name until it is complete, and there is one at
 * a time. Functions return 0 or an errno value, which is for the client.
 */
#ifndef EXAMPLES_COPY_TEMP_FILE_H
#define EXAMPLES_COPY_TEMP_FILE_H

#include <stddef.h>
#include <sys/types.h>

/* Enters @directory, to which all files are confined, and makes signals remove the file. */
int temp_file_set_up(const char *directory);

/* @name and @mode are the client's, and may be anything. */
int temp_file_open(const char *name, mode_t mode);
int temp_file_write(const void *bytes, size_t size);
/* Gives the file its name, once its data is on the disk. */
int temp_file_publish(void);
/* Removes the temporary file, if there is one. */
void temp_file_discard(void);

#endif
