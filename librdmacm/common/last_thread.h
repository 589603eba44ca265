/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libc ends a process when its last thread ends, and counts the library's threads too. So they are
 * cancelled once the program has none of its own left.
 */
#ifndef COMMON_LAST_THREAD_H
#define COMMON_LAST_THREAD_H

/*
 * Names the calling thread, and runs `body` in it. The name is "rdmacm-*" or "rdma-sim". After a
 * cancellation `restart`, unless it is NULL, runs ahead of the program's exit handlers.
 */
void run_until_program_ends(const char *name, void (*body)(void *argument), void *argument,
			    void (*restart)(void));

#endif
