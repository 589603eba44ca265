/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_WRAPPERS_PROCESS_H
#define PRELOAD_WRAPPERS_PROCESS_H

/* Gives the kernel, or the peer, every byte that a send has accepted. */
void prepare_to_exit(void);

#endif
