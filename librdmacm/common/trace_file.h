/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the environment sends the trace: RDMACM_LOG_FILE, or else standard error. */
#ifndef COMMON_TRACE_FILE_H
#define COMMON_TRACE_FILE_H

#include <stddef.h>

/* Opens the file now, while descriptors are to be had. Returns 0 also if there is none to open. */
int trace_file_open(void);

/* One write, so that the lines of threads and processes stay apart. Raises no signal. */
void trace_file_write(const char *line, size_t size);

#endif
