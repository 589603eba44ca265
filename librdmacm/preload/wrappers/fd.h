/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_WRAPPERS_FD_H
#define PRELOAD_WRAPPERS_FD_H

/* Call before the kernel closes one of the program's descriptors. */
void prepare_to_close(int fd);

/* Closes `fd` as if the program had called close(). */
int close_for_program(int fd);

#endif
