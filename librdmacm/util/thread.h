/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef UTIL_THREAD_H
#define UTIL_THREAD_H

/* Starts a detached thread that receives none of the program's signals. */
int thread_start(void *(*run)(void *));

#endif
