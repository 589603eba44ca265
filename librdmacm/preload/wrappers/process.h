/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_WRAPPERS_PROCESS_H
#define PRELOAD_WRAPPERS_PROCESS_H

/* Hands every byte that a send has accepted to the kernel or to the peer. */
void prepare_to_exit(void);

#endif
