/* SPDX-License-Identifier: BSD-2-Clause */
/* Leading ibacm's clients to the fabric's ACM, and away from the machine's. */
#ifndef SIM_LIBC_WRAP_ACM_H
#define SIM_LIBC_WRAP_ACM_H

#include <stdbool.h>

/* Whether the file would send a client to the machine's ibacm, by TCP. If so, sets errno. */
bool acm_hides(const char *path);

#endif
