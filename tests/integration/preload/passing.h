/* SPDX-License-Identifier: BSD-2-Clause */
/* SCM_RIGHTS over a Unix socket. Both give -1 and errno on failure. */
#ifndef PRELOAD_PASSING_H
#define PRELOAD_PASSING_H

int pass_descriptor(int channel, int fd);
int take_descriptor(int channel);

#endif
