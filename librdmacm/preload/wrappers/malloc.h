/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_WRAPPERS_MALLOC_H
#define PRELOAD_WRAPPERS_MALLOC_H

/*
 * Frees memory that libc has allocated. Within this library, free() is bound to the wrapper, which
 * would bypass an allocator in the executable.
 */
void free_as_program(void *memory);

#endif
