/* SPDX-License-Identifier: BSD-2-Clause */
/* An rsocket does not survive exec. The new program traces each descriptor that has lost one. */
#ifndef PRELOAD_DIRECT_EXEC_H
#define PRELOAD_DIRECT_EXEC_H

/* Marks a kernel socket that is only a placeholder for an rsocket. */
void exec_mark(int fd);
void exec_unmark(int fd);

#endif
