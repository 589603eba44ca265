/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the program's calls from those of the RDMA libraries, which reach the wrappers too. */
#ifndef PRELOAD_BASE_CALLER_H
#define PRELOAD_BASE_CALLER_H

#include <stdatomic.h>
#include <stdbool.h>

/* For thread-local variables. The default model would call malloc() on a thread's first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* True while this thread calls librdmacm on the preload's own behalf. */
extern THREAD_LOCAL bool preload_is_calling;

/* Whether the address lies in this library, librdmacm, libibverbs or the simulator. */
bool is_library_code(const void *address);

/* Use this only in the wrapper itself, since it tests the function's return address. */
#define CALLED_BY_LIBRARY() is_library_code(__builtin_return_address(0))

/*
 * True once the program has installed a seccomp filter, unless it has direct sockets. The wrappers
 * then make no system call of their own.
 */
extern atomic_bool process_is_sandboxed;

/*
 * True in a child of vfork(), which shares its parent's memory but not its descriptor table. A
 * sandboxed process cannot ask, and has no connection left that such a child could disturb.
 */
bool is_vfork_child(void);

#endif
