/* SPDX-License-Identifier: BSD-2-Clause */
/* Small operations on descriptors and files. */
#ifndef COMMON_FD_H
#define COMMON_FD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Closes a descriptor without being a cancellation point, and without changing errno. */
void fd_close(int fd);

/* Does what closefrom() does since glibc 2.34. */
void fd_close_from(int first);

/* A number above every open descriptor. Without /proc, only those below `end` are considered. */
int fd_table_size(int end);

int fd_set_nonblocking(int fd, bool nonblocking);

bool fd_is_readable(int fd);

/* Fails with -ETIMEDOUT at the deadline, and with -EINTR on a signal. */
int fd_await_readable(int fd, int64_t deadline);

/* Fails with -EMFILE or -ENFILE unless a few more descriptors can be opened. */
int fd_check_room(void);

/* Reads up to size - 1 bytes of a file as a string. Returns its length, or a negative errno. */
int file_read_text(const char *path, char *text, size_t size);

#endif
