/* SPDX-License-Identifier: BSD-2-Clause */
/* The simulator in the role of libibverbs.so.1, whose SONAME it has. */
#ifndef SIM_LIBC_VERBS_LIBRARY_H
#define SIM_LIBC_VERBS_LIBRARY_H

#include <stdbool.h>

/* Whether the program has linked or opened libibverbs, itself or through another library. */
bool program_uses_verbs(void);

#endif
