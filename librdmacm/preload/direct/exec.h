/* SPDX-License-Identifier: BSD-2-Clause */
/* An rsocket does not survive exec. The program that then finds the bare descriptor says so. */
#ifndef PRELOAD_DIRECT_EXEC_H
#define PRELOAD_DIRECT_EXEC_H

/* For a kernel socket that only stands for an rsocket. */
void exec_mark(int fd);
void exec_unmark(int fd);

#endif
